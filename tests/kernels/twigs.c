/* The kernels of twigs, on random nodes, against trying every cut in float64. */
#include "ranks.h"

enum { N_NODES = 12, TABLE_ROWS = 80, ROOM = ALL_PAIRS_LIMIT + PADDING, MOST_TRIALS = 2 * MOST_RANKED_COLUMNS };

/* Gains closer than this share of the node's loss are tied. */
#define TIE_SHARE 0x1p-43

static RankTable table;
static Twig twig;
static Trial trials[MOST_TRIALS], naive_trials[MOST_TRIALS];
static int32_t n_rows, n_groups, n_trials, weight, rows[ROOM], counts[ROOM], labels[ROOM];
static int32_t keys[MOST_TRIALS][ALL_PAIRS_LIMIT], naive_keys[MOST_TRIALS][ALL_PAIRS_LIMIT];
static Group groups[ALL_PAIRS_LIMIT];
static double targets[TABLE_ROWS], loss;

typedef struct {
    const Trial *trial;
    int32_t cut;
} Choice;

/* A class is an output whose targets are 0 and 1. */
static double target_of(int32_t i, int32_t output) { return n_groups ? labels[i] == output : targets[rows[i]]; }

/* Of the rows whose key is above `first` and at most `last`. */
static double loss_between(const int32_t *keys, int32_t first, int32_t last) {
    double squares = 0;
    for (int32_t output = 0; output < MAX(n_groups, 1); output++) {
        double total = 0, own_weight = 0;
        for (int32_t i = 0; i < n_rows; i++)
            if (first < keys[i] && keys[i] <= last) total += counts[i] * target_of(i, output), own_weight += counts[i];
        for (int32_t i = 0; i < n_rows; i++) {
            double residual = target_of(i, output) - total / own_weight;
            if (first < keys[i] && keys[i] <= last) squares += counts[i] * residual * residual;
        }
    }
    return squares;
}

static void draw_node(void) {
    static const int32_t most_rows[] = {4, 8, 8, 20, ALL_PAIRS_LIMIT}, most_counts[] = {1, 3, 9, 70};
    n_rows = 2 + draw(most_rows[draw(5)] - 1), weight = 0;
    n_groups = draw(2) ? 0 : 2 + draw(2) * draw(MIN(n_rows - 1, 4));
    int32_t most_count = most_counts[draw(n_rows > 8 ? 3 : 4)], start = draw(TABLE_ROWS);
    double noise = draw(2) ? 0 : draw(2) ? 1 : 0x1p-22;
    for (int32_t i = 0; i < ROOM; i++) rows[i] = (start + 7 * i) % TABLE_ROWS, counts[i] = 1 + draw(most_count);
    for (int32_t row = 0; row < TABLE_ROWS; row++) targets[row] = draw(3), targets[row] += noise * draw_real();
    memset(groups, 0, sizeof groups);
    for (int32_t i = 0; i < n_rows; i++) {
        labels[i] = i * n_groups / n_rows, weight += counts[i];
        groups[labels[i]].n_rows++, groups[labels[i]].count += counts[i];
    }
    loss = loss_between(rows, -1, INT32_MAX);
}

/* Adds a trial if its keys vary. */
static void add_trial(int32_t column, int32_t missing_side, int32_t key_of_zero) {
    Trial *trial = naive_trials + n_trials;
    *trial = (Trial){naive_keys[n_trials], .low = INT32_MAX, .column = column, .missing_side = missing_side};
    for (int32_t i = 0; i < ALL_PAIRS_LIMIT; i++) {
        int32_t rank = table.ranks[column][rows[i < n_rows ? i : 0]], key = trial->keys[i] = rank ? rank : key_of_zero;
        trial->low = MIN(trial->low, key), trial->high = MAX(trial->high, key);
    }
    if (trial->low == trial->high) return;
    trial->cut = trial->low + draw(trial->high - trial->low);
    if (!twig.sources && !draw(4)) trial->handicap = loss * (1 + draw(2)) / 16;
    n_trials++;
}

static void list_trials(void) {
    n_trials = 0;
    for (int32_t column = 0; column < twig.n_tried; column++) {
        int32_t low = INT32_MAX, high = 0, has_gaps = 0;
        for (int32_t i = 0; i < n_rows; i++) {
            int32_t rank = table.ranks[column][rows[i]];
            if (rank) low = MIN(low, rank), high = MAX(high, rank);
            else has_gaps = table.sources[column].has_missing;
        }
        add_trial(column, has_gaps ? MISSING_GO_RIGHT : NONE_MISSING, has_gaps ? high + 1 : 0);
        if (has_gaps && low < high) add_trial(column, MISSING_GO_LEFT, low - 1);
    }
}

/* A tie goes to the first trial, and then to the lowest cut. */
static Choice search_naively(void) {
    Choice best = {NULL, 0};
    double least = INFINITY;
    for (const Trial *trial = naive_trials; trial < naive_trials + n_trials; trial++)
        for (int32_t cut = twig.has_random_cuts ? trial->cut : trial->low, next; cut < trial->high; cut = next) {
            int32_t n_left = 0;
            next = trial->high;
            for (int32_t i = 0; i < n_rows; i++)
                if (trial->keys[i] <= cut) n_left++;
                else if (!twig.has_random_cuts) next = MIN(next, trial->keys[i]);
            double after = loss_between(trial->keys, -1, cut) + loss_between(trial->keys, cut, INT32_MAX);
            if (MIN(n_left, n_rows - n_left) >= twig.min_rows && after + trial->handicap < least - TIE_SHARE * loss)
                best = (Choice){trial, cut}, least = after + trial->handicap;
        }
    return best;
}

