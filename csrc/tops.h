/* Prediction for many rows: the splits that many of them reach, a tree's top, are asked of all, at a bit per row.
 *
 * Rows are indexed as a database would: a bitmap says which have at least some value in a digit of their rank, so
 * four bitmaps answer any question. With the top's exits in order, each split stands between two neighbours, and
 * the rows that leave beyond it follow from those of two ancestors. Numbered in Gray code, neighbours differ in
 * one bit, so each split flips one bit of those rows' exits. */
#ifndef DTREE_TOPS_H
#define DTREE_TOPS_H

#include "walk.h"

enum {
    CELL_BITS = 16,
    /* A bitmap fills a cache line. */
    BITMAP_ROWS = 8 * CACHE_LINE,
    BITMAP_CELLS = BITMAP_ROWS / CELL_BITS,
    EXIT_BITS = 10,
    MAX_TOP_SPLITS = (1 << EXIT_BITS) - 1,
    /* A bitmap is named by its offset in cells. The first are bounds: the rows that take exit 0 or a later one of the
     * top at hand, exit 1 or a later one, and so on. */
    ALL_ROWS = 0,
    NO_ROWS = (MAX_TOP_SPLITS + 1) * BITMAP_CELLS,
    N_BOUNDS = MAX_TOP_SPLITS + 2,
};

/* Turns a slot into a run of bitmaps: its lowest `n_bits - 1` bits, and then its highest. */
typedef struct {
    uint32_t slot, first_bitmap;
    uint16_t n_bits, last_level;
    const uint16_t *answers; /* if not NULL, looked up by level in place of the slot: a bit for each of some sets */
} Slicing;

/* The rows in both `a` and `b`, or in `c`. */
typedef struct {
    uint32_t target, a, b, c;
} Recipe;

/* "Yes" is for the rows in both `a` and `b`, or in `c` or `d`. Its subtree's exits lie between two bounds. */
typedef struct {
    uint32_t a, b, c, d;
    uint16_t lower_bound, upper_bound, own_bound;
} TopSplit;

typedef struct {
    uint32_t n_splits; /* breadth first, so that neighbours seldom wait for each other */
    const TopSplit *splits;
    const uint32_t *exits; /* by Gray code: the nodes where walks go on, or have FINISHED */
} Top;

/* The tops of some trees, and how to make the bitmaps that they share. */
typedef struct {
    size_t n_slicings, n_recipes, n_tops;
    const Slicing *slicings;
    const Recipe *recipes;
    const Top *tops;
} TopGroup;

typedef struct {
    /* Writes the exits of BITMAP_ROWS rows from each top, `stride` apart. `bitmaps` starts on a cache line. */
    void (*find_exits)(const TopGroup *, const uint16_t *tiles, size_t tile_size, uint16_t *bitmaps, uint16_t *exits,
                       size_t stride);
    /* Looks up what `find_exits` wrote. */
    void (*start_at_exits)(const uint32_t *exits, const uint16_t *codes, size_t n_rows, uint32_t *nodes);
} TopKernels;

#endif
