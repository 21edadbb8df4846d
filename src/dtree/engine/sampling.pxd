cimport cython
from libc.stdint cimport int32_t, uint64_t

from dtree.engine.stream cimport next_quickly_below, next_word


@cython.final
cdef class ColumnDeck:
    cdef int32_t[::1] given, order, swaps
    cdef int32_t size, first
    cdef bint in_ensemble, shuffles, rotates
    cdef uint64_t state  # of the open node's draws

    cdef void start_tree(self, uint64_t* stream) noexcept nogil

    cdef inline void start_node(self, uint64_t* stream) noexcept nogil:
        self.state = next_word(stream)
        if self.rotates:
            self.first = next_quickly_below(&self.state, self.size)

    cdef inline const int32_t* deal(self, int32_t n_drawn, int32_t count) noexcept nogil:
        """The node's next `count` columns."""
        cdef int32_t* order = &self.order[0]
        cdef int32_t* swaps = &self.swaps[0]
        cdef Py_ssize_t i, place, size = self.size
        cdef uint64_t state = self.state
        if self.shuffles:
            for i in range(n_drawn, n_drawn + count):
                swaps[i] = place = i + next_quickly_below(&state, size - i)
                order[place], order[i] = order[i], order[place]
            self.state = state
        return order + self.first + n_drawn

    cdef inline void put_back(self, int32_t n_drawn) noexcept nogil:
        """Undoes the draws, so that a node's columns do not depend on which nodes its thread grew before."""
        cdef int32_t i, place
        if self.shuffles and not self.in_ensemble:  # there, one thread grows the whole tree
            for i in range(n_drawn - 1, -1, -1):
                place = self.swaps[i]
                self.order[place], self.order[i] = self.order[i], self.order[place]
