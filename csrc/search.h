/* The kernels that split search calls, and what they work on.
 *
 * They never choose a split. They move rows, add up integers, and *screen* cuts: estimate gains in float32
 * from rounded totals, so that the criterion need only score the few cuts that may be the best. */
#ifndef DTREE_SEARCH_H
#define DTREE_SEARCH_H

#include <stddef.h>
#include <stdint.h>

enum {
    /* The lanes of the widest instruction set. Kernels read and write up to this many entries past an end. */
    PADDING = 16,
    /* A set of rows must fit one 64-bit word. Up to there, comparing pairs beats counting into buckets. */
    ALL_PAIRS_LIMIT = 64,
    /* The most columns that one call gathers. */
    MAX_BATCH_COLUMNS = 256,
    MAX_BUCKETS = 1024,
    /* A packed row is fetched this many words at a time. */
    WINDOW_WORDS = 4,
};

/* Where a column's ranks are. A row's is `word >> shift & mask`, for the word at base + its place * scale. */
typedef struct {
    const uint8_t *base;
    int32_t scale; /* 1, 2 or 4; or IN_NODE_ORDER, where the node's rows have one word each, side by side */
    int32_t shift, mask;
    int32_t word;        /* its place among the words of a packed row */
    int32_t has_missing; /* if so, rank 0 is missing */
} RankSource;

enum { IN_NODE_ORDER = -1 };

/* The ways to a node's ranks: in the columns, in the packed rows, or in a copy of the node's packed rows. */
enum { BY_COLUMN, BY_ROW, BY_COPY, N_WAYS };

typedef struct {
    const uint32_t *words; /* the packed rows */
    int32_t n_words;       /* of each */
    uint32_t *places;      /* receives each row's place, and is padded with copies of the first */
    int32_t *copies;       /* receives each word of all rows, `pitch` after the word before */
    size_t pitch;
} RowFinder;

/* The rows of one class in a node. Rows start out in class order, and parting them keeps that order. */
typedef struct {
    int32_t label, n_rows, count;
} Group;

/* Where a trial puts the node's missing values. */
enum {
    NONE_MISSING,
    MISSING_GO_RIGHT,
    MISSING_GO_LEFT,
    MISSING_IS_LEVEL, /* it has a place in a tree's one order of the levels, which spares a second trial */
};

/* A column being tried on a node. */
typedef struct {
    int32_t *keys;     /* per row of the node: its rank, or whatever else puts the rows in order */
    float *bounds;     /* per row or per bucket: the highest estimate of a cut at that row, or in that bucket */
    int32_t low, high; /* the extreme keys */
    int32_t shift;     /* `low` has the first bucket to itself, and each later one holds 2^shift keys */
    int32_t n_buckets;
    /* Missing goes right here and left in the next trial, and this one takes that one's buckets. */
    int32_t shares_buckets;
    int32_t cut;        /* the one cut of an extra tree */
    float top_bound;    /* the highest of `bounds`, minus infinity if no cut is possible */
    float top_estimate; /* the highest estimate of one particular cut */
    int32_t column, missing_side;
    double handicap;  /* comes off its gains when columns are compared */
    double threshold; /* of `cut` */
} Trial;

/* One class or one output. Its *excess* on a side is the sum of its amounts less mean * weight. */
typedef struct {
    int32_t stop; /* classes: the end of its rows, which begin where those of the class before it end */
    int32_t total;
    float mean;
    float slope; /* no row's excess is larger, per unit of weight */
    float rate;  /* logarithmic impurities: the node's mean target, in amounts per unit of weight */
} Channel;

/* A node's targets, rounded to integers whose sums fit 32 bits. */
typedef struct {
    int32_t n_rows, total_weight;
    int32_t min_weight; /* at least 1: a side that weighs less is ruled out */
    int32_t logarithmic;
    int32_t n_channels;
    int32_t first_scored, n_scored; /* the channels that make up the estimate: for Gini, one of two classes says all */
    const Channel *channels;
    const int32_t *weights; /* per row, at least 1 */
    const int32_t *amounts; /* per output, `pitch` apart, per row. NULL for classes: a row's amount is its weight */
    size_t pitch;
    void *scratch; /* screen_scratch_bytes() */
} Screen;

/* Entries between the buckets of one channel and the next. */
static inline size_t bucket_pitch(int32_t n_buckets) {
    return (size_t)(n_buckets + 3 * PADDING - 1) / PADDING * PADDING;
}

