/* Shapley values of one tree, by Gauss-Legendre quadrature.
 *
 * Let each column be known with probability t. A column then weighs a leaf by z (1 - t) + o t, where z is the
 * share of training weight that follows the path's splits on that column, and o is 1 if the row does, or else 0.
 * The column's Shapley value is the integral over t of the expected prediction times (o - z) / (z (1 - t) + o t).
 * That is a polynomial of a lower degree than the path has columns, so half as many points integrate it exactly.
 * Every factor lies in [0, 1] and nothing is divided out of a sum, so depth costs no precision. */
#ifndef DTREE_SHAPLEY_H
#define DTREE_SHAPLEY_H

#include "walk.h"

enum {
    /* Rows that share one pass over a tree: enough to hide its divisions, few enough for the first-level cache. */
    SHAPLEY_ROWS = 64,
    /* Arrays of rows are padded to a multiple of this, which is two of the widest vectors. */
    SHAPLEY_PADDING = 16,
};

/* The way into a node from its parent. */
typedef struct {
    double share;  /* of the parent's weight */
    double reach;  /* the share of the root's weight */
    double before; /* the product of the shares of earlier splits on the parent's column */
    double value;  /* at a leaf, its prediction of one output; elsewhere, zero if all leaves below predict zero */
    int32_t parent, depth;
    int32_t earlier; /* the depth just below the latest earlier split on that column, or 0 */
    int32_t stop;    /* the node after the subtree */
} Edge;

typedef struct {
    const PlainNode *nodes;
    const uint32_t *level_pool;
    const Edge *edges;
    size_t n_points;
    const double *points, *weights;
    size_t pitch;    /* the padded length of every array of rows */
    double *scratch; /* `shapley_scratch_size` numbers */
} Game;

static inline size_t shapley_scratch_size(size_t depth, size_t n_points, size_t pitch) {
    return (depth + 1) * (2 * n_points + 2) * pitch + 4 * n_points;
}

typedef struct {
    /* Adds one tree's Shapley values to `credit`. Both it and `values` are columns by `pitch` rows. */
    void (*add_shapley)(const Game *, const double *values, size_t n_rows, double *credit);
} ShapleyKernels;

#endif
