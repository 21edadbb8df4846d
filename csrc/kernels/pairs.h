/* Screens small nodes without a sort or a branch: each lane takes one row's key as its cut, and adds up
 * the rows at or below it. */

enum { TINY_ROWS = 8, MOST_OUTPUTS_TOGETHER = 4 };

INLINE VMask is_below(VInt limits, int32_t key) { return int_greater(limits, int_splat(key)); }

/* Adds the rows from `start` to `stop` to the sums of one or two vectors of limits. Two share their loads. */
INLINE void add_below(const VInt *limits, int n_vectors, const int32_t *keys, const int32_t *amounts, ptrdiff_t start,
                      ptrdiff_t stop, VInt *sums) {
#define ADD_ROW(i)                      \
    for (int v = 0; v < n_vectors; v++) \
    sums[v] = int_add_where(sums[v], is_below(limits[v], keys[i]), int_splat(amounts[i]))
    ptrdiff_t i = start;
    for (; i + 2 <= stop; i += 2) {
        ADD_ROW(i);
        ADD_ROW(i + 1);
    }
    if (i < stop) ADD_ROW(i);
#undef ADD_ROW
}

/* Sums `count` outputs from `first` on, with one comparison per row. The weights stand before output 0. */
INLINE void sum_outputs_below(const Screen *screen, const VInt *limits, int n_vectors, const int32_t *keys,
                              int32_t first, int count, int32_t *weights, size_t pitch) {
    const int32_t *amounts[MOST_OUTPUTS_TOGETHER];
    VInt totals[MOST_OUTPUTS_TOGETHER][2];
    for (int c = 0; c < count; c++) {
        amounts[c] = first + c < 0 ? screen->weights : screen->amounts + (first + c) * screen->pitch;
        totals[c][0] = totals[c][1] = int_splat(0);
    }
    for (ptrdiff_t i = 0; i < screen->n_rows; i++)
        for (int v = 0; v < n_vectors; v++) {
            VMask below = is_below(limits[v], keys[i]);
            for (int c = 0; c < count; c++) totals[c][v] = int_add_where(totals[c][v], below, int_splat(amounts[c][i]));
        }
    for (int c = 0; c < count; c++)
        for (int v = 0; v < n_vectors; v++) int_store(weights + (1 + first + c) * pitch + v * LANES, totals[c][v]);
}

/* Writes the weight below each lane's limit, and then each channel's total, `pitch` apart. */
INLINE void total_below(const Screen *screen, const VInt *limits, int n_vectors, const int32_t *keys, int32_t *weights,
                        size_t pitch) {
    int32_t n_channels = screen->n_channels;
    if (screen->amounts) {
        int32_t c = -1;
        for (; c + 4 <= n_channels; c += 4) sum_outputs_below(screen, limits, n_vectors, keys, c, 4, weights, pitch);
        if (c + 3 == n_channels) sum_outputs_below(screen, limits, n_vectors, keys, c, 3, weights, pitch);
        else if (c + 2 == n_channels) sum_outputs_below(screen, limits, n_vectors, keys, c, 2, weights, pitch);
        else if (c + 1 == n_channels) sum_outputs_below(screen, limits, n_vectors, keys, c, 1, weights, pitch);
        return;
    }
    VInt weight[2] = {int_splat(0), int_splat(0)};
    for (int32_t c = 0, start = 0; c < n_channels; start = screen->channels[c++].stop) {
        VInt sums[2] = {int_splat(0), int_splat(0)};
        add_below(limits, n_vectors, keys, screen->weights, start, screen->channels[c].stop, sums);
        for (int v = 0; v < n_vectors; v++) {
            int_store(weights + (1 + c) * pitch + v * LANES, sums[v]);
            weight[v] = int_add(weight[v], sums[v]);
        }
    }
    for (int v = 0; v < n_vectors; v++) int_store(weights + v * LANES, weight[v]);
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

INLINE VInt limits_from(const Trial *trial, int32_t n_rows, int32_t first) {
    return int_add(cuts_from(trial, n_rows, first), int_splat(1));
}

INLINE VFloat screen_some_cuts(const Screen *screen, Trial *trial, int logarithmic, int32_t first, int n_vectors) {
    int32_t *weights = screen->scratch, *sums = weights + (1 + screen->first_scored) * 2 * LANES;
    VInt limits[2];
    VFloat top = float_splat(NO_CUT);
    for (int v = 0; v < n_vectors; v++) limits[v] = limits_from(trial, screen->n_rows, first + v * LANES);
    total_below(screen, limits, n_vectors, trial->keys, weights, 2 * LANES);
    for (int v = 0; v < n_vectors; v++) {
        VInt weight = int_load(weights + v * LANES);
        VFloat estimate = estimate_cuts(screen, logarithmic, screen->n_scored, sums + v * LANES, 2 * LANES, weight);
        float_store(trial->bounds + first + v * LANES, estimate);
        top = float_max(top, estimate);
    }
    return top;
}

INLINE void screen_each_channel(const Screen *screen, Trial *trial, int logarithmic) {
    VFloat top = float_splat(NO_CUT);
    int32_t i = 0, n_cuts = count_cuts(trial, screen->n_rows);
    for (; i + LANES < n_cuts; i += 2 * LANES) top = float_max(top, screen_some_cuts(screen, trial, logarithmic, i, 2));
    if (i < n_cuts) top = float_max(top, screen_some_cuts(screen, trial, logarithmic, i, 1));
    trial->top_bound = trial->top_estimate = float_highest(top);
}

static void screen_pairs(const Screen *screen, Trial *trials, int32_t n_trials) {
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        if (screen->logarithmic) screen_each_channel(screen, trial, 1);
        else screen_each_channel(screen, trial, 0);
    }
}

/* The lowest and the highest cut whose estimate reaches `bar`. */
INLINE Extremes open_cuts(const Trial *trial, int32_t n_rows, float bar) {
    VInt low = int_splat(INT32_MAX), high = int_splat(INT32_MIN);
    for (int32_t i = 0, n_cuts = count_cuts(trial, n_rows); i < n_cuts; i += LANES) {
        VInt cut = cuts_from(trial, n_rows, i);
        VMask open = float_at_least(float_load(trial->bounds + i), float_splat(bar));
        low = int_min(low, int_select(open, cut, low));
        high = int_max(high, int_select(open, cut, high));
    }
    return (Extremes){int_lowest(low), int_highest(high)};
}

/* One bit per row. Those past the last row repeat the first row's, as far as the last vector reaches. */
INLINE uint64_t rows_right_of(const int32_t *keys, int32_t n_rows, int32_t cut) {
    uint64_t right = 0;
    for (int32_t i = 0; i < n_rows; i += LANES)
        right |= (uint64_t)mask_bits(int_greater(int_load(keys + i), int_splat(cut))) << i;
    return right;
}

static uint64_t open_rows(const Trial *trial, int32_t n_rows, float bar, int32_t *first, int32_t *last) {
    Extremes open = open_cuts(trial, n_rows, bar);
    uint64_t right = rows_right_of(trial->keys, n_rows, open.low);
    /* A cut at a key that no row has is as good as the one before it. */
    *first = open.low, *last = right == rows_right_of(trial->keys, n_rows, open.high) ? open.low : open.high;
    return right & UINT64_MAX >> (64 - n_rows);
}
