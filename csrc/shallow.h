/* Prediction with small trees: every split is asked of every row, one byte each, so no row ever branches. */
#ifndef DTREE_SHALLOW_H
#define DTREE_SHALLOW_H

#include <stddef.h>
#include <stdint.h>

enum {
    /* Rows side by side. With AVX2 their leaves fill half the registers. */
    SHEET_ROWS = 256,
    RANKS_PER_BYTE = 254,
    /* The eighth bit would be a sign. */
    SETS_PER_BYTE = 7,
    /* Trees whose values are added in one pass over the totals. */
    TREES_PER_PASS = 4,
};

/* How a byte per row follows from one 16-bit slot of walk.h. */
typedef struct {
    uint32_t slot;
    uint16_t first_rank, last_level;
    int8_t if_missing;
    const int8_t *answers; /* per level up to `last_level`, a bit for each of some sets; NULL for ranks */
} Narrowing;

/* Moves the rows in leaf `origin` whose `(byte & mask) > bar` to the next new leaf. */
typedef struct {
    uint32_t byte;
    int8_t mask, bar;
    uint8_t origin;
} Move;

typedef struct {
    const Move *moves;
    size_t n_moves;
    const double *values; /* per leaf */
} ShallowTree;

typedef struct {
    void (*narrow)(const Narrowing *, size_t n_bytes, const uint16_t *slots, int8_t *sheet);
    /* Adds every `stride`-th tree's values to the totals of the sheet's first rows, in order. */
    void (*add_trees)(const ShallowTree *, size_t n_trees, size_t stride, const int8_t *sheet, size_t n_rows, double *totals);
} ShallowKernels;

#endif
