/* Prediction: the layouts that rows walk through, and the kernels that move them. A walk is one row in one tree. */
#ifndef DTREE_WALK_H
#define DTREE_WALK_H

#include <stddef.h>
#include <stdint.h>

#include "loads.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The layouts of nodes need a little-endian CPU."
#endif

enum {
    /* Walks made side by side: enough to hide the wait for memory, few enough for the first-level cache. */
    MAX_WALKS = 1024,
    /* Room past the last walk, which whole vectors and groups of walks may touch. */
    WALK_PADDING = 48,
    /* Node 0 of each layout: a leaf that predicts nothing. */
    NOWHERE = 0,
    /* A walk that is known to start at a leaf may carry this mark, above any node's number, and so skip all steps. */
    FINISHED = 1 << 30,
};

/* The walks made side by side, each in its cell: `tree * rows + row`. */
typedef struct {
    uint32_t size;
    uint32_t node[MAX_WALKS + WALK_PADDING];
    uint32_t row[MAX_WALKS + WALK_PADDING];
} Walks;

/* Reads memory in order. That fills the cache several times faster than walks that come upon it line by line. */
static inline void stream_in(const void *start, const void *stop) {
    size_t n_bytes = (size_t)((const char *)stop - (const char *)start);
    for (size_t offset = 0; offset < n_bytes; offset += CACHE_LINE) (void)((const volatile char *)start)[offset];
}

/* One column of the user's table. */
typedef struct {
    const char *data;
    ptrdiff_t stride;
    int is_double;
} Source;

/* Levels in a shared pool of words. A word holds the number of a group of 16 levels, and below it a bit for each.
 * The words form a hash table without collisions; where that would be too large, the levels are just listed. */
enum { LEVELS_IN_MASK = 16 };

typedef struct {
    uint32_t start;
    int32_t size; /* a power of two for a table, negative for an ascending list */
} LevelSet;

static inline uint32_t level_set_has(LevelSet set, const uint32_t *pool, uint32_t level) {
    const uint32_t *words = pool + set.start;
    if (set.size > 0) {
        uint32_t group = level / LEVELS_IN_MASK, word = words[group & (set.size - 1)];
        return (word >> LEVELS_IN_MASK == group) & word >> level % LEVELS_IN_MASK;
    }
    for (int32_t size = -set.size; size > 1; size -= size / 2) words += (words[size / 2] <= level) * (size / 2);
    return *words == level;
}

/* The plain layout: nodes in preorder, asked about the user's own values. */

enum { MISSING_LEFT = 1, ON_LEVELS = 2, FLAG_BITS = 2 };
/* Fewer rows at a node go on sooner as walks than by being parted. */
enum { MIN_CROWD = 16 };

typedef struct {
    union {
        double threshold;
        LevelSet levels;
        uint32_t entry; /* of a leaf's prediction, inside a NaN so that no value goes left */
    };
    uint32_t question; /* the column, shifted past the flags */
    uint32_t right;    /* how far ahead the right child is; 0 at a leaf */
} PlainNode;

/* The packed layout. Rows are first encoded in 16-bit slots, such that one question, `(slot & mask) > bar`,
 * serves for thresholds, missing values and small sets of levels alike. */

enum {
    /* Encoded rows lie in tiles, slot by slot, so that vectors can ask many rows the same question. */
    TILE_ROWS = 64,
    /* A node names its slot by its offset in the tile in these steps, which an x86 address scales for free. */
    SLOT_UNIT = 4,
    SLOT_STEP = TILE_ROWS / SLOT_UNIT,
    MAX_SLOTS = 65536 / SLOT_STEP,
    /* Two slots hold zeros, and so keep a walk where it is. */
    LEAF_SLOT = 0,
    DETOUR_SLOT = 1,
    N_STOP_SLOTS = 2,
    MAX_RANK = 0x7fff,
    MISSING_RANK = 0x8000, /* above every rank, or zero once masked by MAX_RANK */
    NO_LEVEL = 0xffff,
    MAX_JUMP = 0xfffe,
};

