"""The rows under a node, held so that any thread can grow it."""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY
from libc.string cimport memcpy

from dtree.engine.arrays cimport doubles_of, ints_of
from dtree.engine.kernels cimport PADDING

cdef enum:
    # Whole weights become counts as long as their sum leaves room in 32 bits.
    MOST_COUNTED = 1 << 30


@cython.final
cdef class Branch:
    """A node that waits to be grown, with its own copy of its rows."""

    def __cinit__(self, Py_ssize_t most_rows, bint has_groups):
        cdef Py_ssize_t pitch = most_rows + 2 * PADDING
        self.memory = <int32_t*>PyMem_Malloc(2 * pitch * sizeof(int32_t) + has_groups * most_rows * sizeof(Group))
        if self.memory == NULL:
            raise MemoryError()
        self.node.rows, self.node.counts = self.memory, self.memory + pitch
        self.node.groups = <Group*>(self.memory + 2 * pitch) if has_groups else NULL
        self.node.lowest, self.node.highest = -INFINITY, INFINITY

    def __dealloc__(self):
        PyMem_Free(self.memory)

    @property
    def n_rows(self):
        return self.node.n_rows

    cdef Branch detach(self, const Node* node):
        """A branch for one of this one's descendants."""
        cdef Branch other = Branch(node.n_rows, node.groups != NULL)
        cdef Node own = other.node
        memcpy(own.rows, node.rows, node.n_rows * sizeof(int32_t))
        memcpy(own.counts, node.counts, node.n_rows * sizeof(int32_t))
        if node.groups != NULL:
            memcpy(own.groups, node.groups, node.n_groups * sizeof(Group))
        other.node = node[0]
        other.node.rows, other.node.counts, other.node.groups = own.rows, own.counts, own.groups
        other.node.n_constant = 0
        other.weights, other.tree_weight = self.weights, self.tree_weight
        return other


cdef class Planter:
    """Turns samples into roots."""

    cdef const int32_t[::1] order
    cdef const Py_ssize_t[::1] stops
    cdef bint has_groups

    def __cinit__(self, Py_ssize_t n_rows, targets):
        self.has_groups = targets.labels is not None
        if self.has_groups:
            narrow = targets.labels.astype(np.min_scalar_type(targets.width))  # NumPy radix-sorts these
            self.order = np.argsort(narrow, kind="stable").astype(np.int32)
            self.stops = np.bincount(targets.labels).cumsum(dtype=np.intp)
        else:
            self.order = np.arange(n_rows, dtype=np.int32)
            self.stops = np.array([n_rows], np.intp)

    def plant(self, sample, uint64_t seed):
        """The root of the tree that grows on `sample`."""
        counts, weights = sample
        for array in sample:
            if array is not None and len(array) != self.order.shape[0]:
                raise ValueError("The sample needs one entry per row.")
        cdef const int32_t* count_of = NULL
        cdef const double* weight_of = NULL
        if counts is not None:
            count_of = ints_of(counts).at
        if weights is not None:
            weights = np.ascontiguousarray(weights)
            weight_of = doubles_of(weights).at
        cdef Branch root = Branch(self.order.shape[0], self.has_groups)
        cdef bint is_counted = True
        with nogil:
            if weight_of != NULL:
                is_counted = _weigh(count_of, weight_of, self.order.shape[0], &root.tree_weight)
            self.list_rows(&root.node, count_of, weight_of, is_counted)
            if weight_of == NULL:
                root.tree_weight = _add_up(root.node.counts, root.node.n_rows)
        if not 0 < root.tree_weight < INFINITY:
            raise ValueError("sample_weight must add up to more than zero and less than infinity. Rescale it.")
        if not is_counted:
            root.weights = weights
        root.node.stream = seed
        return root

    cdef void list_rows(
        self, Node* root, const int32_t* count_of, const double* weight_of, bint is_counted
    ) noexcept nogil:
        cdef int32_t* rows = root.rows
        cdef int32_t* counts = root.counts
        cdef const int32_t* order = &self.order[0]
        cdef Py_ssize_t label, i, start = 0, first, n_rows = 0
        cdef int32_t row, count
        for label in range(self.stops.shape[0]):
            first = n_rows
            for i in range(start, self.stops[label]):
                row = order[i]
                count = 1 if count_of == NULL else count_of[row]
                if weight_of != NULL:
                    count = <int32_t>(count * weight_of[row]) if is_counted else count * (weight_of[row] > 0)
                rows[n_rows], counts[n_rows] = row, count
                n_rows += count > 0
            start = self.stops[label]
            if self.has_groups and n_rows > first:
                root.groups[root.n_groups] = Group(label, n_rows - first, _add_up(counts + first, n_rows - first))
                root.n_groups += 1
        root.n_rows = n_rows


cdef bint _weigh(const int32_t* count_of, const double* weight_of, Py_ssize_t n_rows, double* total) noexcept nogil:
    """Adds up the sample's weight, and tells whether counts could carry all of it."""
    cdef double weight, running = 0
    cdef bint is_whole = True
    cdef Py_ssize_t row
    for row in range(n_rows):
        weight = weight_of[row] * (1 if count_of == NULL else count_of[row])
        running += weight
        is_whole &= weight == <int32_t>min(weight, <double>MOST_COUNTED)
    total[0] = running
    return is_whole and running <= MOST_COUNTED


cdef inline int32_t _add_up(const int32_t* counts, Py_ssize_t n_rows) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    for i in range(n_rows):
        total += counts[i]
    return total
