/* Searches a twig by all pairs, from its rows alone. The estimates are so close that they mostly leave one cut open,
 * or only cuts that tie, and then the criterion need not look at the node at all.
 *
 * Each row's target becomes a whole *grade*, and its amount is its weight times its grade less the mean grade. A
 * cut's estimate is the square of the amounts on its left, over the product of the two sides' weights. */

enum {
    /* A node's weight times its highest grade. Any sum of amounts then fits its part of a word. */
    GRADE_ROOM = 1 << 24,
    /* Gini gains are fractions. Up to this weight float32 tells any two apart, so equal estimates are ties. */
    EXACT_WEIGHT_LIMIT = 42,
    /* Up to here, it can pay to estimate every way to part the rows. */
    ALL_SUBSETS_LIMIT = 7,
    SUBSETS_PER_COLUMN = 4,
    /* Constant columns are sorted out this many at a time, as the search may end early. */
    COLUMNS_PER_TURN = 16,
};

#define ESTIMATE_ROUNDING 0x1p-20f
/* Below this the criterion's own sums lose digits. */
#define LEAST_TARGET_RANGE 0x1p-300

/* Calls a function with a bound on the rows that is a constant for the commonest nodes, which unrolls its loops. */
#define FOR_SIZE(n_rows, function, ...)                         \
    ((n_rows) <= 4           ? function(__VA_ARGS__, 4)         \
     : (n_rows) <= TINY_ROWS ? function(__VA_ARGS__, TINY_ROWS) \
                             : function(__VA_ARGS__, n_rows))

INLINE int has_exact_estimates(const Twig *twig) { return !twig->root_error && twig->weight <= EXACT_WEIGHT_LIMIT; }

/* How far below `top` the estimate of a cut could be that is as good. */
INLINE float allowance_for(const Twig *twig, float top, float most_root) {
    return 2 * twig->root_error * most_root + ESTIMATE_ROUNDING * top;
}

INLINE float float_first(VFloat a) {
    float lanes[LANES];
    float_store(lanes, a);
    return lanes[0];
}

INLINE VFloat over_product(const Twig *twig, VFloat numerator, VFloat left) {
    VFloat product = float_mul(left, float_sub(float_splat((float)twig->weight), left));
    return float_select(float_at_least(product, float_splat(1)), float_div(numerator, product), float_splat(NO_CUT));
}

INLINE VFloat estimate_packed(const Twig *twig, VInt both) {
    VFloat excess = float_of_int(int_shift_right(both, TWIG_WEIGHT_BITS));
    return over_product(twig, float_mul(excess, excess), float_of_int(int_and(both, int_splat(TWIG_WEIGHT_LIMIT))));
}

/* The gain plus a constant: each side's squared class totals over its weight, as one fraction of whole numbers. */
INLINE void estimate_classes(const Twig *twig, const VInt *limits, int n_vectors, const int32_t *keys,
                             VFloat *estimates) {
    VInt zero = int_splat(0), weight[2] = {zero, zero}, squares[2] = {zero, zero}, surplus[2] = {zero, zero};
    for (int32_t c = 0, start = 0; c < twig->n_groups; start += twig->groups[c++].n_rows) {
        VInt left[2] = {zero, zero}, total = int_splat(twig->groups[c].count);
        add_below(limits, n_vectors, keys, twig->counts, start, start + twig->groups[c].n_rows, left);
        for (int v = 0; v < n_vectors; v++) {
            weight[v] = int_add(weight[v], left[v]);
            squares[v] = int_add(squares[v], int_mul(left[v], left[v]));
            surplus[v] = int_add(surplus[v], int_mul(total, int_sub(total, int_add(left[v], left[v]))));
        }
    }
    for (int v = 0; v < n_vectors; v++) {
        VInt numerator = int_add(int_mul(squares[v], int_splat(twig->weight)), int_mul(surplus[v], weight[v]));
        estimates[v] = over_product(twig, float_of_int(numerator), float_of_int(weight[v]));
    }
}

/* Opening a node. */

INLINE VInt own_counts(const Twig *twig, int32_t i) {
    return int_select(first_lanes(twig->n_rows - i), int_load(twig->counts + i), int_splat(0));
}

INLINE void pack_rows(Twig *twig, int32_t i, VInt grades, int32_t mean) {
    VInt unit = int_add(int_shift_left(int_sub(grades, int_splat(mean)), TWIG_WEIGHT_BITS), int_splat(1));
    int_store(twig->packed + i, int_mul(own_counts(twig, i), unit));
}

