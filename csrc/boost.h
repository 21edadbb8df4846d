/* Boosting: losses, histograms of rounded gradients, and the cuts between their bins.
 * A row's *pull* is the negative gradient of its loss, so a leaf's Newton step is pull over hessian. */
#ifndef DTREE_BOOST_H
#define DTREE_BOOST_H

#include <stddef.h>
#include <stdint.h>

typedef enum { SQUARED, PINBALL, ABSOLUTE_ERROR, HUBER, POISSON, GAMMA, LOGISTIC, EXPONENTIAL, MULTINOMIAL } LossKind;

/* A run of rows under a loss. `parameter` is the quantile, Huber's threshold, or the number of classes. For
 * MULTINOMIAL, `scores` are the predicted shares of the class `label`. */
typedef struct {
    LossKind kind;
    double parameter, label;
    const double *targets, *scores;
    size_t n_rows;
} LossRows;

typedef struct {
    double pull, largest_pull, squared_pull, hessian, largest_hessian; /* pulls without their signs */
} Magnitudes;

/* A *cell* packs a pull, a hessian and a count of rows, so that one addition serves all three. */
enum {
    COUNT_BITS = 13,
    HESSIAN_BITS = 25,
    PULL_BITS = 64 - HESSIAN_BITS - COUNT_BITS,
    /* Cells are emptied into a histogram before their counts overflow. */
    BLOCK_ROWS = (1 << COUNT_BITS) - 1,
    MAX_BINS = 256,
    /* Not a power of two, or the columns' commonest bins would all compete for one set of the cache. */
    CELLS_PITCH = MAX_BINS + 24,
    /* The cells of this many bytes per row fit the first-level cache. */
    PANEL_WIDTH = 14,
    /* Bins are padded to the widest vector. */
    BIN_GROUP = 16,
    /* Lists of rows are read this far past their end. */
    LOOK_AHEAD = 32,
};

typedef struct {
    double pull_scale, hessian_scale;
    uint32_t dither;   /* seeds random rounding; 0 rounds to the nearest */
    int32_t as_copies; /* weights are whole, and each row rounds as that many copies would */
} Rounding;

/* A block of rows to count. The first panel fetches their cells, and leaves them side by side for the others. */
typedef struct {
    const int32_t *rows; /* NULL for a run from `first_row` */
    int32_t first_row, n_rows, has_cells;
    const uint64_t *cell_of_row;
    uint64_t *cells;
} Counted;

/* A block's place among those of its node. */
typedef struct {
    int32_t is_first, is_last;
} Block;

typedef struct {
    int32_t pull, hessian, n_rows;
} Totals;

/* One column's histogram is three planes, `pitch` apart: running totals of pulls, hessians and rows. */
static inline Totals totals_at(const int32_t *planes, size_t pitch, int32_t bin) {
    Totals totals = {planes[bin], planes[pitch + bin], planes[2 * pitch + bin]};
    return totals;
}

/* What scores the cuts of one node. */
typedef struct {
    Totals node;
    int32_t min_rows, min_hessian;
    float l2, step; /* the step from which the children's are measured */
    int32_t is_bounded;
    float lowest, highest;
} Judge;

/* The cuts of one column. */
typedef struct {
    const int32_t *planes;
    size_t pitch;
    int32_t n_bins;
    Totals skipped;  /* the rows that go right, though the running totals hold them */
    float direction; /* 1 or -1 if the step may only rise or fall, else 0 */
} Cuts;

typedef struct {
    void (*exponentials)(const double *from, size_t size, double *to);
    void (*logarithms)(const double *from, size_t size, double *to);
    /* Turns classes-by-rows scores into shares. */
    void (*softmax)(const double *scores, size_t n_classes, size_t pitch, size_t n_rows, double *shares);
    void (*derive)(const LossRows *, double *pulls, double *hessians);
    void (*row_losses)(const LossRows *, double *losses);
    /* Multiplies by the weights, unless they are NULL, and measures the products. */
    Magnitudes (*weigh)(const double *weights, size_t n_rows, double *pulls, double *hessians);
    /* Makes each row's cell. That of a row without weight is zero. */
    void (*round_rows)(const Rounding *, const double *pulls, const double *hessians, const double *weights,
                       size_t first, size_t stop, uint64_t *cells);

    /* Lists the rows that have weight, and their cells. Returns how many. */
    int32_t (*gather_cells)(const int32_t *rows, int32_t n_rows, const uint64_t *cell_of, int32_t *kept, uint64_t *cells);
    /* Adds each row's cell to `sums`, at each of its `width` bytes. */
    void (*count_panel)(const uint8_t *panel, int width, Counted *, uint64_t *sums);
    /* Moves a column's sums to its histogram, which is whole only after the last block. */
    void (*empty_sums)(uint64_t *sums, int32_t n_bins, Block, int32_t *planes, size_t pitch);
    void (*add_planes)(const int32_t *from, size_t size, int32_t *to);
    void (*subtract_planes)(const int32_t *from, size_t size, int32_t *to);
    /* The best score of a cut after any bin, or 0. Writes every score unless `scores` is NULL. */
    float (*score_cuts)(const Judge *, const Cuts *, float *scores);
    /* Writes each distinct key's place in ascending order. */
    void (*rank_keys)(const int32_t *keys, int32_t size, int32_t *places);
    /* Moves the rows whose `(bin - shift) % 256 <= cut` to the front, or with `goes_left` those that it marks.
     * Both sides keep their order. Returns the size of the front. */
    int32_t (*part_rows)(const uint8_t *bins, int shift, int cut, const uint8_t *goes_left, int32_t *rows,
                         int32_t n_rows, int32_t *spare);
} BoostKernels;

#endif
