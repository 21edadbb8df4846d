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
        MAX_BATCH_COLUMNS
        MAX_BUCKETS
        WINDOW_WORDS
        IN_NODE_ORDER
        BY_COLUMN
        BY_ROW
        BY_COPY
        N_WAYS
        NONE_MISSING
        MISSING_GO_RIGHT
        MISSING_GO_LEFT
        MISSING_IS_LEVEL

    ctypedef struct RankSource:
        const uint8_t* base
        int32_t scale, shift, mask, word, has_missing

    ctypedef struct RowFinder:
        const uint32_t* words
        int32_t n_words
        uint32_t* places
        int32_t* copies
        size_t pitch

    ctypedef struct Group:
        int32_t label, n_rows, count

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
        int32_t n_rows, total_weight, min_weight, logarithmic, n_channels, first_scored, n_scored
        const Channel* channels
        const int32_t* weights
        const int32_t* amounts
        size_t pitch
        void* scratch

    ctypedef struct Share:
        int32_t n_rows, weight

    ctypedef struct Parting:
        int32_t below, above, n_left

    ctypedef struct NonZeros:
        int32_t* rows
        int32_t* keys
        int32_t count

    ctypedef struct SearchKernels:
        void find_rows(const RowFinder*, const int32_t*, int32_t, int32_t) noexcept nogil
        void gather_keys(Trial*, int32_t, const RankSource*, const uint32_t*) noexcept nogil
        int32_t gather_columns(
            const RankSource*, const int32_t*, int32_t, const uint32_t*, int32_t, int32_t*, size_t, Trial*, int32_t*
        ) noexcept nogil
        bint place_missing(Trial*, int32_t, int32_t*) noexcept nogil
        int32_t weigh_left(const int32_t*, const int32_t*, int32_t, int32_t, int32_t, int32_t*) noexcept nogil
        void weigh_classes_left(const int32_t*, const int32_t*, const Channel*, int32_t, int32_t, Share*) noexcept nogil
        int64_t sum_left(const int32_t*, const int64_t*, int32_t, int32_t, int32_t) noexcept nogil
        int32_t pick_rows(const int32_t*, int32_t, int32_t, int32_t, int32_t*) noexcept nogil
        void partition(const int32_t*, int32_t, int32_t, int32_t*, int32_t*, int32_t*, Parting*) noexcept nogil
        void screen_cuts(const Screen*, Trial*, int32_t) noexcept nogil
        void screen_pairs(const Screen*, Trial*, int32_t) noexcept nogil
        uint64_t open_rows(const Trial*, int32_t, float, int32_t*, int32_t*) noexcept nogil
        void screen_buckets(const Screen*, Trial*, int32_t, float*, int*) noexcept nogil
        int32_t next_open_bucket(const Trial*, int32_t, float) noexcept nogil
        int32_t find_non_zeros(const NonZeros*, const uint32_t*, uint32_t, NonZeros*) noexcept nogil
        float screen_run(const Screen*, const NonZeros*, int32_t, int32_t*) noexcept nogil

    void fetch_ahead(const void*)
    size_t bucket_pitch(int32_t)
    size_t screen_scratch_bytes(size_t, size_t, bint, int32_t)


cdef extern from "twig.h" nogil:
    enum:
        NOT_A_TWIG
        PURE_TWIG
        MIXED_TWIG
        NO_TWIG_CUT
        TWIG_IN_DOUBT

    ctypedef struct Twig:
        const double* targets
        double target_scale
        int32_t min_rows, n_tried, has_random_cuts
        const RankSource* sources
        const RowFinder* finder
        int32_t way, n_words_compared
        int32_t* varying
        Trial* trials
        int32_t* keys
        float* bounds
        size_t pitch
        int32_t n_rows, weight, n_trials, is_unbeaten
        double estimate_per_gain
        float unbeatable, bar

    ctypedef struct TwigKernels:
        int open_twig(Twig*, const int32_t*, const int32_t*, int32_t, const Group*, int32_t) noexcept nogil
        int32_t search_columns(Twig*, const int32_t*, int32_t) noexcept nogil
        int32_t search_trials(Twig*, int32_t) noexcept nogil
        int32_t part_twig(const Twig*, const int32_t*, int32_t, int32_t*, int32_t*, Share*, Parting*) noexcept nogil

    bint may_vary(const Twig*, int32_t)


cdef extern from "kernels.h" nogil:
    ctypedef struct Kernels:
        SearchKernels search
        TwigKernels twigs
        WalkKernels walk
        TopKernels tops
        ShallowKernels shallow
        BoostKernels boost
        ShapleyKernels shapley

    const Kernels* dtree_kernels(const char* name)
