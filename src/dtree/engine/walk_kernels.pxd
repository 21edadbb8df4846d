"""The prediction kernels as Cython sees them. csrc/walk.h documents them."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t


cdef extern from "walk.h" nogil:
    enum:
        MAX_WALKS, NOWHERE, FINISHED
        MISSING_LEFT, ON_LEVELS, FLAG_BITS, MIN_CROWD
        TILE_ROWS, SLOT_STEP, MAX_SLOTS, LEAF_SLOT, DETOUR_SLOT, N_STOP_SLOTS
        MAX_RANK, MISSING_RANK, LEVELS_IN_MASK, NO_LEVEL, MAX_JUMP, NUMBER_OFFSET
        RANKS, LEVEL_BITS, LEVEL_CODES

    ctypedef struct Walks:
        uint32_t size
        uint32_t* node
        uint32_t* row

    ctypedef struct Source:
        const char* data
        Py_ssize_t stride
        bint is_double

    ctypedef struct LevelSet:
        uint32_t start
        int32_t size

    ctypedef struct PlainNode:
        double threshold
        LevelSet levels
        uint32_t entry, question, right

    ctypedef struct Slot:
        int32_t kind, column, n_thresholds, window
        const double* thresholds
        const uint16_t* rank_of_bucket
        double lowest, scale, last_bucket

    ctypedef struct Question:
        uint16_t mask, slot, bar

    ctypedef uint64_t PackedNode

    ctypedef struct Detour:
        LevelSet levels
        uint32_t children
        Question question

    ctypedef struct Packed:
        const PackedNode* nodes
        const Detour* detours
        const uint32_t* level_pool

    ctypedef struct WalkKernels:
        void sift_plain(
            const PlainNode*, const uint32_t*, const Source*, Py_ssize_t, size_t, size_t, uint32_t, uint32_t*
        ) noexcept nogil
        void descend_plain(const PlainNode*, const uint32_t*, const Source*, Py_ssize_t, size_t, Walks*) noexcept nogil
        void encode(const Slot*, size_t, const Source*, size_t, size_t, uint16_t*, size_t) noexcept nogil
        void descend_packed(const Packed*, const uint16_t*, bint, Walks*) noexcept nogil
        void look_up(const void*, size_t, uint32_t*, size_t) noexcept nogil
        void add_entries(const double*, size_t, const uint32_t*, size_t, double*) noexcept nogil

    void stream_in(const void* start, const void* stop)
    int32_t bucket_of(const Slot* slot, double value)
    PackedNode packed_split(Question question, uint32_t jump)
    PackedNode packed_stop(uint32_t slot, uint32_t number)
    uint32_t slot_of(PackedNode node)
    uint32_t jump_of(PackedNode node)
    Question question_of(PackedNode node)
    uint32_t number_of(PackedNode node)
