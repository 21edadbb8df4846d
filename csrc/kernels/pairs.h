/* Screens small nodes without a sort or a branch: each lane takes one row's key as its cut, and adds up
 * the rows at or below it. */

enum { TINY_ROWS = 8, MOST_OUTPUTS_TOGETHER = 4 };

/* Whether the lanes share one column, or each has its own and `keys` holds a vector per row. */
typedef enum { ALONG, ACROSS } Direction;

INLINE VMask is_below(VInt limits, const int32_t *keys, ptrdiff_t row, Direction direction) {
    return int_greater(limits, direction == ACROSS ? int_load(keys + row * LANES) : int_splat(keys[row]));
}

INLINE VInt sum_below(VInt limits, const int32_t *keys, const int32_t *amounts, int32_t start, int32_t stop,
                      Direction direction) {
    VInt sum = int_splat(0);
    for (ptrdiff_t i = start; i < stop; i++)
        sum = int_add_where(sum, is_below(limits, keys, i, direction), int_splat(amounts[i]));
    return sum;
}

/* Sums `count` outputs from `first` on, with one comparison per row. The weights stand before output 0. */
INLINE void sum_outputs_below(const Screen *screen, VInt limits, const int32_t *keys, int32_t first, int count,
                              Direction direction, int32_t *sums) {
    const int32_t *amounts[MOST_OUTPUTS_TOGETHER];
    VInt totals[MOST_OUTPUTS_TOGETHER];
    for (int c = 0; c < count; c++) {
        amounts[c] = first + c < 0 ? screen->weights : screen->amounts + (first + c) * screen->pitch;
        totals[c] = int_splat(0);
    }
    for (ptrdiff_t i = 0; i < screen->n_rows; i++) {
        VMask below = is_below(limits, keys, i, direction);
        for (int c = 0; c < count; c++) totals[c] = int_add_where(totals[c], below, int_splat(amounts[c][i]));
    }
    for (int c = 0; c < count; c++) int_store(sums + (first + c) * LANES, totals[c]);
}

/* Estimates the cut below each lane's limit. */
INLINE VFloat estimate_below(const Screen *screen, VInt limits, const int32_t *keys, int logarithmic,
                             Direction direction) {
    int32_t *sums = (int32_t *)screen->scratch + LANES, n_channels = screen->n_channels;
    VInt weight = int_splat(0);
    if (screen->amounts) {
        int32_t c = -1;
        for (; c + 4 <= n_channels; c += 4) sum_outputs_below(screen, limits, keys, c, 4, direction, sums);
        if (c + 3 == n_channels) sum_outputs_below(screen, limits, keys, c, 3, direction, sums);
        else if (c + 2 == n_channels) sum_outputs_below(screen, limits, keys, c, 2, direction, sums);
        else if (c + 1 == n_channels) sum_outputs_below(screen, limits, keys, c, 1, direction, sums);
        weight = int_load(sums - LANES);
    } else {
        for (int32_t c = 0, start = 0; c < n_channels; start = screen->channels[c++].stop) {
            VInt sum = sum_below(limits, keys, screen->weights, start, screen->channels[c].stop, direction);
            int_store(sums + c * LANES, sum);
            weight = int_add(weight, sum);
        }
    }
    return estimate_cuts(screen, logarithmic, screen->n_scored, sums + screen->first_scored * LANES, LANES, weight);
}

/* The cuts are at every key in the trial's range or at every row's key, whichever are fewer. Lanes past the last
 * cut leave nothing on the right, or repeat a real cut, since keys are padded with copies of the first. */
INLINE int32_t count_cuts(const Trial *trial, int32_t n_rows) {
    return n_rows <= TINY_ROWS ? n_rows : MIN(trial->high - trial->low, n_rows);
}

INLINE VInt cuts_from(const Trial *trial, int32_t n_rows, int32_t first) {
    VInt in_range = int_add(int_iota(), int_splat(trial->low + first));
    VMask at_rows = int_equal(int_splat(count_cuts(trial, n_rows)), int_splat(n_rows));
    return n_rows <= TINY_ROWS ? int_load(trial->keys + first)
                               : int_select(at_rows, int_load(trial->keys + first), in_range);
}

INLINE void screen_each_channel(const Screen *screen, Trial *trial, int logarithmic) {
    VFloat top = float_splat(NO_CUT);
    for (int32_t i = 0, n_cuts = count_cuts(trial, screen->n_rows); i < n_cuts; i += LANES) {
        VInt limits = int_add(cuts_from(trial, screen->n_rows, i), int_splat(1));
        VFloat estimate = estimate_below(screen, limits, trial->keys, logarithmic, ALONG);
        float_store(trial->bounds + i, estimate);
        top = float_max(top, estimate);
    }
    trial->top_bound = trial->top_estimate = float_highest(top);
}

