"""Lists a tree's splits and leaves apart, so that no later loop has to guess which of the two comes next."""

import numpy as np

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.arrays cimport Doubles, Flags, Ints, doubles_of, flags_of, ints_of
from dtree.engine.memory cimport address
from dtree.engine.scratch cimport room


@cython.final
cdef class Order:
    """Serves one tree after another. The caller keeps the tree alive."""

    def __dealloc__(self):
        free(self.memory.data)

    cdef Order of(self, nodes):
        cdef Ints column = ints_of(nodes)
        cdef Py_ssize_t node, n_splits = column.size // 2, height = 0, tallest = 0, is_split
        cdef Py_ssize_t split = n_splits, leaf = n_splits + 1, stride = n_splits + 3
        # Every node is written to both lists, and kept by one. Hence the spare entries before each.
        cdef int32_t* splits = <int32_t*>room(&self.memory, 4 * stride * sizeof(int32_t)) + 2
        cdef int32_t* rights = splits + stride
        cdef int32_t* leaves = rights + stride
        cdef int32_t* orphans = leaves + stride  # a stack of the nodes whose parent is yet to come
        memset(orphans - 2, 0, 2 * sizeof(int32_t))
        for node in range(column.size - 1, -1, -1):
            is_split = column.at[node] >= 0
            splits[split - 1], rights[split - 1], leaves[leaf - 1] = node, orphans[height - 2], node
            split, leaf, height = split - is_split, leaf - 1 + is_split, height + 1 - 2 * is_split
            if height < 1 or leaf < 0:
                break
            orphans[height - 1], tallest = node, max(tallest, height)
        if height != 1 or leaf or split or column.size % 2 == 0:
            raise ValueError("These nodes do not form a tree.")
        self.column, self.n_splits, self.tallest = column, n_splits, tallest
        self.splits, self.rights, self.leaves = splits, rights, leaves
        return self

    cdef tuple links(self):
        cdef Py_ssize_t size = self.column.size, split, node
        links = np.empty((3, size), np.int32)
        cdef int32_t* left = <int32_t*>memset(address(links), -1, 2 * size * sizeof(int32_t))
        cdef int32_t* right = left + size
        cdef int32_t* depth = right + size
        depth[0] = 0
        for split in range(self.n_splits):
            node = self.splits[split]
            left[node], right[node] = node + 1, self.rights[split]
            depth[node + 1] = depth[self.rights[split]] = depth[node] + 1
        return links[0], links[1], links[2]

    cdef tuple questions(self, splits):
        """By node: the threshold, where missing values go, and the start and stop of the levels."""
        cdef Doubles threshold = doubles_of(splits.threshold)
        cdef Flags missing_left = flags_of(splits.missing_left)
        cdef Ints counts = ints_of(splits.level_counts)
        cdef Py_ssize_t size = self.column.size, split, node, n_sets = 0
        if not threshold.size == missing_left.size == self.n_splits:
            raise ValueError("Not every split has one question.")
        thresholds, sides = np.zeros(size), np.zeros(size, splits.missing_left.dtype)
        bounds = np.zeros(size + 1, np.int64)
        cdef double* threshold_of = <double*>address(thresholds)
        cdef uint8_t* side_of = <uint8_t*>address(sides)
        cdef int64_t* bound_of = <int64_t*>address(bounds)
        for split in range(self.n_splits):
            node = self.splits[split]
            threshold_of[node], side_of[node] = threshold.at[split], missing_left.at[split]
            if n_sets < counts.size and isnan(threshold.at[split]):
                bound_of[node + 1] = counts.at[n_sets]
                n_sets += 1
        for node in range(size if n_sets else 0):
            bound_of[node + 1] += bound_of[node]
        return thresholds, sides, bounds[:size], bounds[1:]
