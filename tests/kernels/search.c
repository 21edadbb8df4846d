/* The kernels of split search, on a random node. */
#include <stdlib.h>

#include "ranks.h"

enum { MAX_ROWS = 600, ROOM = MAX_ROWS + 3 * PADDING, N_COLUMNS = 20, MAX_CHANNELS = 4 };
enum { MOST_BUCKETS = MAX_BUCKETS + 2 };

static int32_t n_rows, n_trials, rows[ROOM], keys[N_COLUMNS + 1][ROOM], weights[ROOM], amounts[MAX_CHANNELS][ROOM];
static float bounds[N_COLUMNS + 1][ROOM];
static Trial trials[N_COLUMNS + 1];

static void check_keys(const char *name, const Trial *trial, const int32_t *ranks) {
    int32_t low = INT32_MAX, high = 0;
    for (int32_t i = 0; i < n_rows; i++) {
        expect(name, trial->keys[i] == ranks[rows[i]]);
        low = MIN(low, trial->keys[i]), high = MAX(high, trial->keys[i]);
    }
    expect(name, trial->low == low && trial->high == high);
}

static void gather(const SearchKernels *kernels) {
    static RankTable table;
    int32_t columns[N_COLUMNS], constant[N_COLUMNS + 1];
    draw_ranks(&table, N_COLUMNS, MAX_ROWS);
    for (int32_t i = 0; i < n_rows; i++) rows[i] = draw(MAX_ROWS);
    for (int32_t c = 0; c < N_COLUMNS; c++) columns[c] = c;
    kernels->find_rows(&table.finder, rows, n_rows, table.way);
    Trial one = {.keys = keys[0]};
    kernels->gather_keys(&one, n_rows, table.sources, table.places);
    check_keys("gather_keys", &one, table.ranks[0]);
    n_trials = kernels->gather_columns(table.sources, columns, N_COLUMNS, table.places, n_rows, keys[0], ROOM, trials,
                                       constant);
    RECORD("gather_columns", constant, N_COLUMNS - n_trials);
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        check_keys("gather_columns", trial, table.ranks[trial->column]);
        trial->cut = trial->low + draw(trial->high - trial->low), trial->bounds = bounds[trial - trials];
        trial->shares_buckets = 0;
    }
}

/* Takes the lowest key of the last trial for missing. */
static void place_missing(const SearchKernels *kernels) {
    Trial *last = trials + n_trials - 1, *first = last + 1;
    int32_t ranks[ROOM], high = last->high -= last->low, low = high;
    for (int32_t i = 0; i < ROOM; i++) ranks[i] = last->keys[i < n_rows ? i : 0] - last->low;
    for (int32_t i = 0; i < n_rows; i++) low = ranks[i] ? MIN(low, ranks[i]) : low;
    memcpy(last->keys, ranks, sizeof ranks);
    int has_two = kernels->place_missing(last, n_rows, keys[N_COLUMNS]);
    expect("place_missing", has_two == (low < high) && last->low == low && last->high == high + 1);
    for (int32_t i = 0; i < n_rows; i++) {
        expect("place_missing", last->keys[i] == (ranks[i] ? ranks[i] : high + 1));
        if (has_two) expect("place_missing", first->keys[i] == (ranks[i] ? ranks[i] : low - 1));
    }
    last->cut = first->cut = low, last->shares_buckets = has_two, first->shares_buckets = 0;
    first->bounds = bounds[n_trials], n_trials += has_two;
}

static void pass_over_rows(const SearchKernels *kernels, const Trial *trial) {
    int32_t out[ROOM], counts[ROOM], spare[2 * ROOM], weight, start = draw(n_rows);
    int64_t wide[ROOM];
    for (int32_t i = 0; i < ROOM; i++) wide[i] = (int64_t)draw_bits() * 1000, counts[i] = draw(9), rows[i] = i;
    RECORD_ONE("weigh_left", kernels->weigh_left(trial->keys, counts, start, n_rows, trial->cut, &weight));
    RECORD_ONE("weigh_left", weight);
    RECORD_ONE("sum_left", kernels->sum_left(trial->keys, wide, start, n_rows, trial->cut));
    RECORD("pick_rows", out, kernels->pick_rows(trial->keys, n_rows, trial->low, trial->cut, out));
    Parting parting;
    kernels->partition(trial->keys, n_rows, trial->cut, rows, counts, spare, &parting);
    RECORD("partition", &parting, 1);
    RECORD("partition", rows, ROOM);
    RECORD("partition", counts, ROOM);
}

