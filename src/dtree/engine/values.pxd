from libc.stdint cimport int32_t, int64_t

from dtree.engine.criterion cimport Criterion


cdef struct Spread:
    # A channel: an output whose targets differ in the open node.
    int32_t output
    double mean_gap
    double reach  # the largest residual


cdef class ValueCriterion(Criterion):
    cdef const double[:, ::1] targets
    cdef double target_scale  # a power of two that keeps squares of the targets far from overflow and underflow
    cdef double target_unit  # its inverse
    cdef bint positive_leaves, is_one_hot
    cdef int32_t output_step  # 2 where every other output is the mirror image of the one before it

    # The open node, in scaled targets.
    cdef double[::1] means  # per output
    cdef Spread* spreads
    cdef double[::1] gaps  # per channel and row: its target less that of one chosen row
    cdef double travel  # no output's weighted absolute residuals add up to more
    cdef bint has_zeros

    cdef int32_t n_sums  # of `amounts`: none until needed; one per channel; and as many again if `has_zeros`
    cdef int64_t[::1] amounts
    cdef int32_t[::1] screen_amounts

    cdef void centre_output(self, int32_t output, int32_t pivot) noexcept nogil
    cdef double loss_about_mean(self, int32_t channel, bint logarithmic) noexcept nogil
    cdef double class_share(self, int32_t output) noexcept nogil
    cdef void round_amounts(self) noexcept nogil
    cdef double gain_if_allowed(self, int32_t n_left, int64_t weight) noexcept nogil
