"""The boosting kernels as Cython sees them. csrc/boost.h documents them."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


cdef extern from "boost.h" nogil:
    ctypedef enum LossKind:
        MULTINOMIAL

    enum:
        HESSIAN_BITS
        PULL_BITS
        BLOCK_ROWS
        MAX_BINS
        CELLS_PITCH
        PANEL_WIDTH
        BIN_GROUP
        LOOK_AHEAD

    ctypedef struct LossRows:
        LossKind kind
        double parameter, label
        const double* targets
        const double* scores
        size_t n_rows

    ctypedef struct Magnitudes:
        double pull, largest_pull, squared_pull, hessian, largest_hessian

    ctypedef struct Rounding:
        double pull_scale, hessian_scale
        uint32_t dither
        int32_t as_copies

    ctypedef struct Counted:
        const int32_t* rows
        int32_t first_row, n_rows, has_cells
        const uint64_t* cell_of_row
        uint64_t* cells

    ctypedef struct Block:
        int32_t is_first, is_last

    ctypedef struct Totals:
        int32_t pull, hessian, n_rows

    Totals totals_at(const int32_t*, size_t, int32_t)

    ctypedef struct Judge:
        Totals node
        int32_t min_rows, min_hessian
        float l2, step
        int32_t is_bounded
        float lowest, highest

    ctypedef struct Cuts:
        const int32_t* planes
        size_t pitch
        int32_t n_bins
        Totals skipped
        float direction

    ctypedef struct BoostKernels:
        void exponentials(const double*, size_t, double*) noexcept nogil
        void logarithms(const double*, size_t, double*) noexcept nogil
        void softmax(const double*, size_t, size_t, size_t, double*) noexcept nogil
        void derive(const LossRows*, double*, double*) noexcept nogil
        void row_losses(const LossRows*, double*) noexcept nogil
        Magnitudes weigh(const double*, size_t, double*, double*) noexcept nogil
        void round_rows(
            const Rounding*, const double*, const double*, const double*, size_t, size_t, uint64_t*
        ) noexcept nogil
        int32_t gather_cells(const int32_t*, int32_t, const uint64_t*, int32_t*, uint64_t*) noexcept nogil
        void count_panel(const uint8_t*, int, Counted*, uint64_t*) noexcept nogil
        void empty_sums(uint64_t*, int32_t, Block, int32_t*, size_t) noexcept nogil
        void add_planes(const int32_t*, size_t, int32_t*) noexcept nogil
        void subtract_planes(const int32_t*, size_t, int32_t*) noexcept nogil
        float score_cuts(const Judge*, const Cuts*, float*) noexcept nogil
        void rank_keys(const int32_t*, int32_t, int32_t*) noexcept nogil
        int32_t part_rows(
            const uint8_t*, int, int, const uint8_t*, int32_t*, int32_t, int32_t*
        ) noexcept nogil


cdef inline Totals plus(Totals a, Totals b) noexcept nogil:
    return Totals(a.pull + b.pull, a.hessian + b.hessian, a.n_rows + b.n_rows)


cdef inline Totals minus(Totals a, Totals b) noexcept nogil:
    return Totals(a.pull - b.pull, a.hessian - b.hessian, a.n_rows - b.n_rows)