static Screen draw_screen(Channel *channels) {
    int has_amounts = draw(2), n_channels = 1 + !has_amounts + draw(2) * draw(MAX_CHANNELS - 1);
    Screen screen = {.n_rows = n_rows,
                     .n_channels = n_channels,
                     .n_scored = n_channels,
                     .channels = channels,
                     .weights = weights,
                     .amounts = has_amounts ? amounts[0] : NULL,
                     .pitch = ROOM};
    screen.min_weight = 1 + draw(3), screen.logarithmic = draw(2);
    for (int32_t i = 0; i < n_rows; i++) screen.total_weight += weights[i] = 1 + draw(4);
    for (int32_t c = 0, start = 0; c < n_channels; start = channels[c++].stop) {
        int32_t stop = n_rows * (c + 1) / n_channels, total = 0;
        if (has_amounts)
            for (int32_t i = 0; i < n_rows; i++) total += amounts[c][i] = weights[i] * (draw(2001) - 1000);
        else
            for (int32_t i = start; i < stop; i++) total += weights[i];
        float mean = (float)total / (float)screen.total_weight;
        channels[c] = (Channel){stop, total, mean, has_amounts ? 2000 : 1, has_amounts ? 2000 : mean};
    }
    if (!has_amounts && n_channels == 2 && !screen.logarithmic) screen.n_scored = 1, screen.first_scored = draw(2);
    screen.scratch = calloc(1, screen_scratch_bytes(n_rows, n_channels, has_amounts, MOST_BUCKETS));
    return screen;
}

static void record_tops(const char *name) {
    for (int32_t t = 0; t < n_trials; t++) RECORD(name, ((float[]){trials[t].top_bound, trials[t].top_estimate}), 2);
}

static void run_sparse(const SearchKernels *kernels, const Screen *screen) {
    int32_t ascending[ROOM], places[ROOM] = {0}, found_keys[ROOM] = {0}, sums[MAX_CHANNELS * PADDING];
    uint32_t marks[ROOM];
    for (int32_t i = 0; i < ROOM; i++) rows[i] = i, ascending[i] = i / 3, marks[i] = i + (draw(3) ? ROOM : 0);
    NonZeros found = {places, found_keys};
    kernels->find_non_zeros(&(NonZeros){rows, ascending, n_rows}, marks, ROOM, &found);
    RECORD("find_non_zeros", places, found.count);
    RECORD("find_non_zeros", found_keys, found.count);
    for (int32_t i = found.count; i < ROOM; i++) places[i] = 0, found_keys[i] = ROOM;
    RECORD_ONE("screen_run", kernels->screen_run(screen, &found, 1 + draw(3), sums));
}

/* No bucket's bound may lie below the estimate of a cut in it, which `screen_cuts` makes by plain sums. */
static void run_buckets(const SearchKernels *kernels, const Screen *screen) {
    static float bucket_bounds[(N_COLUMNS + 1) * (MOST_BUCKETS + 3 * PADDING)];
    int has_planes = 0;
    kernels->screen_buckets(screen, trials, n_trials, bucket_bounds, &has_planes);
    record_tops("screen_buckets");
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        RECORD("screen_buckets", trial->bounds, trial->n_buckets);
        Trial one = {.keys = trial->keys, .cut = trial->keys[draw(n_rows)]};
        if (one.cut == trial->high) continue;
        kernels->screen_cuts(screen, &one, 1);
        int32_t bucket = (one.cut - (trial->low - trial->shares_buckets) + (1 << trial->shift) - 1) >> trial->shift;
        if (!trial->shift) expect("screen_buckets", trial->bounds[bucket] == one.top_estimate);
        else if (!screen->logarithmic) expect("screen_buckets", trial->bounds[bucket] >= one.top_estimate * 0.999f);
        int32_t open = 0;
        while (trial->bounds[open] < trial->top_bound) open++;
        expect("next_open_bucket", kernels->next_open_bucket(trial, 0, trial->top_bound) == open);
    }
}

void run_search(const SearchKernels *kernels) {
    Channel channels[MAX_CHANNELS];
    n_rows = MAX_CHANNELS + draw(draw(2) ? ALL_PAIRS_LIMIT - MAX_CHANNELS + 1 : MAX_ROWS - MAX_CHANNELS);
    gather(kernels);
    place_missing(kernels);
    pass_over_rows(kernels, trials);
    Screen screen = draw_screen(channels);
    Share shares[MAX_CHANNELS];
    kernels->weigh_classes_left(trials->keys, weights, channels, screen.n_channels, trials->cut, shares);
    RECORD("weigh_classes_left", shares, screen.n_channels);
    kernels->screen_cuts(&screen, trials, n_trials);
    record_tops("screen_cuts");
    if (n_rows <= ALL_PAIRS_LIMIT) {
        kernels->screen_pairs(&screen, trials, n_trials);
        record_tops("screen_pairs");
        for (Trial *trial = trials; trial < trials + n_trials; trial++) {
            int32_t ends[2];
            uint64_t left = kernels->open_rows(trial, n_rows, MAX(trial->top_bound / 2, 0), ends, ends + 1);
            RECORD("screen_pairs", trial->bounds, MIN(n_rows, trial->high - trial->low));
            RECORD("open_rows", ends, 2);
            RECORD("open_rows", &left, 1);
        }
    }
    run_buckets(kernels, &screen);
    run_sparse(kernels, &screen);
    free(screen.scratch);
}
