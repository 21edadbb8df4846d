from libc.stdint cimport int32_t, int64_t, uint64_t

from dtree.engine.branch cimport Group
from dtree.engine.criterion cimport Criterion


cdef class ClassCriterion(Criterion):
    cdef int32_t[:, ::1] parent_groups

    cdef double loss_of_totals(self) noexcept nogil
    cdef int32_t sum_left(self, const int32_t* keys, int32_t cut, int64_t* weight) noexcept nogil

    cdef void score_promising_cuts(
        self, int32_t n_left, int64_t weight, const uint64_t* items, int32_t n_items, double* gains
    ) noexcept nogil

    cdef inline int32_t channel_of(self, int32_t place) noexcept nogil:
        """A search among the classes' ends, which costs less than a cache miss for the row's label."""
        cdef int32_t channel = 0, size = self.n_channels, half
        while size > 1:
            half = size >> 1
            channel += half * (self.channels[channel + half - 1].stop <= place)
            size -= half
        return channel

    cdef inline int64_t move_left(self, int32_t place) noexcept nogil:
        """Adds a row to the totals in `left`. Returns its weight."""
        self.left[self.channel_of(place)] += self.weight_of(place)
        return self.weight_of(place)
