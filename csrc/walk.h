/* Prediction: the layouts that rows walk through, and the kernels that move them. A walk is one row in one tree. */
#ifndef DTREE_WALK_H
#define DTREE_WALK_H

#include <stddef.h>
#include <stdint.h>

enum {
    /* Walks made side by side: enough to hide the wait for memory, few enough for the first-level cache. */
    MAX_WALKS = 1024,
    /* Walks that share the registers. The lists are padded to a multiple of it. */
    WALK_GROUP = 4,
    /* Node 0 of each layout: a leaf that predicts nothing. */
    NOWHERE = 0,
};

/* Walks in progress. Each has a cell, `tree * rows + row` within the chunk, where it leaves its latest node. */
typedef struct {
    uint32_t n_open;
    uint32_t node[MAX_WALKS + WALK_GROUP], cell[MAX_WALKS + WALK_GROUP]; /* of each open walk */
    uint32_t row[MAX_WALKS + 1], reached[MAX_WALKS + 1];                 /* by cell; the last is for padding */
} Walks;

/* One column of the user's table. */
typedef struct {
    const char *data;
    ptrdiff_t stride;
    int is_double;
} Source;

/* Levels in a shared pool of words: `size` words of bits, or where those would be mostly zero, a list. */
typedef struct {
    uint32_t start;
    int32_t size; /* negative for an ascending list */
} LevelSet;

static inline int level_set_has(LevelSet set, const uint32_t *pool, uint32_t level) {
    const uint32_t *words = pool + set.start;
    if (set.size > 0) {
        uint32_t is_inside = level / 32 < (uint32_t)set.size;
        return words[level / 32 * is_inside] >> level % 32 & is_inside;
    }
    for (int32_t size = -set.size; size > 1; size -= size / 2) words += (words[size / 2] <= level) * (size / 2);
    return *words == level;
}

/* The plain layout: nodes in preorder, asked about the user's own values. */

enum { MISSING_LEFT = 1, ON_LEVELS = 2, FLAG_BITS = 2 };

typedef struct {
    union {
        double threshold;
        LevelSet levels;
        uint32_t entry; /* of a leaf's prediction */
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
    MAX_RANK = 0x7fff,
    MISSING_RANK = 0x8000, /* above every rank, or zero once masked by MAX_RANK */
    LEVELS_IN_MASK = 16,
    NO_LEVEL = 0xffff,
    MAX_TOP_SPLITS = 63,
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

/* Siblings are neighbours: "no" leads `jump` nodes ahead, "yes" one further. Leaves and detours have no jump,
 * and use `mask` and `bar` for the number of their entry or detour. */
typedef struct {
    uint16_t mask, bar, slot, jump;
} PackedNode;

static inline uint32_t number_in(const PackedNode *node) { return node->mask | (uint32_t)node->bar << 16; }

/* A split that eight bytes cannot hold: its children are too far away, or its levels too many. */
typedef struct {
    LevelSet levels; /* of size 0 if `mask` and `bar` ask the question */
    uint32_t children;
    uint16_t mask, bar, slot;
} Detour;

/* A split near the root. `no` and `yes` name an exit, or from MAX_TOP_SPLITS + 1 on, a split of the same top. */
typedef struct {
    uint16_t mask, bar, slot;
    uint8_t no, yes;
} TopSplit;

/* The splits that so many rows reach that it pays to ask them of all. Parents come before their children. */
typedef struct {
    uint32_t n_splits;
    const TopSplit *splits;
    const uint32_t *exits; /* the nodes where walks go on */
} Top;

typedef struct {
    const PackedNode *nodes;
    const Detour *detours;
    const uint32_t *level_pool;
    const Slot *slots;
    size_t n_slots;
} Packed;

typedef struct {
    /* Takes the open walks to their leaves. `Walks.row` counts from `first_row`. */
    void (*descend_plain)(const PlainNode *, const uint32_t *level_pool, const Source *, size_t first_row, Walks *);
    /* Fills one slot for a run of rows. `cells` is its place in the first tile. */
    void (*encode)(const Slot *, const Source *, size_t first_row, size_t n_rows, uint16_t *cells, size_t tile_size);
    /* Sends rows through a top, and opens a walk for each that does not leave it at a leaf. */
    void (*pass_top)(const Packed *, const Top *, const uint16_t *tiles, uint32_t n_rows, uint32_t first_cell, Walks *);
    /* Takes the open walks to their leaves. `Walks.row` is a row's offset in `tiles`. */
    void (*descend_packed)(const Packed *, const uint16_t *tiles, int meets_detours, Walks *);
} WalkKernels;

#endif