static int is_same_trial(const Trial *trial, const Trial *other) {
    return trial->column == other->column && trial->missing_side == other->missing_side;
}

/* In doubt, the best cut must be among those left open. */
static void check_open(Choice best) {
    const Trial *trial = trials;
    while (trial < trials + twig.n_trials && !is_same_trial(trial, best.trial)) trial++;
    expect("a twig's trials", trial < trials + twig.n_trials);
    float estimate = trial->top_bound;
    if (!twig.has_random_cuts) {
        int32_t place = 0, is_by_row = n_rows <= 8 || trial->high - trial->low >= n_rows;
        while (trial->keys[place] != best.cut) place++;
        estimate = trial->bounds[is_by_row ? place : best.cut - trial->low];
    }
    expect("a twig's bar", estimate >= twig.bar + (float)(trial->handicap * twig.estimate_per_gain));
}

static void check_parting(const TwigKernels *kernels, const int32_t *keys, int32_t cut) {
    int32_t parted_rows[ROOM], parted_counts[ROOM], left_weight = 0, n_placed = 0;
    Share shares[ALL_PAIRS_LIMIT], expected_shares[ALL_PAIRS_LIMIT] = {0};
    Parting parting, expected = {-1, INT32_MAX, 0};
    for (int32_t i = 0; i < n_rows; i++) {
        if (keys[i] > cut) {
            expected.above = MIN(expected.above, keys[i]);
            continue;
        }
        expected.below = MAX(expected.below, keys[i]), expected.n_left++, left_weight += counts[i];
        expected_shares[labels[i]].n_rows++, expected_shares[labels[i]].weight += counts[i];
    }
    memcpy(parted_rows, rows, sizeof rows), memcpy(parted_counts, counts, sizeof counts);
    expect("part_twig",
           kernels->part_twig(&twig, keys, cut, parted_rows, parted_counts, shares, &parting) == left_weight);
    expect("part_twig", !memcmp(&parting, &expected, sizeof parting));
    expect("part_twig", !memcmp(shares, expected_shares, n_groups * sizeof *shares));
    /* The left rows, the right rows, and then another node's, untouched. */
    for (int side = 0; side < 3; side++)
        for (int32_t i = 0; i < ROOM; i++)
            if (side == (i < n_rows ? keys[i] > cut : 2)) {
                expect("part_twig", parted_rows[n_placed] == rows[i] && parted_counts[n_placed] == counts[i]);
                n_placed++;
            }
}

static void run_node(const TwigKernels *kernels, int32_t n_columns) {
    static float bounds[MOST_TRIALS][ALL_PAIRS_LIMIT];
    static int32_t varying[MOST_RANKED_COLUMNS + PADDING], columns[MOST_RANKED_COLUMNS];
    draw_node();
    twig = (Twig){
        n_groups ? NULL : targets, 1, .min_rows = 1, .n_tried = 1 + draw(n_columns), .trials = trials, .keys = keys[0],
        .bounds = bounds[0]};
    if (draw(2)) {
        twig.sources = table.sources, twig.finder = &table.finder, twig.way = table.way, twig.varying = varying;
        twig.n_words_compared = table.way != BY_COLUMN && draw(4) ? table.finder.n_words : 0;
        memset(varying, -1, sizeof varying);
    } else {
        twig.has_random_cuts = draw(2), twig.min_rows += draw(3) / 2;
    }
    int found = kernels->open_twig(&twig, rows, counts, n_rows, groups, n_groups);
    expect("open_twig", found == (weight > TWIG_WEIGHT_LIMIT ? NOT_A_TWIG : loss ? MIXED_TWIG : PURE_TWIG));
    if (found != MIXED_TWIG) return;

    list_trials();
    Choice best = search_naively();
    for (int32_t c = 0; c < n_columns; c++) columns[c] = c;
    if (twig.sources) memset(trials, 0, sizeof trials);
    else memcpy(trials, naive_trials, sizeof trials);
    int32_t winner =
        twig.sources ? kernels->search_columns(&twig, columns, twig.n_tried) : kernels->search_trials(&twig, n_trials);
    RECORD_ONE("a twig's winner", winner);
    expect("a twig without a cut", (winner == NO_TWIG_CUT) == !best.trial);
    if (winner == TWIG_IN_DOUBT) check_open(best);
    if (winner >= 0)
        expect("a twig's cut", is_same_trial(trials + winner, best.trial) && trials[winner].cut == best.cut);
    if (best.trial) check_parting(kernels, best.trial->keys, best.cut);
}

void run_twigs(const TwigKernels *kernels) {
    int32_t n_columns = 1 + draw(draw(4) ? 8 : MOST_RANKED_COLUMNS);
    draw_ranks(&table, n_columns, TABLE_ROWS);
    for (int node = 0; node < N_NODES; node++) run_node(kernels, n_columns);
}
