cimport cython
from libc.stdint cimport int32_t, uint64_t

from dtree.engine.kernels cimport Group, Share


cdef struct Node:
    # A node that waits to be grown. It owns `n_rows` entries of each array, and its children share them out.
    int32_t* rows
    int32_t* counts  # how often each row counts
    Group* groups  # none unless the target is one output of classes
    int32_t n_rows, n_groups, depth
    int32_t n_constant  # how many columns its ancestors found to be constant
    int32_t n_tiers  # zero while `rows` are rows of the table; see near_rows
    uint64_t stream
    double lowest, highest  # the predictions that monotonic constraints allow


@cython.final
cdef class Branch:
    cdef Node node
    cdef int32_t* memory  # of its rows, counts and groups
    cdef object weights  # an array, or None where the counts say it all
    cdef double tree_weight

    cdef Branch detach(self, const Node* node)


cdef inline void part_groups(const Share* shares, Group* spare, Node* left, Node* right) noexcept nogil:
    """Shares a node's classes out between its children, which start as copies of it."""
    cdef Group* groups = left.groups  # the node's own, which those of the left child overwrite
    cdef Py_ssize_t c, n_left = 0, n_left_groups = 0, n_right_groups = 0
    cdef int32_t label, n_rows, count
    for c in range(left.n_groups):
        label, n_rows, count = groups[c].label, groups[c].n_rows, groups[c].count
        _fill(&groups[n_left_groups], label, shares[c].n_rows, shares[c].weight)
        _fill(&spare[n_right_groups], label, n_rows - shares[c].n_rows, count - shares[c].weight)
        n_left_groups += shares[c].n_rows > 0
        n_right_groups += shares[c].n_rows < n_rows
        n_left += shares[c].n_rows
    left.n_groups, right.n_groups, right.groups = n_left_groups, n_right_groups, groups + n_left
    for c in range(n_right_groups):
        _fill(&groups[n_left + c], spare[c].label, spare[c].n_rows, spare[c].count)


cdef inline void _fill(Group* group, int32_t label, int32_t n_rows, int32_t count) noexcept nogil:
    """Field by field: reading a whole struct that has just been written in parts stalls the CPU."""
    group.label, group.n_rows, group.count = label, n_rows, count
