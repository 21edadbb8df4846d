from libc.stdint cimport int32_t, int64_t, uint64_t

from dtree.engine.branch cimport Group
from dtree.engine.criterion cimport Criterion


cdef class ClassCriterion(Criterion):
    cdef const int32_t[::1] labels
    cdef int32_t[::1] channel_of_label
    cdef int32_t[:, ::1] parent_groups

    cdef double loss_of_totals(self) noexcept nogil
    cdef int32_t sum_left(self, const int32_t* keys, int32_t cut, int64_t* weight) noexcept nogil

    cdef inline int64_t move_left(self, int32_t place) noexcept nogil:
        """Adds a row to the totals in `left`. Returns its weight."""
        cdef int64_t weight = self.weight_of(place)
        self.left[self.channel_of_label[self.labels[self.node.rows[place]]]] += weight
        return weight
