"""The kernels for small trees as Cython sees them. csrc/shallow.h documents them."""

from libc.stdint cimport int8_t, uint8_t, uint16_t, uint32_t


cdef extern from "shallow.h" nogil:
    enum:
        SHEET_ROWS, RANKS_PER_BYTE, SETS_PER_BYTE

    ctypedef struct Narrowing:
        uint32_t slot
        uint16_t first_rank, last_level
        int8_t if_missing
        const int8_t* answers

    ctypedef struct Move:
        uint32_t byte
        int8_t mask, bar
        uint8_t origin

    ctypedef struct ShallowTree:
        const Move* moves
        size_t n_moves
        const double* values

    ctypedef struct ShallowKernels:
        void narrow(const Narrowing*, size_t, const uint16_t*, int8_t*) noexcept nogil
        void add_trees(const ShallowTree*, size_t, size_t, const int8_t*, size_t, double*) noexcept nogil
