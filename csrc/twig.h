/* A twig is a small, light node under Gini or squared error. Most nodes of a deep tree are twigs. */
#ifndef DTREE_TWIG_H
#define DTREE_TWIG_H

#include "search.h"

enum {
    /* One word holds a sum of amounts above a sum of weights, which has this many bits. */
    TWIG_WEIGHT_BITS = 8,
    TWIG_WEIGHT_LIMIT = (1 << TWIG_WEIGHT_BITS) - 1,
};

/* What `open_twig` finds. */
enum { NOT_A_TWIG, PURE_TWIG, MIXED_TWIG };

/* What a search returns, if not the place of the winner in `trials`. */
enum { NO_TWIG_CUT = -1, TWIG_IN_DOUBT = -2 };

typedef struct {
    /* The tree. */
    const double *targets; /* NULL for classes */
    double target_scale;
    int32_t min_rows, n_tried, has_random_cuts;
    /* In a dense table without levels, the kernels read the columns themselves. Otherwise `finder` is NULL. */
    const RankSource *sources;
    const RowFinder *finder;
    int32_t way;
    int32_t n_words_compared; /* all words of a packed row, or none */
    int32_t *varying;         /* per word: the bits that differ among the node's rows. All set unless compared */

    /* Scratch space. Each trial has `pitch` keys and bounds. */
    Trial *trials;
    int32_t *keys;
    float *bounds;

    /* The open node. */
    size_t pitch;
    int32_t n_rows, weight, n_groups;
    const int32_t *counts;
    const Group *groups;
    int32_t packed[ALL_PAIRS_LIMIT]; /* per row, unless there are over two classes: its amount and its weight */
    double estimate_per_gain;
    float root_error; /* rounding moves the roots of two estimates at most this far apart */
    float unbeatable; /* a cut with this estimate is the best that any column could have */

    /* The last search. A cut is open if its estimate, less its trial's handicap, reaches `bar`. */
    int32_t n_trials;
    float bar;
    int32_t is_unbeaten; /* `search_trials` found a cut that makes more trials needless */
} Twig;

/* False only where the open twig is known to have one rank in the column. */
static inline int may_vary(const Twig *twig, int32_t column) {
    const RankSource *source = twig->sources + column;
    return ((uint32_t)twig->varying[source->word] >> source->shift & source->mask) != 0;
}

typedef struct {
    int (*open_twig)(Twig *twig, const int32_t *rows, const int32_t *counts, int32_t n_rows, const Group *groups,
                     int32_t n_groups);
    /* Both set the winner's cut. The first makes a trial of each column that may vary; the second is given them. */
    int32_t (*search_columns)(Twig *twig, const int32_t *columns, int32_t n_columns);
    int32_t (*search_trials)(Twig *twig, int32_t n_trials);
    /* Does what `partition` and `weigh_classes_left` do. Returns the weight on the left. */
    int32_t (*part_twig)(const Twig *twig, const int32_t *keys, int32_t cut, int32_t *rows, int32_t *counts,
                         Share *shares, Parting *parting);
} TwigKernels;

#endif
