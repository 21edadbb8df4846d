cimport cython
from libc.stdint cimport int32_t, uint64_t


cdef struct Group:
    # The rows of one class in a node. Rows start out in class order, and parting them keeps that order.
    int32_t label, n_rows, count


cdef struct Node:
    # A node that waits to be grown. It owns `n_rows` entries of each array, and its children share them out.
    int32_t* rows
    int32_t* counts  # how often each row counts
    Group* groups  # none unless the target is one output of classes
    int32_t n_rows, n_groups, depth
    int32_t n_constant  # how many columns its ancestors found to be constant
    uint64_t stream
    double lowest, highest  # the predictions that monotonic constraints allow


@cython.final
cdef class Branch:
    cdef Node node
    cdef int32_t[::1] rows, counts
    cdef int32_t[:, ::1] groups
    cdef const double[::1] weights  # None where the counts say it all
    cdef double tree_weight

    cdef Branch detach(self, const Node* node)
