"""The kernel of the trees' tops as Cython sees it. csrc/tops.h documents it."""

from libc.stdint cimport uint16_t, uint32_t


cdef extern from "tops.h" nogil:
    enum:
        CELL_BITS, BITMAP_ROWS, BITMAP_CELLS, NO_ROWS, ALL_ROWS, N_BOUNDS, MAX_TOP_SPLITS

    ctypedef struct Slicing:
        uint32_t slot, first_bitmap
        uint16_t n_bits, last_level
        const uint16_t* answers

    ctypedef struct Recipe:
        uint32_t target, a, b, c

    ctypedef struct TopSplit:
        uint32_t a, b, c, d
        uint16_t lower_bound, upper_bound, own_bound

    ctypedef struct Top:
        uint32_t n_splits
        const TopSplit* splits
        const uint32_t* exits

    ctypedef struct TopGroup:
        size_t n_slicings, n_recipes, n_tops
        const Slicing* slicings
        const Recipe* recipes
        const Top* tops

    ctypedef struct TopKernels:
        void find_exits(const TopGroup*, const uint16_t*, size_t, uint16_t*, uint16_t*, size_t) noexcept nogil
        void start_at_exits(const uint32_t*, const uint16_t*, size_t, uint32_t*) noexcept nogil