/* Each row's amount and weight in one word, and zero past the last row. */
INLINE void pack_rows(const Screen *screen, int32_t *packed) {
    VInt zero = int_splat(0);
    for (int32_t i = 0; i < screen->n_rows; i += LANES) {
        VInt weight = int_load(screen->weights + i), amount;
        if (screen->amounts) {
            amount = int_load(screen->amounts + i);
        } else {
            VMask in_first = first_lanes(screen->channels[0].stop - i);
            amount = screen->first_scored ? int_select(in_first, zero, weight) : int_select(in_first, weight, zero);
        }
        VInt both = int_add(int_shift_left(amount, PACKED_WEIGHT_BITS), weight);
        int_store(packed + i, int_select(first_lanes(screen->n_rows - i), both, zero));
    }
}

/* Stores the amounts of packed sums, and returns their weights. */
INLINE VInt unpack(VInt both, int32_t *amounts) {
    int_store(amounts, int_shift_right(both, PACKED_WEIGHT_BITS));
    return int_and(both, int_splat((1 << PACKED_WEIGHT_BITS) - 1));
}

INLINE VFloat estimate_packed(const Screen *screen, VInt both) {
    int32_t sum[LANES];
    return estimate_cuts(screen, 0, 1, sum, 0, unpack(both, sum));
}

/* Estimates one or two vectors of cuts, in steps of four rows. Two share their loads. */
INLINE VFloat screen_packed_cuts(const Screen *screen, Trial *trial, const int32_t *packed, int32_t n_rows,
                                 int32_t first, int n_vectors) {
    VInt limits[2], both[2];
    for (int v = 0; v < n_vectors; v++)
        limits[v] = int_add(cuts_from(trial, n_rows, first + v * LANES), int_splat(1)), both[v] = int_splat(0);
    for (ptrdiff_t j = 0; j < n_rows; j += 4)
        for (int v = 0; v < n_vectors; v++)
            both[v] = int_add(both[v], sum_below(limits[v], trial->keys + j, packed + j, 0, 4, ALONG));
    VFloat top = float_splat(NO_CUT);
    for (int v = 0; v < n_vectors; v++) {
        VFloat estimate = estimate_packed(screen, both[v]);
        float_store(trial->bounds + first + v * LANES, estimate);
        top = float_max(top, estimate);
    }
    return top;
}

/* The common case, two classes or one output: one sum per pair of a cut and a row. */
INLINE void screen_packed(const Screen *screen, Trial *trials, int32_t n_trials, int32_t n_rows) {
    const Screen local = *screen; /* lets the compiler keep its fields in registers */
    int32_t packed[ALL_PAIRS_LIMIT];
    pack_rows(&local, packed);
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        VFloat top = float_splat(NO_CUT);
        int32_t i = 0, n_cuts = count_cuts(trial, n_rows);
        for (; i + LANES < n_cuts; i += 2 * LANES)
            top = float_max(top, screen_packed_cuts(&local, trial, packed, n_rows, i, 2));
        if (i < n_cuts) top = float_max(top, screen_packed_cuts(&local, trial, packed, n_rows, i, 1));
        trial->top_bound = trial->top_estimate = float_highest(top);
    }
}

static void screen_pairs(const Screen *screen, Trial *trials, int32_t n_trials) {
    if (screen->packs) {
        /* Most nodes are tiny, and loops of a known length cost them no mispredicted branches. */
        if (screen->n_rows <= 4) screen_packed(screen, trials, n_trials, 4);
        else if (screen->n_rows <= TINY_ROWS && LANES >= TINY_ROWS) screen_packed(screen, trials, n_trials, TINY_ROWS);
        else screen_packed(screen, trials, n_trials, screen->n_rows);
        return;
    }
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        if (screen->logarithmic) screen_each_channel(screen, trial, 1);
        else screen_each_channel(screen, trial, 0);
    }
}

static uint64_t open_rows(const Trial *trial, int32_t n_rows, float bar, int32_t *first, int32_t *last) {
    VInt low = int_splat(INT32_MAX), high = int_splat(INT32_MIN);
    for (int32_t i = 0, n_cuts = count_cuts(trial, n_rows); i < n_cuts; i += LANES) {
        VInt cut = cuts_from(trial, n_rows, i);
        VMask open = float_at_least(float_load(trial->bounds + i), float_splat(bar));
        low = int_min(low, int_select(open, cut, low));
        high = int_max(high, int_select(open, cut, high));
    }
    /* A cut at a key that no row has is as good as the one before it, so only the last can be such a cut. */
    *first = int_lowest(low);
    VInt lowest = int_splat(*first), limit = int_splat(int_highest(high) + 1);
    uint64_t right = 0;
    high = lowest;
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_load(trial->keys + i);
        right |= (uint64_t)mask_bits(int_greater(key, lowest)) << i;
        high = int_max(high, int_select(int_greater(limit, key), key, lowest));
    }
    *last = int_highest(high);
    return ~right & UINT64_MAX >> (64 - n_rows);
}
