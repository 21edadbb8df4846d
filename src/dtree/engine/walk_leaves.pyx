"""The predictions of all leaves of a model, as numbered entries that are quick to add up."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from dtree.engine.arrays cimport Doubles, Ints, PyArray_DATA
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

    def __init__(
        self, Py_ssize_t n_trees, Py_ssize_t n_leaves, Py_ssize_t n_values, Py_ssize_t width, bint has_classes
    ):
        cdef Py_ssize_t index
        self.width = width
        self.n_pure = width if has_classes else 0
        self.n_entries = 1 + self.n_pure
        self.is_dense = (
            self.n_pure <= FEW_CLASSES or (self.n_entries + n_leaves) * width <= MAX_DILUTION * n_values
        )
        # Room for the case that no leaf is pure. Pages that stay untouched take no memory.
        cdef Py_ssize_t most_entries = self.n_entries + n_leaves
        self.memory = values, classes, starts, first_entries = (
            np.empty(most_entries * width if self.is_dense else n_values),
            np.empty(0 if self.is_dense else n_values, np.int32),
            np.zeros(0 if self.is_dense else most_entries + 1, np.intp),
            np.empty(n_trees + 1, np.intp),
        )
        self.values, self.classes = <double*>PyArray_DATA(values), <int32_t*>PyArray_DATA(classes)
        self.starts, self.first_entries = <Py_ssize_t*>PyArray_DATA(starts), <Py_ssize_t*>PyArray_DATA(first_entries)
        self.first_entries[0] = self.n_entries
        if self.is_dense:
            memset(self.values, 0, self.n_entries * width * sizeof(double))
            for index in range(self.n_pure):
                self.values[(1 + index) * width + index] = 1

    cdef void append(self, const StoredTree* tree, uint32_t* entries) noexcept:
        """Takes in one tree's summaries, and writes the entry of each."""
        if self.n_pure:
            self.append_shares(tree.class_counts, tree.classes, tree.values, entries)
        else:
            self.append_numbers(tree.values, entries)
        self.n_trees += 1
        self.first_entries[self.n_trees] = self.n_entries

    cdef void append_numbers(self, Doubles values, uint32_t* entries) noexcept:
        cdef Py_ssize_t summary, start = self.n_entries * self.width
        memcpy(&self.values[start], values.at, values.size * sizeof(double))
        for summary in range(values.size // self.width):
            entries[summary] = self.n_entries
            self.n_entries += 1

    cdef void append_shares(self, Ints counts, Ints classes, Doubles values, uint32_t* entries) noexcept:
        cdef Py_ssize_t summary, index, count, start = 0, place
        for summary in range(counts.size):
            count = counts.at[summary]
            if count == 1 and values.at[start] == 1:
                entries[summary] = 1 + classes.at[start]
            else:
                entries[summary] = self.n_entries
                if self.is_dense:
                    memset(self.values + self.n_entries * self.width, 0, self.width * sizeof(double))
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

    cdef void fetch(self, Py_ssize_t first_tree, Py_ssize_t stop_tree) noexcept nogil:
        cdef const double* values = self.values
        if self.width == 1:
            stream_in(values + self.first_entries[first_tree], values + self.first_entries[stop_tree])

    cdef void add(self, const uint32_t* entries, Py_ssize_t n_rows, double* totals) noexcept nogil:
        """Adds one entry to each row of `totals`."""
        cdef const double* values = self.values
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
        cdef const double* values = self.values
        cdef uint32_t entry
        for entry in entries[:size]:
            total += values[entry]
        return total
