cimport cython
from libc.stdint cimport int32_t, uint8_t


cdef struct BinnedColumn:
    const uint8_t* bins  # per row
    const double* edges  # NULL for levels
    const uint8_t* bin_of_level
    int32_t n_levels
    int32_t source  # its place in the user's table
    int32_t n_bins, pitch
    size_t start  # of its planes in a histogram
    # In a bundle of several columns: pairs of a code and its bin, for all but the common bin.
    const uint8_t* entries
    int32_t n_entries, common_bin


cdef struct Byte:
    # One byte of a panel's rows: a run of columns.
    int32_t first, stop, n_codes


cdef struct Panel:
    # A run of bytes, stored row by row.
    const uint8_t* rows
    int32_t first, stop


@cython.final
cdef class BinnedTable:
    cdef readonly int32_t n_rows, n_sources, n_columns, n_bytes, n_panels
    cdef readonly Py_ssize_t histogram_size
    cdef BinnedColumn* columns
    cdef Byte* bytes
    cdef Panel* panels
    cdef list column_bins, memory

    cdef int lay_out_in_order(self) except -1
    cdef void* keep(self, array) except NULL
    cdef int add_byte(self, bundle, uint8_t[:, ::1] bins) except -1
