"""The loops of binning: edges from sorted values, each row's bin, and several columns' bins in one byte."""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int16_t, uint8_t, uint16_t

from dtree.engine.boost_kernels cimport MAX_BINS
from dtree.engine.simd cimport active_kernels
from dtree.engine.thresholds cimport threshold_between
from dtree.engine.walk_kernels cimport MISSING_RANK, RANKS, TILE_ROWS, Slot, Source
from dtree.engine.walk_slots cimport index_thresholds

cdef enum:
    # Rows are binned this many at a time, so that a row-major table is fetched once and not once per column.
    STRIP_ROWS = 512


def equal_count_edges(const cython.floating[::1] ascending, Py_ssize_t max_bins):
    """The upper edges of bins with about equal counts. A value that could fill a bin gets its own."""
    cdef Py_ssize_t i, size = ascending.shape[0], n_runs = 0, n_edges = 0, filled = 0, run, count
    cdef Py_ssize_t[::1] stops = np.empty(size + 2, np.intp)  # of the runs of equal values, after a zero
    edge_array = np.full(max_bins, INFINITY)
    cdef double[::1] edges = edge_array
    cdef Py_ssize_t light_rows, light_bins = max_bins, heavy
    cdef bint ends_bin
    with nogil:
        while size and isnan(ascending[size - 1]):
            size -= 1
        stops[0] = 0
        for i in range(1, size):
            stops[n_runs + 1] = i
            n_runs += ascending[i] != ascending[i - 1]
        n_runs += 1
        stops[n_runs] = light_rows = size
        heavy = size // max_bins + 1
        for run in range(n_runs):
            if stops[run + 1] - stops[run] >= heavy:
                light_rows -= stops[run + 1] - stops[run]
                light_bins -= 1

        for run in range(n_runs - 1):
            count = stops[run + 1] - stops[run]
            filled += count * (count < heavy)
            ends_bin = count >= heavy or filled * light_bins >= light_rows
            ends_bin |= n_runs - run <= max_bins - n_edges  # there are bins enough for all the rest
            ends_bin |= stops[run + 2] - stops[run + 1] >= heavy and 2 * filled * light_bins >= light_rows
            if ends_bin and n_edges < max_bins - 1:
                # Adding zero settles its sign, on which sorts disagree.
                edges[n_edges] = threshold_between(ascending[stops[run + 1] - 1], ascending[stops[run + 1]]) + 0.0
                n_edges += 1
                light_rows, light_bins, filled = light_rows - filled, light_bins - (count < heavy), 0
    return edge_array[:n_edges + 1]


