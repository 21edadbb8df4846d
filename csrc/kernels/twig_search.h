/* Searches the open twig by all pairs, and chooses a cut unless the estimates leave a doubt. */

/* Constant columns are sorted out this many at a time, as the search may end early. */
enum { COLUMNS_PER_TURN = 16, COLUMNS_PER_TINY_TURN = 4 };

/* Estimates one or two vectors of cuts, in steps of four rows. Two share their loads. */
INLINE VFloat screen_twig_cuts(const Twig *twig, const Trial *trial, int32_t first, int n_vectors, int32_t most_rows) {
    const int32_t *keys = trial->keys;
    VInt limits[2], both[2];
    VFloat estimates[2], top = float_splat(NO_CUT);
    for (int v = 0; v < n_vectors; v++)
        limits[v] = limits_from(trial, most_rows, first + v * LANES), both[v] = int_splat(0);
    if (twig->n_groups > 2) {
        estimate_classes(twig, limits, n_vectors, keys, estimates);
    } else {
        for (ptrdiff_t i = 0; i < most_rows; i += 4)
            add_below(limits, n_vectors, keys + i, twig->packed + i, 0, 4, both);
        for (int v = 0; v < n_vectors; v++) estimates[v] = estimate_packed(twig, both[v]);
    }
    for (int v = 0; v < n_vectors; v++) {
        float_store(trial->bounds + first + v * LANES, estimates[v]);
        top = v ? float_max(top, estimates[v]) : estimates[v];
    }
    return top;
}

INLINE float screen_every_cut(const Twig *twig, const Trial *trial, int32_t most_rows) {
    if (most_rows <= LANES && most_rows <= TINY_ROWS)
        return float_highest(screen_twig_cuts(twig, trial, 0, 1, most_rows));
    VFloat top = float_splat(NO_CUT);
    int32_t i = 0, n_cuts = count_cuts(trial, most_rows);
    for (; i + LANES < n_cuts; i += 2 * LANES) top = float_max(top, screen_twig_cuts(twig, trial, i, 2, most_rows));
    if (i < n_cuts) top = float_max(top, screen_twig_cuts(twig, trial, i, 1, most_rows));
    return float_highest(top);
}

/* Rules out the cuts that leave too few rows on a side. Returns the highest estimate that remains. */
INLINE float keep_leaves_large(const Twig *twig, const Trial *trial, int32_t most_rows) {
    VFloat top = float_splat(NO_CUT);
    for (int32_t first = 0, n_cuts = count_cuts(trial, most_rows); first < n_cuts; first += LANES) {
        VInt limits = limits_from(trial, most_rows, first), n_left = int_splat(0);
        for (int32_t i = 0; i < twig->n_rows; i++)
            n_left = int_add_where(n_left, is_below(limits, trial->keys[i]), int_splat(1));
        VInt fewest = int_min(n_left, int_sub(int_splat(twig->n_rows), n_left));
        VMask is_allowed = int_greater(fewest, int_splat(twig->min_rows - 1));
        VFloat estimate = float_select(is_allowed, float_load(trial->bounds + first), float_splat(NO_CUT));
        float_store(trial->bounds + first, estimate);
        top = float_max(top, estimate);
    }
    return float_highest(top);
}

INLINE float screen_random_cut(const Twig *twig, const Trial *trial, int32_t most_rows) {
    int32_t both, n_left;
    if (twig->min_rows > 1) {
        n_left = weigh_left(trial->keys, twig->counts, 0, twig->n_rows, trial->cut, &both);
        if (MIN(n_left, twig->n_rows - n_left) < twig->min_rows) return NO_CUT;
    }
    VInt limit = int_splat(trial->cut + 1), sums = int_splat(0);
    VFloat estimate;
    if (twig->n_groups > 2) {
        estimate_classes(twig, &limit, 1, trial->keys, &estimate);
    } else {
        for (int32_t i = 0; i < most_rows; i += LANES)
            sums = int_add_where(sums, int_greater(limit, int_load(trial->keys + i)), int_load(twig->packed + i));
        estimate = estimate_packed(twig, int_splat(int_sum(sums)));
    }
    return float_first(estimate);
}

/* Sets the trial's cut to its first open one. Returns the rows that it parts from the first row, or none if
 * another open cut parts them otherwise. */
INLINE uint64_t open_first_cut(const Twig *twig, Trial *trial, float bar, int32_t most_rows) {
    Extremes open = twig->has_random_cuts ? (Extremes){trial->cut, trial->cut} : open_cuts(trial, most_rows, bar);
    uint64_t right = rows_right_of(trial->keys, most_rows, trial->cut = open.low);
    if (right != rows_right_of(trial->keys, most_rows, open.high)) return 0;
    return (right ^ -(right & 1)) & UINT64_MAX >> (64 - twig->n_rows);
}

/* Sets the cut of the winning trial to its first that reaches `bar`. */
INLINE int32_t take(const Twig *twig, Trial *trials, int32_t winner, float bar, int32_t most_rows) {
    if (!twig->has_random_cuts) trials[winner].cut = open_cuts(trials + winner, most_rows, bar).low;
    return winner;
}

INLINE float handicap_of(const Twig *twig, const Trial *trial) {
    return (float)(trial->handicap * twig->estimate_per_gain);
}

