"""The predictions of all leaves of a model, as numbered entries that are quick to add up."""

import numpy as np

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from dtree.engine.arrays cimport Doubles, Ints, doubles_of, ints_of
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk_kernels cimport stream_in

# Up to this many classes, adding every share is no slower than finding the non-zero ones.
cdef Py_ssize_t FEW_CLASSES = 4
# Beyond that, zeros are stored only while they leave the table within this multiple of the shares.
cdef Py_ssize_t MAX_DILUTION = 3


@cython.final
cdef class LeafValues:
    """Entries are either dense, `width` values each, or runs of classes and shares that begin at `starts`.

    After NOTHING comes an entry for each class, which all pure leaves of that class share. In a fully
    grown forest that leaves next to nothing to look up.
    """

    def __init__(self, trees, Py_ssize_t width):
        cdef Py_ssize_t n_leaves = 0, n_values = 0, index
        for tree in trees:
            n_leaves += len(tree.summaries.weight)
            n_values += len(tree.summaries.values)
        self.width = width
        self.n_pure = 0 if trees[0].summaries.classes is None else width
        self.n_entries = 1 + self.n_pure
        self.first_entries = np.empty(len(trees) + 1, np.intp)
        self.first_entries[0] = self.n_entries
        self.is_dense = (
            self.n_pure <= FEW_CLASSES or (self.n_entries + n_leaves) * width <= MAX_DILUTION * n_values
        )
        # Room for the case that no leaf is pure. Pages that stay untouched take no memory.
        if self.is_dense:
            self.values = np.zeros((self.n_entries + n_leaves) * width)
            for index in range(self.n_pure):
                self.values[(1 + index) * width + index] = 1
        else:
            self.values, self.classes = np.empty(n_values), np.empty(n_values, np.int32)
            self.starts = np.zeros(self.n_entries + n_leaves + 1, np.intp)

    cdef int append(self, summaries, uint32_t* entries) except -1:
        """Takes in one tree's summaries, and writes the entry of each."""
        if self.n_pure:
            self.append_shares(summaries, entries)
        else:
            self.append_numbers(doubles_of(summaries.values), entries)
        self.n_trees += 1
        self.first_entries[self.n_trees] = self.n_entries
        return 0

    cdef int append_numbers(self, Doubles values, uint32_t* entries) except -1:
        cdef Py_ssize_t summary, start = self.n_entries * self.width
        memcpy(&self.values[start], values.at, values.size * sizeof(double))
        for summary in range(values.size // self.width):
            entries[summary] = self.n_entries
            self.n_entries += 1
        return 0

    cdef int append_shares(self, summaries, uint32_t* entries) except -1:
        cdef Doubles values = doubles_of(summaries.values)
        cdef Py_ssize_t summary, index, count, start = 0, place
        cdef Ints counts = ints_of(summaries.class_counts), classes = ints_of(summaries.classes)
        for summary in range(counts.size):
            count = counts.at[summary]
            if count == 1 and values.at[start] == 1:
                entries[summary] = 1 + classes.at[start]
            else:
                entries[summary] = self.n_entries
                if self.is_dense:
                    for index in range(start, start + count):
                        self.values[self.n_entries * self.width + classes.at[index]] = values.at[index]
                else:
                    place = self.starts[self.n_entries]
                    for index in range(count):
                        self.values[place + index] = values.at[start + index]
                        self.classes[place + index] = classes.at[start + index]
                    self.starts[self.n_entries + 1] = place + count
                self.n_entries += 1
            start += count
        return 0

    cdef void fetch(self, Py_ssize_t first_tree, Py_ssize_t stop_tree) noexcept nogil:
        cdef const double* values = &self.values[0]
        if self.width == 1:
            stream_in(values + self.first_entries[first_tree], values + self.first_entries[stop_tree])

    cdef void add(self, const uint32_t* entries, Py_ssize_t n_rows, double* totals) noexcept nogil:
        """Adds one entry to each row of `totals`."""
        cdef const double* values = &self.values[0]
        cdef Py_ssize_t row, index, entry, width = self.width
        if not self.is_dense:
            for row in range(n_rows):
                entry = entries[row]
                if NOTHING < entry <= width:
                    totals[row * width + entry - 1] += 1
                else:
                    for index in range(self.starts[entry], self.starts[entry + 1]):
                        totals[row * width + self.classes[index]] += values[index]
        elif n_rows == 1:
            for index in range(width):
                totals[index] += values[entries[0] * width + index]
        else:
            active_kernels().walk.add_entries(values, width, entries, n_rows, totals)

    cdef double sum(self, const uint32_t* entries, Py_ssize_t size, double total) noexcept nogil:
        """Adds entries of width one to a single total, in order."""
        cdef const double* values = &self.values[0]
        cdef uint32_t entry
        for entry in entries[:size]:
            total += values[entry]
        return total
