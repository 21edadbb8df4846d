"""Counts a node's rows into a histogram. All sums are of integers, so their order never matters."""

from libc.stdint cimport uint8_t

from dtree.engine.boost_kernels cimport Block, Counted
from dtree.engine.simd cimport active_kernels


cdef void fill_histogram(
    Counter* counter, const int32_t* rows, int32_t n_rows, int32_t* histogram
) noexcept nogil:
    """Overwrites the columns of the counter's panels. `rows` ascend, and are read a little past their end."""
    cdef int32_t n_blocks = max(n_rows - 1, 0) // BLOCK_ROWS + 1, number, start, stop, index, place
    cdef const Panel* panel
    cdef uint64_t* sums
    cdef Counted counted
    cdef Block block
    for number in range(n_blocks):
        start, stop = <long long>n_rows * number // n_blocks, <long long>n_rows * (number + 1) // n_blocks
        block = Block(number == 0, number == n_blocks - 1)
        counted = Counted(
            rows + start, rows[start], stop - start, False, counter.cell_of_row, &counter.cells[0]
        )
        if counter.skips_rows:
            counted.rows, counted.has_cells = counter.rows, True
            counted.n_rows = active_kernels().boost.gather_cells(
                rows + start, stop - start, counter.cell_of_row, counter.rows, counter.cells
            )
        elif start < stop and rows[stop - 1] - rows[start] == stop - 1 - start:
            counted.rows = NULL
        for index in range(counter.n_panels):
            panel = counter.panels + index
            active_kernels().boost.count_panel(panel.rows, panel.stop - panel.first, &counted, counter.sums)
            for place in range(panel.stop - panel.first):
                sums = counter.sums + place * CELLS_PITCH
                _empty(counter, counter.bytes[panel.first + place], sums, block, histogram)
            if counter.on_counted and block.is_last:
                counter.on_counted(
                    counter.owner, counter.part,
                    counter.bytes[panel.first].first, counter.bytes[panel.stop - 1].stop
                )


cdef inline void _empty(
    Counter* counter, Byte byte, uint64_t* sums, Block block, int32_t* histogram
) noexcept nogil:
    cdef const BinnedColumn* column = counter.columns + byte.first
    if byte.stop - byte.first == 1:
        active_kernels().boost.empty_sums(sums, column.n_bins, block, histogram + column.start, column.pitch)
        return
    cdef uint64_t whole = 0
    cdef int32_t code, index
    for code in range(byte.n_codes):
        whole += sums[code]
    for index in range(byte.first, byte.stop):
        column = counter.columns + index
        _unbundle(column, sums, whole, counter.unbundled)
        active_kernels().boost.empty_sums(
            counter.unbundled, column.n_bins, block, histogram + column.start, column.pitch
        )
    for code in range(byte.n_codes):
        sums[code] = 0


cdef inline void _unbundle(
    const BinnedColumn* column, const uint64_t* sums, uint64_t rest, uint64_t* by_bin
) noexcept nogil:
    cdef const uint8_t* entries = column.entries
    cdef Py_ssize_t index, n_entries = column.n_entries
    cdef uint64_t cell
    for index in range(n_entries):
        cell = sums[entries[2 * index]]
        by_bin[entries[2 * index + 1]] += cell
        rest -= cell
    by_bin[column.common_bin] = rest