/* Grades of the node's weight and of zero have a whole mean, so nothing is rounded. */
INLINE void grade_two_classes(Twig *twig, int32_t n_first, int32_t first_weight, int32_t most_rows) {
    for (int32_t i = 0; i < most_rows; i += LANES)
        pack_rows(twig, i, int_add_where(int_splat(0), first_lanes(n_first - i), int_splat(twig->weight)),
                  first_weight);
    twig->estimate_per_gain = twig->weight / 2.0;
    twig->unbeatable = (float)(first_weight * (twig->weight - first_weight)) * (1 - ESTIMATE_ROUNDING);
}

/* Sets `unbeatable` if one way to part the rows clearly beats all others. Bit i of a subset's number says whether
 * row i goes left; the last row never does, which leaves out mirror images. */
INLINE void try_all_subsets(Twig *twig, int32_t most_rows) {
    int32_t n_subsets = 1 << (twig->n_rows - 1);
    VFloat best = float_splat(NO_CUT), second = best;
    for (int32_t first = 0; first < n_subsets; first += LANES) {
        VInt subset = int_add(int_iota(), int_splat(first)), both = int_splat(0);
        subset = int_select(first_lanes(n_subsets - first), subset, both);
        for (int32_t i = 0; i < MIN(most_rows, ALL_SUBSETS_LIMIT) - 1; i++) {
            VInt bit = int_splat(1 << i);
            both = int_add_where(both, int_equal(int_and(subset, bit), bit), int_splat(twig->packed[i]));
        }
        VFloat estimate = estimate_packed(twig, both);
        second = float_max(second, float_min(best, estimate));
        best = float_max(best, estimate);
    }
    float top = float_highest(best), gap = allowance_for(twig, top, GRADE_ROOM / 2.0f / twig->weight);
    /* Twice the gap, as a column may have the two sides swapped, which rounds differently. */
    VFloat near = float_splat(top - 2 * gap);
    int n_near = count_bits(mask_bits(float_at_least(best, near))) + (mask_bits(float_at_least(second, near)) != 0);
    twig->unbeatable = n_near == 1 ? top - gap : INFINITY;
}

INLINE int grade_targets(Twig *twig, const int32_t *rows, int32_t most_rows) {
    double gaps[ALL_PAIRS_LIMIT], origin = twig->targets[rows[0]] * twig->target_scale, low = 0, high = 0, total = 0;
    int32_t n_rows = twig->n_rows;
    for (int32_t i = 0; i < most_rows; i++) {
        KEEP_LOOP();
        gaps[i] = twig->targets[rows[i < n_rows ? i : 0]] * twig->target_scale - origin;
        low = MIN(low, gaps[i]), high = MAX(high, gaps[i]), total += gaps[i] * twig->counts[i];
    }
    if (high - low < LEAST_TARGET_RANGE) return low == high ? PURE_TWIG : NOT_A_TWIG;
    if (n_rows == 2) {
        grade_two_classes(twig, 1, twig->counts[0], most_rows);
        twig->estimate_per_gain = twig->weight / ((high - low) * (high - low));
        return MIXED_TWIG;
    }
    /* The offset makes every number positive, so that cutting off its fraction rounds it. */
    double scale = GRADE_ROOM / (twig->weight * (high - low)), offset = GRADE_ROOM + 0.5 - total / twig->weight * scale;
    int_store(twig->packed + (most_rows - 1) / LANES * LANES, int_splat(0));
    for (int32_t i = 0; i < most_rows; i++) {
        KEEP_LOOP();
        uint32_t grade = (uint32_t)((int32_t)(gaps[i] * scale + offset) - GRADE_ROOM);
        twig->packed[i] = (int32_t)(((grade << TWIG_WEIGHT_BITS) + 1) * (i < n_rows ? twig->counts[i] : 0));
    }

    /* Rounding the grades moves a root by up to sqrt(weight) / 2. The rest is for the criterion's ties. */
    twig->root_error = (float)(twig->weight / 8 + 10);
    twig->estimate_per_gain = scale * scale / twig->weight;
    if (n_rows <= ALL_SUBSETS_LIMIT && 1 << (n_rows - 1) <= SUBSETS_PER_COLUMN * twig->n_tried &&
        !twig->has_random_cuts)
        try_all_subsets(twig, most_rows);
    return MIXED_TWIG;
}