typedef enum {
    RANKS,      /* how many of the slot's thresholds lie below the value */
    LEVEL_BITS, /* a bit for each of the first levels */
    LEVEL_CODES,
} SlotKind;

/* How to fill a slot. The search for a rank starts from a table of equally wide buckets. */
typedef struct {
    int32_t kind, column;
    int32_t n_thresholds, window; /* a power of two above the most thresholds in a bucket */
    const double *thresholds;     /* ascending, and followed by `window` infinities */
    const uint16_t *rank_of_bucket;
    double lowest, scale, last_bucket;
} Slot;

static inline int32_t bucket_of(const Slot *slot, double value) {
    double place = (value - slot->lowest) * slot->scale;
    place = place > 0 ? place : 0; /* NaN too */
    return (int32_t)(place < slot->last_bucket ? place : slot->last_bucket);
}

typedef struct {
    uint16_t mask, slot, bar;
} Question;

/* From the low end, 16 bits each: slot, mask, the complement of the bar, and a jump. Siblings are neighbours:
 * "no" leads `jump` nodes ahead and "yes" one further, because an answer above the bar carries into the jump. */
typedef uint64_t PackedNode;
enum { NUMBER_OFFSET = 2 }; /* in bytes, of the number in a leaf or detour */

static inline PackedNode packed_split(Question question, uint64_t jump) {
    return question.slot | (uint64_t)question.mask << 16 | (uint64_t)(uint16_t)~question.bar << 32 | jump << 48;
}

/* A leaf or detour. Its slot holds zeros, which frees the mask and bar for the number of its entry or detour. */
static inline PackedNode packed_stop(uint64_t slot, uint64_t number) {
    return slot * SLOT_STEP | number << 16;
}

static inline uint32_t slot_of(PackedNode node) { return (uint16_t)node; }
static inline uint32_t jump_of(PackedNode node) { return (uint32_t)(node >> 48); }
static inline Question question_of(PackedNode node) {
    return (Question){(uint16_t)(node >> 16), (uint16_t)slot_of(node), (uint16_t)~(node >> 32)};
}
static inline uint32_t number_of(PackedNode node) { return (uint32_t)(node >> 8 * NUMBER_OFFSET); }

/* A split that eight bytes cannot hold: its children are too far away, or its levels too many. */
typedef struct {
    LevelSet levels; /* of size 0 if the question says it all */
    uint32_t children;
    Question question;
} Detour;

typedef struct {
    const PackedNode *nodes;
    const Detour *detours;
    const uint32_t *level_pool;
} Packed;

typedef struct {
    /* Takes up to MAX_WALKS rows down from a root while they keep together, and writes the node that each has reached.
     * `column_stride` is zero unless the sources are one matrix, and then only the first of them is read. */
    void (*sift_plain)(const PlainNode *, const uint32_t *level_pool, const Source *, ptrdiff_t column_stride,
                       size_t first_row, size_t n_rows, uint32_t root, uint32_t *reached);
    /* Takes walks to their leaves. `Walks.row` counts from `first_row`. */
    void (*descend_plain)(const PlainNode *, const uint32_t *level_pool, const Source *, ptrdiff_t column_stride,
                          size_t first_row, Walks *);
    /* Fills a run of slots for a run of rows. `tiles` is the place of the first of each. */
    void (*encode)(const Slot *, size_t n_slots, const Source *, size_t first_row, size_t n_rows, uint16_t *tiles,
                   size_t tile_size);
    /* Takes walks to their leaves. `Walks.row` is a row's offset in `tiles`. */
    void (*descend_packed)(const Packed *, const uint16_t *tiles, int meets_detours, Walks *);
    /* Replaces each place by the first four bytes of that item of a table. */
    void (*look_up)(const void *table, size_t item_size, uint32_t *places, size_t n_rows);
    /* Adds to each row of `totals` the row of `values` that its entry names. */
    void (*add_entries)(const double *values, size_t width, const uint32_t *entries, size_t n_rows, double *totals);
} WalkKernels;

#endif