/* `top` is the highest estimate, and `top_merit` the highest less its trial's handicap. */
INLINE int32_t choose(Twig *twig, Trial *trials, int32_t n_trials, float top, float top_merit, int has_handicaps,
                      int32_t most_rows) {
    twig->n_trials = n_trials;
    if (top == NO_CUT) return NO_TWIG_CUT;
    int is_exact = has_exact_estimates(twig);
    int32_t winner = 0;
    if (is_exact && !has_handicaps) {
        for (int32_t t = n_trials - 1; t >= 0; t--) winner = trials[t].top_bound == top ? t : winner;
        return take(twig, trials, winner, top, most_rows);
    }
    float bar = twig->bar =
        top_merit - allowance_for(twig, top, sqrtf(top)) - ESTIMATE_ROUNDING * fabsf(top - top_merit);
    uint64_t parted = 0;
    winner = NO_TWIG_CUT;
    for (int32_t t = 0; t < n_trials; t++) {
        Trial *trial = trials + t;
        float own_bar = has_handicaps ? bar + handicap_of(twig, trial) : bar;
        if (trial->top_bound < own_bar) continue;
        if (winner != NO_TWIG_CUT && trial->handicap != trials[winner].handicap) return TWIG_IN_DOUBT;
        if (is_exact) {
            if (winner == NO_TWIG_CUT || trial->top_bound > trials[winner].top_bound) winner = t;
            continue;
        }
        uint64_t own = open_first_cut(twig, trial, own_bar, most_rows);
        if (winner == NO_TWIG_CUT) winner = t, parted = own;
        if (!own || own != parted) return TWIG_IN_DOUBT;
    }
    return is_exact ? take(twig, trials, winner, trials[winner].top_bound, most_rows) : winner;
}

/* Makes the trials of a column, and returns their number. It takes up to two trials' keys. */
INLINE int read_column(const Twig *twig, int32_t column, Trial *trial, int32_t *keys, int32_t most_rows) {
    const RankSource *source = twig->sources + column;
    Extremes extremes = gather_some(source, twig->finder->places, 0, most_rows, keys);
    trial->column = column, trial->keys = keys, trial->missing_side = NONE_MISSING;
    if (most_rows <= TINY_ROWS && !source->has_missing) { /* then the extremes are not worth working out */
        trial->low = 0, trial->high = INT32_MAX;
        return 1;
    }
    trial->low = extremes.low, trial->high = extremes.high;
    if (!source->has_missing || extremes.low || !extremes.high) return 1;
    return 1 + place_missing(trial, most_rows, keys + twig->pitch);
}

INLINE int32_t search_sized_columns(Twig *twig, const int32_t *columns, int32_t n_columns, int32_t most_rows) {
    Trial *trials = twig->trials, *trial = trials;
    int32_t *keys = twig->keys;
    float *bounds = twig->bounds, top = NO_CUT;
    const size_t pitch = twig->pitch;
    const int32_t turn = most_rows <= 4 ? COLUMNS_PER_TINY_TURN : COLUMNS_PER_TURN;
    for (int32_t start = 0; start < n_columns; start += turn) {
        int32_t varying[COLUMNS_PER_TURN + 1];
        ptrdiff_t n_varying = 0;
        for (ptrdiff_t i = start; i < MIN(start + turn, n_columns); i++) {
            int32_t column = columns[i], varies = may_vary(twig, column);
            varying[n_varying] = column, n_varying += varies;
        }
        for (ptrdiff_t i = 0; i < n_varying; i++) {
            int n_new = read_column(twig, varying[i], trial, keys, most_rows);
            keys += trial->missing_side == NONE_MISSING ? pitch : 2 * pitch;
            do {
                trial->bounds = bounds, bounds += pitch;
                float estimate = trial->top_bound = screen_every_cut(twig, trial, most_rows);
                if (estimate >= twig->unbeatable)
                    return take(twig, trials, (int32_t)(trial - trials), twig->unbeatable, most_rows);
                top = MAX(top, estimate), trial++;
            } while (--n_new);
        }
    }
    return choose(twig, trials, (int32_t)(trial - trials), top, top, 0, most_rows);
}

static int32_t search_columns(Twig *twig, const int32_t *columns, int32_t n_columns) {
    return FOR_SIZE(twig->n_rows, search_sized_columns, twig, columns, n_columns);
}

INLINE int32_t search_sized_trials(Twig *twig, int32_t n_trials, int32_t most_rows) {
    Trial *trials = twig->trials;
    twig->is_unbeaten = 1;
    float top = NO_CUT, top_merit = NO_CUT;
    int has_handicaps = 0;
    for (int32_t t = 0; t < n_trials; t++) {
        Trial *trial = trials + t;
        trial->bounds = twig->bounds + t * twig->pitch;
        float estimate;
        if (twig->has_random_cuts) {
            estimate = screen_random_cut(twig, trial, most_rows);
        } else {
            estimate = screen_every_cut(twig, trial, most_rows);
            if (twig->min_rows > 1) estimate = keep_leaves_large(twig, trial, most_rows);
        }
        trial->top_bound = estimate, top = MAX(top, estimate);
        if (trial->handicap) has_handicaps = 1, estimate -= handicap_of(twig, trial);
        else if (estimate >= twig->unbeatable) return take(twig, trials, t, twig->unbeatable, most_rows);
        top_merit = MAX(top_merit, estimate);
    }
    twig->is_unbeaten = 0;
    return choose(twig, trials, n_trials, top, top_merit, has_handicaps, most_rows);
}

static int32_t search_trials(Twig *twig, int32_t n_trials) {
    return FOR_SIZE(twig->n_rows, search_sized_trials, twig, n_trials);
}