static inline size_t screen_scratch_bytes(size_t n_rows, size_t n_channels, int has_amounts, int32_t most_buckets) {
    size_t per_row = has_amounts ? n_channels * (sizeof(int32_t) + sizeof(uint64_t)) : sizeof(int32_t);
    size_t per_bucket = (2 * n_channels + 1) * sizeof(int32_t) + 2 * sizeof(uint64_t);
    return (n_rows + 2 * PADDING) * per_row + bucket_pitch(most_buckets) * per_bucket;
}

/* What goes left of a class. */
typedef struct {
    int32_t n_rows, weight;
} Share;

/* The keys on either side of a cut, and what went left. */
typedef struct {
    int32_t below, above;
    int32_t n_left;
} Parting;

/* Some non-zeros of a sparse column. Once found in a node, its rows are places in that node. */
typedef struct {
    int32_t *rows, *keys;
    int32_t count;
} NonZeros;

/* Asks for memory that will soon be read. Only a hint. */
static inline void fetch_ahead(const void *address) {
#if defined(__GNUC__)
    __builtin_prefetch(address);
#else
    (void)address;
#endif
}

typedef struct {
    void (*find_rows)(const RowFinder *finder, const int32_t *rows, int32_t n_rows, int32_t way);
    /* Fills the trial's keys, low and high. */
    void (*gather_keys)(Trial *trial, int32_t n_rows, const RankSource *source, const uint32_t *places);
    /* Gathers each column's keys, `pitch` apart. Makes a trial of each column that varies, lists the others
     * in `constant`, and returns the number of trials. */
    int32_t (*gather_columns)(const RankSource *sources, const int32_t *columns, int32_t n_columns,
                              const uint32_t *places, int32_t n_rows, int32_t *keys, size_t pitch, Trial *trials,
                              int32_t *constant);
    /* Puts the missing values of a trial last, and first in the trial after it. Returns whether that has any cut. */
    int (*place_missing)(Trial *trial, int32_t n_rows, int32_t *spare_keys);

    /* Counts the rows from start to stop whose key is at most `cut`, and adds up their weights. */
    int32_t (*weigh_left)(const int32_t *keys, const int32_t *weights, int32_t start, int32_t stop, int32_t cut,
                          int32_t *weight);
    /* The same for each class's rows. */
    void (*weigh_classes_left)(const int32_t *keys, const int32_t *weights, const Channel *classes, int32_t n_classes,
                               int32_t cut, Share *shares);
    int64_t (*sum_left)(const int32_t *keys, const int64_t *amounts, int32_t start, int32_t stop, int32_t cut);
    /* Lists the rows whose key is above `first` and at most `last`. Returns their number. */
    int32_t (*pick_rows)(const int32_t *keys, int32_t n_rows, int32_t first, int32_t last, int32_t *picked);
    /* Moves the rows whose key is at most `cut` to the front, in order. `spare` holds twice the padded rows. */
    void (*partition)(const int32_t *keys, int32_t n_rows, int32_t cut, int32_t *rows, int32_t *counts, int32_t *spare,
                      Parting *parting);

    /* Extra trees: estimates each trial's one cut. */
    void (*screen_cuts)(const Screen *screen, Trial *trials, int32_t n_trials);
    /* Small nodes: estimates the cut at every row's key, without sorting. */
    void (*screen_pairs)(const Screen *screen, Trial *trials, int32_t n_trials);
    /* Finds the extreme keys of the rows whose estimate reaches `bar`. Returns the rows above the first. */
    uint64_t (*open_rows)(const Trial *trial, int32_t n_rows, float bar, int32_t *first, int32_t *last);
    /* Large nodes: estimates the cut after each bucket, and bounds those inside it. `has_planes` says whether the
     * scratch space has been set up for this node; clear it for each new one. */
    void (*screen_buckets)(const Screen *screen, Trial *trials, int32_t n_trials, float *bounds, int *has_planes);
    /* The first bucket from `start` on whose bound reaches `bar`, or else the number of buckets. */
    int32_t (*next_open_bucket)(const Trial *trial, int32_t start, float bar);

    /* Keeps, in order, the non-zeros whose row has a mark of at least `first_mark`. Returns their number. */
    int32_t (*find_non_zeros)(const NonZeros *column, const uint32_t *mark_of_row, uint32_t first_mark,
                              NonZeros *found);
    /* The highest estimate of a cut that parts the start of a sorted run from the rest of the node, leaving `min_rows`
     * on each side. Another key, and a padding of valid places, follow the run. `sums` has PADDING entries per channel.
     */
    float (*screen_run)(const Screen *screen, const NonZeros *run, int32_t min_rows, int32_t *sums);
} SearchKernels;

#endif
