from libc.stdint cimport int32_t, int64_t, uint64_t

from dtree.engine.criterion cimport Criterion
from dtree.engine.kernels cimport Share


cdef class ClassCriterion(Criterion):
    cdef int32_t[:, ::1] parent_groups, share_memory
    cdef int32_t[::1] channel_of_row  # filled once a node needs it
    cdef bint knows_channels

    cdef double loss_of_totals(self) noexcept nogil
    cdef void list_channels(self) noexcept nogil
    cdef int32_t sum_left(self, const int32_t* keys, int32_t cut, int64_t* weight) noexcept nogil

    cdef void score_promising_cuts(
        self, int32_t n_left, int64_t weight, const uint64_t* items, int32_t n_items, double* gains
    ) noexcept nogil

    cdef inline const Share* weigh_classes_left(self, const int32_t* keys, int32_t cut) noexcept nogil:
        cdef Share* shares = <Share*>&self.share_memory[0, 0]
        self.kernels.weigh_classes_left(keys, self.node.counts, self.channels, self.n_channels, cut, shares)
        return shares

    cdef inline int64_t move_left(self, int32_t place) noexcept nogil:
        """Adds a row to the totals in `left`, after `list_channels`. Returns its weight."""
        self.left[self.channel_of_row[place]] += self.weight_of(place)
        return self.weight_of(place)
