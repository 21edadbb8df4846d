from libc.stdint cimport int32_t, uint64_t

from dtree.engine.bins cimport BinnedColumn, Byte, Panel
from dtree.engine.boost_kernels cimport BLOCK_ROWS, CELLS_PITCH, LOOK_AHEAD, MAX_BINS, PANEL_WIDTH

ctypedef void (*Listener)(void* owner, int part, int32_t first, int32_t stop) noexcept nogil


cdef struct Counter:
    # One thread's means to build histograms. The sums are zero between calls.
    uint64_t sums[<int>PANEL_WIDTH * <int>CELLS_PITCH]
    uint64_t unbundled[<int>MAX_BINS]
    uint64_t cells[<int>BLOCK_ROWS + 1]
    int32_t rows[<int>BLOCK_ROWS + 1 + <int>LOOK_AHEAD]
    const BinnedColumn* columns
    const Byte* bytes
    const Panel* panels
    int32_t n_panels
    const uint64_t* cell_of_row
    bint skips_rows  # those without weight
    # Unless NULL, this hears of each run of columns as soon as they are whole, and so still in the cache.
    Listener on_counted
    void* owner
    int part


cdef void fill_histogram(
    Counter* counter, const int32_t* rows, int32_t n_rows, int32_t* histogram
) noexcept nogil


cdef inline bint pays_to_skip(Py_ssize_t n_weighted, Py_ssize_t n_rows) noexcept nogil:
    """Whether so many rows lack weight that it is quicker to drop them before counting."""
    return n_weighted < 0.85 * n_rows
