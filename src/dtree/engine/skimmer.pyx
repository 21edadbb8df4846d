"""Estimates the cuts of a tiny node in many columns at once, so that only the best columns need be read."""

import numpy as np

cimport cython

from dtree.engine.kernels cimport PADDING, SKIM_LIMIT, Field
from dtree.engine.ranks cimport RankTable

cdef enum:
    # The row-major copy is too small for a wider rank, and this leaves room to add one.
    MOST_RANK_BITS = 30


@cython.final
cdef class Skimmer:
    """For a table with a row-major copy, and no sparse columns or levels."""

    def __cinit__(self, KeyReader reader, Py_ssize_t n_tried):
        cdef RankTable table = reader.table
        cdef Py_ssize_t c, n_lanes = 2 * (n_tried + PADDING), most_cuts = n_lanes * SKIM_LIMIT + PADDING
        self.reader, self.fields = reader, np.empty((table.n_columns, 2), np.int32)
        cdef Field* fields = <Field*>&self.fields[0, 0]
        for c in range(table.n_columns):
            fields[c].start = 2 * (table.by_row[c].base - &table.row_major[0]) + table.columns[c].has_missing
            fields[c].own_bits = (1 << min(8 * table.by_row[c].width, MOST_RANK_BITS)) - 1
        self.positions, self.per_cut = np.empty(n_lanes + PADDING, np.int32), np.empty((5, most_cuts), np.int32)
        self.cut_memory = np.empty(most_cuts * sizeof(SkimmedCut) // sizeof(int32_t), np.int32)
        self.cuts = <SkimmedCut*>&self.cut_memory[0]
        self.skim.ranks, self.skim.fields, self.skim.places = &table.row_major[0], fields, &reader.places[0]
        self.skim.columns, self.skim.positions = &reader.unknown[0], &self.positions[0]
        self.skim.keys, self.skim.estimates = &self.per_cut[0, 0], <float*>&self.per_cut[1, 0]
        self.skim.orders, self.skim.sides = &self.per_cut[2, 0], &self.per_cut[3, 0]
        self.skim.open_vectors = &self.per_cut[4, 0]

    cdef float estimate(self, const int32_t* columns, int32_t n_columns) noexcept nogil:
        """The highest estimate of a cut, or minus infinity if no column varies. The screen must be ready."""
        self.skim.n_columns = self.reader.list_unknown(columns, n_columns)
        self.skim.constant = &self.reader.constants[self.reader.n_constant]
        cdef float top = self.reader.kernels.skim_columns(&self.reader.criterion.screen, &self.skim)
        self.reader.add_constants(self.skim.n_constant)
        return top
