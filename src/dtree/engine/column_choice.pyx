"""Which columns a node of a histogram tree tries: those that may interact with its ancestors', or a share."""

import numpy as np

cimport cython
from libc.math cimport ceil
from libc.string cimport memset

from dtree.engine.stream cimport next_below, next_word


@cython.final
cdef class ColumnChooser:
    """For each node: `start`, then `passed` for the column of every split above it, then `choose`."""

    def __cinit__(self, rules, Py_ssize_t n_columns):
        self.groups = np.ones((1, n_columns), np.uint8) if rules.groups is None else rules.groups
        if self.groups.shape[1] != n_columns:
            raise ValueError("The groups need one entry per column.")
        self.share, self.most_interacting = rules.share_tried, rules.most_interacting
        self.chooses_all = rules.groups is None and self.share == 1 and self.most_interacting >= n_columns
        self.is_open, self.is_passed = np.empty(self.groups.shape[0], np.uint8), np.empty(n_columns, np.uint8)

    cdef void start(self) noexcept nogil:
        self.is_open[:], self.is_passed[:], self.n_passed = True, False, 0

    cdef void passed(self, int32_t column) noexcept nogil:
        cdef Py_ssize_t group
        self.n_passed += not self.is_passed[column]
        self.is_passed[column] = True
        for group in range(self.groups.shape[0]):
            self.is_open[group] &= self.groups[group, column]

    cdef void choose(self, uint64_t seed, uint8_t* is_tried) noexcept nogil:
        cdef Py_ssize_t group, column, n_columns = self.is_passed.shape[0], n_allowed = 0
        memset(is_tried, 0, n_columns)
        for group in range(self.groups.shape[0]):
            if self.is_open[group]:
                for column in range(n_columns):
                    is_tried[column] |= self.groups[group, column]
        for column in range(n_columns):
            is_tried[column] &= self.is_passed[column] | (self.n_passed < self.most_interacting)
            n_allowed += is_tried[column]
        cdef Py_ssize_t n_wanted = <Py_ssize_t>ceil(self.share * n_allowed)
        cdef uint64_t stream = next_word(&seed)
        for column in range(n_columns):
            if is_tried[column]:
                is_tried[column] = next_below(&stream, n_allowed) < n_wanted
                n_allowed, n_wanted = n_allowed - 1, n_wanted - is_tried[column]
