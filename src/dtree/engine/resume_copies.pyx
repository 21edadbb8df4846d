"""A block of rows, copied once per swap, in the form that a layout's kernel reads."""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX

from dtree.engine.memory cimport address
from dtree.engine.simd cimport active_kernels
from dtree.engine.walk cimport Span
from dtree.engine.walk_kernels cimport N_STOP_SLOTS, TILE_ROWS


@cython.final
cdef class Copies:
    def __cinit__(self, Layout layout, Slots slots, own, columns, swapped):
        """`slots` is None unless the layout is packed. `swapped` is rows by `columns` by swaps."""
        self.layout, self.columns = layout, columns
        self.own = np.ascontiguousarray(own, np.float64)
        self.swapped = np.ascontiguousarray(swapped, np.float64)
        cdef Py_ssize_t n_rows = len(own), row, column
        if own.shape[1:] != (layout.n_columns,) or swapped.shape[:2] != (n_rows, len(columns)):
            raise ValueError("The block does not match the trees and columns.")
        n_places = (n_rows + TILE_ROWS) * (1 + layout.tile_size // TILE_ROWS) * swapped.shape[2]
        if not n_rows or n_places > INT32_MAX:
            raise ValueError("The block is empty or too large.")

        self.memory = [np.empty(layout.n_columns * sizeof(Source), np.uint8)]
        cdef Source* sources = <Source*>address(self.memory[0])
        cdef const double[:, ::1] matrix = self.own
        for column in range(layout.n_columns):
            sources[column] = Source(<const char*>&matrix[0, column], matrix.strides[0], True)
        self.block = Block(sources, Span(0, n_rows), NULL, 0)
        self.row_places = np.empty(n_rows, np.uint32)
        for row in range(n_rows):
            self.row_places[row] = layout.place_of(row)
        if swapped.size and slots is None:
            self.fill_sources()
        elif swapped.size:
            self.fill_tiles(slots)

    cdef int fill_sources(self) except -1:
        n_rows, n_places, n_swaps = self.swapped.shape
        self.copy_step = n_rows
        self.values = np.ascontiguousarray(np.tile(self.own.T, n_swaps))
        self.spare_values = self.swapped.transpose(1, 2, 0).copy().reshape(n_places, -1)
        self.slot_spans = np.column_stack([self.columns, self.columns + 1]).astype(np.int32)
        cdef Source* sources = <Source*>self.block.sources
        cdef Py_ssize_t column
        for column in range(self.layout.n_columns):
            sources[column] = Source(<const char*>&self.values[column, 0], sizeof(double), True)
        return 0

    cdef int fill_tiles(self, Slots slots) except -1:
        cdef const double[:, :, ::1] swapped = self.swapped
        cdef Py_ssize_t n_rows = swapped.shape[0], place, slot, stop, swap
        self.copy_step = (n_rows + TILE_ROWS - 1) // TILE_ROWS * self.layout.tile_size
        tiles, spare_tiles = np.zeros((2, swapped.shape[2], self.copy_step), np.uint16)
        self.memory += [tiles, spare_tiles]
        self.block.tiles, self.spare_tiles = <uint16_t*>address(tiles), <uint16_t*>address(spare_tiles)
        column_of_slot = [slots.each[slot].column for slot in range(N_STOP_SLOTS, slots.size)]
        spans = np.searchsorted(column_of_slot, np.column_stack([self.columns, self.columns + 1]))
        self.slot_spans = (N_STOP_SLOTS + spans).astype(np.int32)

        cdef Source* sources = <Source*>self.block.sources
        with nogil:
            self.layout.prepare(&self.block)
            for place in range(swapped.shape[1]):
                slot, stop = self.slot_spans[place, 0], self.slot_spans[place, 1]
                for swap in range(swapped.shape[2] if slot < stop else 0):
                    sources[slots.each[slot].column] = Source(
                        <const char*>&swapped[0, place, swap], swapped.strides[0], True
                    )
                    active_kernels().walk.encode(
                        slots.each + slot, stop - slot, sources, 0, n_rows,
                        self.spare_tiles + swap * self.copy_step + slot * TILE_ROWS, self.layout.tile_size,
                    )
        tiles[1:] = tiles[0]
        return 0

    cdef void locate(self, Walks* walks, const uint32_t* rows, const uint32_t* swaps) noexcept nogil:
        """Points each walk, which has its node already, at the copy of its row that serves its swap."""
        cdef const uint32_t* row_places = &self.row_places[0]
        cdef uint32_t walk, copy_step = self.copy_step
        for walk in range(walks.size):
            walks.row[walk] = row_places[rows[walk]] + swaps[walk] * copy_step

    cdef void exchange(self, Py_ssize_t place, const Walks* walks) noexcept nogil:
        """Puts one column's swapped values into the walks' copies, or takes them out again."""
        cdef Py_ssize_t slot
        for slot in range(self.slot_spans[place, 0], self.slot_spans[place, 1]):
            if self.spare_tiles:
                _exchange(self.block.tiles + slot * TILE_ROWS, self.spare_tiles + slot * TILE_ROWS, walks)
            else:
                _exchange(&self.values[slot, 0], &self.spare_values[place, 0], walks)


ctypedef fused Value:
    uint16_t
    double


cdef inline void _exchange(Value* values, Value* spares, const Walks* walks) noexcept nogil:
    cdef uint32_t i, at
    for i in range(walks.size):
        at = walks.row[i]
        values[at], spares[at] = spares[at], values[at]
