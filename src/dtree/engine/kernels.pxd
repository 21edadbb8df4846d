"""The C kernels as Cython sees them. The headers in csrc/ document them."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from dtree.engine.boost_kernels cimport BoostKernels
from dtree.engine.shallow_kernels cimport ShallowKernels
from dtree.engine.shapley_kernels cimport ShapleyKernels
from dtree.engine.top_kernels cimport TopKernels
from dtree.engine.walk_kernels cimport WalkKernels


cdef extern from "search.h" nogil:
    enum:
        PADDING
        ALL_PAIRS_LIMIT
        SKIM_LIMIT
        PACKED_WEIGHT_BITS

    ctypedef struct RankSource:
        const uint8_t* base
        int32_t width, scale

    ctypedef struct Trial:
        int32_t* keys
        float* bounds
        int32_t low, high, shift, n_buckets, shares_buckets, cut
        float top_bound, top_estimate
        int32_t column, missing_side
        double handicap, threshold

    ctypedef struct Channel:
        int32_t stop, total
        float mean, slope, rate

    ctypedef struct Screen:
        int32_t n_rows, total_weight, min_weight, logarithmic, n_channels, first_scored, n_scored, packs
        const Channel* channels
        const int32_t* weights
        const int32_t* amounts
        size_t pitch
        void* scratch

    ctypedef struct Field:
        int32_t start, own_bits

    ctypedef struct Skim:
        const uint8_t* ranks
        const Field* fields
        const uint32_t* places
        const int32_t* columns
        int32_t n_columns, n_lanes, n_constant
        int32_t* constant
        int32_t* positions
        float* estimates
        int32_t* keys
        int32_t* open_vectors
        int32_t* orders
        int32_t* sides

    ctypedef struct SkimmedCut:
        int32_t column, missing_left, row

    ctypedef struct Share:
        int32_t n_rows, weight

    ctypedef struct Parting:
        int32_t below, above, n_left

    ctypedef struct NonZeros:
        int32_t* rows
        int32_t* keys
        int32_t count

    ctypedef struct SearchKernels:
        void place_rows(const int32_t*, int32_t, int32_t, uint32_t*) noexcept nogil
        void gather_keys(Trial*, int32_t, const RankSource*, const uint32_t*) noexcept nogil
        int32_t gather_columns(
            const RankSource*, const int32_t*, int32_t, const uint32_t*, int32_t, int32_t*, size_t, Trial*, int32_t*
        ) noexcept nogil
        int32_t replace_zeros(const int32_t*, int32_t, int32_t, int32_t*) noexcept nogil
        int32_t weigh_left(const int32_t*, const int32_t*, int32_t, int32_t, int32_t, int32_t*) noexcept nogil
        void weigh_classes_left(const int32_t*, const int32_t*, const Channel*, int32_t, int32_t, Share*) noexcept nogil
        int64_t sum_left(const int32_t*, const int64_t*, int32_t, int32_t, int32_t) noexcept nogil
        int32_t pick_rows(const int32_t*, int32_t, int32_t, int32_t, int32_t*) noexcept nogil
        void partition(const int32_t*, int32_t, int32_t, int32_t*, int32_t*, int32_t*, Parting*) noexcept nogil
        void screen_cuts(const Screen*, Trial*, int32_t) noexcept nogil
        void screen_pairs(const Screen*, Trial*, int32_t) noexcept nogil
        uint64_t open_rows(const Trial*, int32_t, float, int32_t*, int32_t*) noexcept nogil
        float skim_columns(const Screen*, Skim*) noexcept nogil
        int32_t open_skimmed(const Skim*, int32_t, float, SkimmedCut*) noexcept nogil
        void screen_buckets(const Screen*, Trial*, int32_t, bint) noexcept nogil
        int32_t find_non_zeros(const NonZeros*, const uint32_t*, uint32_t, NonZeros*) noexcept nogil
        float screen_run(const Screen*, const NonZeros*, int32_t, int32_t*) noexcept nogil

    void fetch_ahead(const void*)
    size_t screen_scratch_bytes(size_t, size_t, bint, int32_t)


cdef extern from "kernels.h" nogil:
    ctypedef struct Kernels:
        SearchKernels search
        WalkKernels walk
        TopKernels tops
        ShallowKernels shallow
        BoostKernels boost
        ShapleyKernels shapley

    const Kernels* dtree_kernels(const char* name)
