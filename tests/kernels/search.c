/* The kernels of split search, on a random node. */
#include <stdlib.h>

#include "driver.h"
#include "vector/common.h"

enum { MAX_ROWS = 600, ROOM = MAX_ROWS + 3 * PADDING, N_COLUMNS = 20, MAX_CHANNELS = 4, MOST_BUCKETS = 64 };

static int32_t n_rows, n_trials, rows[ROOM], keys[N_COLUMNS][ROOM], weights[ROOM], amounts[MAX_CHANNELS][ROOM];
static float bounds[N_COLUMNS][ROOM];
static Trial trials[N_COLUMNS];

static void gather(const SearchKernels *kernels) {
    static uint8_t ranks[N_COLUMNS][4 * ROOM];
    static const int32_t spans[] = {1, 2, 5, 40, 250, 60000};
    uint32_t places[ROOM];
    RankSource sources[N_COLUMNS];
    int32_t columns[N_COLUMNS], constant[N_COLUMNS + 1];
    for (int32_t i = 0; i < n_rows; i++) rows[i] = draw(MAX_ROWS);
    for (int32_t c = 0; c < N_COLUMNS; c++) {
        int32_t width = 1 << draw(3), span = spans[draw(width == 1 ? 5 : 6)], n_common = 3 * draw(2);
        for (int32_t i = 0; i < MAX_ROWS; i++)
            memcpy(ranks[c] + i * width, &(int32_t){draw(4) < n_common ? span / 2 * (c % 2) : draw(span)}, 4);
        sources[c] = (RankSource){ranks[c], width, width}, columns[c] = c;
    }
    kernels->place_rows(rows, n_rows, 1, places);
    RECORD("place_rows", places, n_rows);
    Trial one = {.keys = keys[0]};
    kernels->gather_keys(&one, n_rows, sources, places);
    RECORD("gather_keys", one.keys, n_rows);
    RECORD("gather_keys", ((int32_t[]){one.low, one.high}), 2);
    n_trials = kernels->gather_columns(sources, columns, N_COLUMNS, places, n_rows, keys[0], ROOM, trials, constant);
    RECORD("gather_columns", constant, N_COLUMNS - n_trials);
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        RECORD("gather_columns", trial->keys, n_rows);
        RECORD("gather_columns", ((int32_t[]){trial->low, trial->high, trial->column}), 3);
        int32_t span = trial->high - trial->low;
        for (trial->shift = 0; (span - 1) >> trial->shift >= MOST_BUCKETS - 1;) trial->shift++;
        trial->n_buckets = ((span - 1) >> trial->shift) + 2;
        trial->cut = trial->low + draw(span), trial->bounds = bounds[trial - trials];
    }
}

static void pass_over_rows(const SearchKernels *kernels, const Trial *trial) {
    int32_t out[ROOM], counts[ROOM], spare[2 * ROOM], weight, start = draw(n_rows);
    int64_t wide[ROOM];
    for (int32_t i = 0; i < ROOM; i++) wide[i] = (int64_t)draw_bits() * 1000, counts[i] = draw(9), rows[i] = i;
    RECORD_ONE("replace_zeros", kernels->replace_zeros(trial->keys, n_rows, 77, out));
    RECORD("replace_zeros", out, n_rows);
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
    screen.packs = screen.n_scored == 1 && !screen.logarithmic && n_rows <= ALL_PAIRS_LIMIT && draw(4);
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

/* Two bytes per rank. Checks the top estimate against `screen_pairs`, one column and side at a time. */
static void run_skim(const SearchKernels *kernels, const Screen *screen) {
    enum { MOST_CUTS = 2 * (N_COLUMNS + PADDING) * SKIM_LIMIT + PADDING };
    static uint16_t ranks[SKIM_LIMIT + 1][N_COLUMNS];
    static int32_t per_cut[4][MOST_CUTS], positions[MOST_CUTS], columns[N_COLUMNS + PADDING],
        constant[N_COLUMNS + PADDING];
    static float estimates[MOST_CUTS];
    static SkimmedCut cuts[MOST_CUTS];
    Field fields[N_COLUMNS];
    uint32_t places[SKIM_LIMIT];
    int32_t n_columns = 1 + draw(N_COLUMNS);
    float expected = -INFINITY;
    for (int32_t c = 0; c < n_columns; c++) {
        int32_t span = 1 + draw(9), has_missing = draw(2);
        fields[c] = (Field){4 * c + has_missing, UINT16_MAX}, columns[c] = n_columns - 1 - c;
        for (int32_t i = 0; i < n_rows; i++) ranks[i][c] = draw(span), places[i] = i * sizeof ranks[0];
        for (int32_t shift = 0; shift <= has_missing; shift++) {
            Trial trial = {.keys = keys[0], .bounds = bounds[0], .high = UINT16_MAX};
            for (int32_t i = 0; i < ROOM; i++) keys[0][i] = (uint16_t)(ranks[i < n_rows ? i : 0][c] - shift);
            kernels->screen_pairs(screen, &trial, 1);
            expected = MAX(expected, trial.top_estimate);
        }
    }
    Skim skim = {(uint8_t *)ranks,       fields,    places,     columns,    n_columns,  .constant = constant,
                 .positions = positions, estimates, per_cut[0], per_cut[1], per_cut[2], per_cut[3]};
    float top = kernels->skim_columns(screen, &skim);
    if (top != expected) abort();
    RECORD("skim_columns", &top, 1);
    RECORD("skim_columns", constant, skim.n_constant);
    RECORD("open_skimmed", cuts, kernels->open_skimmed(&skim, n_rows, MAX(top / 2, 0), cuts));
}

void run_search(const SearchKernels *kernels) {
    Channel channels[MAX_CHANNELS];
    n_rows = MAX_CHANNELS + draw(draw(2) ? ALL_PAIRS_LIMIT - MAX_CHANNELS + 1 : MAX_ROWS - MAX_CHANNELS);
    gather(kernels);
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
            uint64_t left = kernels->open_rows(trial, n_rows, trial->top_bound / 2, ends, ends + 1);
            RECORD("screen_pairs", trial->bounds, MIN(n_rows, trial->high - trial->low));
            RECORD("open_rows", ends, 2);
            RECORD("open_rows", &left, 1);
        }
    }
    kernels->screen_buckets(&screen, trials, n_trials, 1);
    record_tops("screen_buckets");
    for (int32_t t = 0; t < n_trials; t++) RECORD("screen_buckets", trials[t].bounds, trials[t].n_buckets);
    run_sparse(kernels, &screen);
    if (n_rows <= SKIM_LIMIT) run_skim(kernels, &screen);
    free(screen.scratch);
}