@cython.final
cdef class Encoder:
    """Finds the bins of a table's rows, given a `ColumnBins` per column."""

    cdef Py_ssize_t n_columns, n_rows
    cdef Source* sources
    cdef Slot* slots
    cdef const uint8_t** bin_of_level
    cdef list memory

    def __cinit__(self, table, column_bins):
        self.n_columns, self.n_rows, self.memory = len(column_bins), table.n_rows, [table, column_bins]
        self.sources = <Source*>PyMem_Calloc(self.n_columns, sizeof(Source))
        self.slots = <Slot*>PyMem_Calloc(self.n_columns, sizeof(Slot))
        self.bin_of_level = <const uint8_t**>PyMem_Calloc(self.n_columns, sizeof(void*))
        if not (self.sources and self.slots and self.bin_of_level):
            raise MemoryError()
        cdef const uint8_t[::1] lookup
        cdef Py_ssize_t index
        for index, bins in enumerate(column_bins):
            values = table.column(index)
            self.sources[index] = Source(
                <char*><size_t>values.ctypes.data, values.strides[0], values.itemsize == 8
            )
            if bins.edges is None:
                lookup = bins.bin_of_level
                self.bin_of_level[index], self.slots[index].n_thresholds = &lookup[0], lookup.shape[0]
            else:
                self.slots[index].kind = RANKS
                self.memory += index_thresholds(self.slots + index, bins.edges)

    def __dealloc__(self):
        PyMem_Free(self.sources)
        PyMem_Free(self.slots)
        PyMem_Free(self.bin_of_level)

    def encode(self, uint8_t[:, ::1] bins, Py_ssize_t offset, Py_ssize_t start, Py_ssize_t stop):
        """Fills in some rows of `bins`, which is columns by rows and has `offset` rows before the table's."""
        if bins.shape[0] != self.n_columns or stop > min(self.n_rows, bins.shape[1] - offset):
            raise ValueError("The bins do not match the table.")
        cdef Py_ssize_t index, n_rows
        with nogil:
            while start < stop:
                n_rows = min(stop - start, STRIP_ROWS)
                for index in range(self.n_columns):
                    if self.bin_of_level[index]:
                        self.encode_levels(index, start, n_rows, &bins[index, offset + start])
                    else:
                        self.encode_numbers(index, start, n_rows, &bins[index, offset + start])
                start += n_rows

    cdef void encode_numbers(
        self, Py_ssize_t index, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* bins
    ) noexcept nogil:
        cdef uint16_t[STRIP_ROWS] ranks
        cdef Py_ssize_t row
        active_kernels().walk.encode(
            self.slots + index, 1, self.sources + index, start, n_rows, ranks, TILE_ROWS
        )
        for row in range(n_rows):
            bins[row] = 0 if ranks[row] & MISSING_RANK else ranks[row] + 1

    cdef void encode_levels(
        self, Py_ssize_t index, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* bins
    ) noexcept nogil:
        cdef Source source = self.sources[index]
        cdef const uint8_t* bin_of_level = self.bin_of_level[index]
        cdef double code, n_levels = self.slots[index].n_thresholds
        cdef const char* place
        cdef Py_ssize_t row
        for row in range(n_rows):
            place = source.data + (start + row) * source.stride
            code = (<const double*>place)[0] if source.is_double else (<const float*>place)[0]
            bins[row] = bin_of_level[<Py_ssize_t>code] if 0 <= code < n_levels else 0


def join_codes(const uint8_t[::1] first, const uint8_t[::1] second, Py_ssize_t most):
    """Numbers the pairs that occur. Returns each row's number and each number's pair, or None past `most`."""
    cdef int16_t[::1] code_of_pair = np.full(MAX_BINS * MAX_BINS, -1, np.int16)
    code_array, pair_array = np.empty(first.shape[0], np.uint8), np.empty((MAX_BINS, 2), np.uint8)
    cdef uint8_t[::1] codes = code_array
    cdef uint8_t[:, ::1] pairs = pair_array
    cdef Py_ssize_t row, pair, n_codes = 0
    for row in range(min(first.shape[0], second.shape[0])):
        pair = first[row] + MAX_BINS * second[row]
        if code_of_pair[pair] < 0:
            if n_codes >= min(most, MAX_BINS):
                return None
            code_of_pair[pair], pairs[n_codes, 0], pairs[n_codes, 1] = n_codes, first[row], second[row]
            n_codes += 1
        codes[row] = code_of_pair[pair]
    return code_array, pair_array[:n_codes]


def interleave(list columns):
    """Rows by columns, from a few columns of bytes."""
    cdef Py_ssize_t width = len(columns), n_rows = len(columns[0]), index, row, start
    panel_array = np.empty((n_rows, width), np.uint8)
    cdef uint8_t[:, ::1] panel = panel_array
    cdef const uint8_t[::1] column
    cdef const uint8_t* source
    cdef uint8_t* target
    for start in range(0, n_rows, 16 * STRIP_ROWS):
        for index in range(width):
            column = columns[index]
            source, target = &column[start], &panel[start, index]
            for row in range(min(16 * STRIP_ROWS, n_rows - start)):
                target[row * width] = source[row]
    return panel_array