INLINE void compare_rows(const Twig *twig, int32_t most_rows) {
    const uint32_t *places = twig->finder->places;
    for (int32_t word = 0; word < twig->n_words_compared; word += LANES) {
        const uint8_t *base = (const uint8_t *)(twig->finder->words + word);
        VInt first = int_load((const int32_t *)(base + places[0])), varying = int_splat(0);
        for (const uint32_t *place = places; place < places + most_rows; place += 4)
            for (int i = 0; i < 4; i++)
                varying = int_or(varying, int_xor(first, int_load((const int32_t *)(base + place[i]))));
        int_store(twig->varying + word, varying);
    }
}

INLINE int open_sized(Twig *twig, const int32_t *rows, int32_t most_rows) {
    VInt weight = int_splat(0);
    for (int32_t i = 0; i < most_rows; i += LANES) weight = int_add(weight, own_counts(twig, i));
    twig->weight = int_sum(weight);
    if (twig->weight > TWIG_WEIGHT_LIMIT) return NOT_A_TWIG;
    twig->root_error = 0, twig->estimate_per_gain = 1, twig->unbeatable = INFINITY;
    twig->pitch = (size_t)(most_rows + PADDING - 1) / PADDING * PADDING;
    if (twig->sources) {
        find_some_rows(twig->finder, rows, twig->n_rows, twig->way, most_rows);
        compare_rows(twig, most_rows);
    }
    if (twig->targets) return grade_targets(twig, rows, most_rows);
    if (twig->n_groups == 2) grade_two_classes(twig, twig->groups->n_rows, twig->groups->count, most_rows);
    return MIXED_TWIG;
}

static int open_twig(Twig *twig, const int32_t *rows, const int32_t *counts, int32_t n_rows, const Group *groups,
                     int32_t n_groups) {
    twig->n_rows = n_rows, twig->counts = counts, twig->groups = groups, twig->n_groups = n_groups;
    return FOR_SIZE(n_rows, open_sized, twig, rows);
}

/* Estimating cuts. */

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

/* Choosing among them. */

/* Sets the trial's cut to its first open one. Returns the rows that it parts from the first row, or none if
 * another open cut parts them otherwise. */
INLINE uint64_t open_first_cut(const Twig *twig, Trial *trial, float bar, int32_t most_rows) {
    Extremes open = twig->has_random_cuts ? (Extremes){trial->cut, trial->cut} : open_cuts(trial, most_rows, bar);
    uint64_t right = rows_right_of(trial->keys, most_rows, trial->cut = open.low);
    if (right != rows_right_of(trial->keys, most_rows, open.high)) return 0;
    return (right ^ -(right & 1)) & UINT64_MAX >> (64 - twig->n_rows);
}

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
    const int32_t turn = most_rows <= 4 ? 4 : COLUMNS_PER_TURN;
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

/* Parting the rows. */

INLINE int32_t part_sized(const Twig *twig, const int32_t *keys, int32_t cut, int32_t *rows, int32_t *counts,
                          Share *shares, Parting *parting, int32_t most_rows) {
    /* The rows on the left up to each place, above their weight. */
    int32_t through[ALL_PAIRS_LIMIT], spare[2 * (ALL_PAIRS_LIMIT + PADDING)];
    VInt carry = int_splat(0);
    for (int32_t i = 0; i < most_rows; i += LANES) {
        VInt row = int_add(int_load(counts + i), int_splat(1 << TWIG_WEIGHT_BITS));
        VInt left = int_add_where(int_splat(0), int_greater(int_splat(cut + 1), int_load(keys + i)), row);
        int_store(through + i, accumulate(left, &carry));
    }
    part_some_rows(keys, twig->n_rows, cut, rows, counts, spare, parting, most_rows);
    for (int32_t c = 0, stop = 0, before = 0; c < twig->n_groups; c++, before = through[stop - 1]) {
        stop += twig->groups[c].n_rows;
        int32_t own = through[stop - 1] - before;
        shares[c] = (Share){own >> TWIG_WEIGHT_BITS, own & TWIG_WEIGHT_LIMIT};
    }
    return through[twig->n_rows - 1] & TWIG_WEIGHT_LIMIT;
}

static int32_t part_twig(const Twig *twig, const int32_t *keys, int32_t cut, int32_t *rows, int32_t *counts,
                         Share *shares, Parting *parting) {
    return FOR_SIZE(twig->n_rows, part_sized, twig, keys, cut, rows, counts, shares, parting);
}
