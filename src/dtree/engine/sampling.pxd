cimport cython
from libc.stdint cimport int32_t, uint64_t

from dtree.engine.stream cimport next_below


@cython.final
cdef class ColumnDeck:
    cdef int32_t[::1] given, order, swaps
    cdef int32_t size, first
    cdef bint shuffles, rotates

    cdef void start_tree(self, uint64_t* stream) noexcept nogil

    cdef inline void start_node(self, uint64_t* stream) noexcept nogil:
        if self.rotates:
            self.first = next_below(stream, self.size)

    cdef inline int32_t draw(self, int32_t n_drawn, uint64_t* stream) noexcept nogil:
        cdef int32_t place = self.first + n_drawn
        if not self.shuffles:
            return self.order[place if place < self.size else place - self.size]
        place = self.swaps[n_drawn] = n_drawn + next_below(stream, self.size - n_drawn)
        self.order[place], self.order[n_drawn] = self.order[n_drawn], self.order[place]
        return self.order[n_drawn]

    cdef inline void put_back(self, int32_t n_drawn) noexcept nogil:
        """Undoes the draws, so that a node's columns do not depend on which nodes its thread grew before."""
        cdef int32_t i, place
        if self.shuffles:
            for i in range(n_drawn - 1, -1, -1):
                place = self.swaps[i]
                self.order[place], self.order[i] = self.order[i], self.order[place]
