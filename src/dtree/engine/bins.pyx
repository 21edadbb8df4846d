"""A table as bins: column by column for parting rows, and in row-major panels for counting them."""

import numpy as np

cimport cython

from dtree.engine.boost_kernels cimport BIN_GROUP, PANEL_WIDTH
from dtree.engine.memory cimport OVERREAD, address, allocate

from dtree.engine.bin_search import Encoder, interleave
from dtree.engine.bundles import bundle_columns
from dtree.engine.threads import map_in_threads

cdef enum:
    # Enough values to be worth a thread, and few enough to notice Ctrl-C soon.
    VALUES_PER_TASK = 1 << 19


def encode_tables(tables, column_bins, int n_threads):
    """Columns by rows: the bins of the tables' rows, one table after another, and a few spare."""
    bins = np.zeros((len(column_bins), sum(table.n_rows for table in tables) + OVERREAD), np.uint8)
    task_rows = max(VALUES_PER_TASK // len(column_bins), 64)
    tasks, offset = [], 0
    for table in tables:
        encoder = Encoder(table, column_bins)
        for start in range(0, table.n_rows, task_rows):
            tasks.append((encoder, offset, start, min(start + task_rows, table.n_rows)))
        offset += table.n_rows
    map_in_threads(lambda _: lambda task: task[0].encode(bins, *task[1:]), tasks, n_threads)
    return bins


@cython.final
cdef class BinnedTable:
    """Takes the result of `encode_tables`. Its panels can be shared equally among `n_parts` threads.

    A table that `is_shard` of a larger one keeps even its constant columns, and lays its histograms out in
    the columns' order, so that those of all shards add up. `stow` may move each panel to other memory.
    """

    def __cinit__(self, bins, list column_bins, int n_parts, bint is_shard=False, stow=None):
        self.n_rows, self.n_sources = bins.shape[1] - OVERREAD, len(column_bins)
        self.column_bins, self.memory = column_bins, [bins]
        rows = bins[:, :self.n_rows]
        varying = range(self.n_sources)
        if not is_shard:
            varying = np.flatnonzero(rows.min(axis=1) < rows.max(axis=1)).tolist() or [0]
        bundles = bundle_columns(rows, {source: column_bins[source].n_bins for source in varying})
        self.columns = <BinnedColumn*>allocate(self.memory, len(varying) * sizeof(BinnedColumn))
        self.bytes = <Byte*>allocate(self.memory, len(bundles) * sizeof(Byte))
        for bundle in bundles:
            self.add_byte(bundle, bins)
        if is_shard:
            self.lay_out_in_order()

        self.n_panels = min(((self.n_bytes - 1) // (PANEL_WIDTH * n_parts) + 1) * n_parts, self.n_bytes)
        self.panels = <Panel*>allocate(self.memory, self.n_panels * sizeof(Panel))
        for index in range(self.n_panels):
            first, stop = [<Py_ssize_t>self.n_bytes * place // self.n_panels for place in (index, index + 1)]
            panel = interleave([bundle.codes for bundle in bundles[first:stop]])
            self.panels[index] = Panel(<uint8_t*>self.keep(stow(panel) if stow else panel), first, stop)

    cdef int lay_out_in_order(self) except -1:
        cdef Py_ssize_t index, start = 0
        for index in np.argsort([self.columns[index].source for index in range(self.n_columns)]):
            self.columns[index].start = start
            start += 3 * self.columns[index].pitch
        return 0

    cdef void* keep(self, array) except NULL:
        self.memory.append(array)
        return address(array)

    cdef int add_byte(self, bundle, uint8_t[:, ::1] bins) except -1:
        cdef BinnedColumn* column
        self.bytes[self.n_bytes] = Byte(
            self.n_columns, self.n_columns + len(bundle.columns), len(bundle.bins)
        )
        self.n_bytes += 1
        for source, bin_of_code in zip(bundle.columns, bundle.bins.T):
            column, described = self.columns + self.n_columns, self.column_bins[source]
            column.source, column.n_bins, column.start = source, described.n_bins, self.histogram_size
            column.bins = &bins[column.source, 0]
            column.pitch = ((column.n_bins - 1) // BIN_GROUP + 1) * BIN_GROUP
            if described.edges is not None:
                column.edges = <double*>address(described.edges)
            else:
                column.bin_of_level = <uint8_t*>address(described.bin_of_level)
                column.n_levels = len(described.bin_of_level)
            if len(bundle.columns) > 1:
                column.common_bin = np.bincount(bin_of_code).argmax()
                codes = np.flatnonzero(bin_of_code != column.common_bin)
                column.entries = <uint8_t*>self.keep(
                    np.column_stack([codes.astype(np.uint8), bin_of_code[codes]])
                )
                column.n_entries = len(codes)
            self.n_columns += 1
            self.histogram_size += 3 * column.pitch
        return 0
