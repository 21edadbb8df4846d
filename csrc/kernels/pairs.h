/* Screens small nodes without a sort or a branch: each lane takes one row's key as its cut, and adds up
 * the rows at or below it. */

INLINE VInt sum_below(VInt limits, const int32_t *keys, const int32_t *amounts, int32_t start, int32_t stop) {
    VInt sum = int_splat(0);
    for (int32_t i = start; i < stop; i++)
        sum = int_add_where(sum, int_greater(limits, int_splat(keys[i])), int_splat(amounts[i]));
    return sum;
}

/* Keys are padded with copies of the first, so the lanes past the last row repeat a real cut. */
INLINE void screen_each_channel(const Screen *screen, Trial *trial, int logarithmic) {
    int32_t *sums = screen->scratch, n_rows = screen->n_rows;
    const int32_t *keys = trial->keys;
    VFloat top = float_splat(NO_CUT);
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt limits = int_add(int_load(keys + i), int_splat(1)), weight = int_splat(0);
        if (screen->amounts) {
            weight = sum_below(limits, keys, screen->weights, 0, n_rows);
            for (int32_t c = 0; c < screen->n_channels; c++)
                int_store(sums + c * LANES, sum_below(limits, keys, screen->amounts + c * screen->pitch, 0, n_rows));
        } else {
            for (int32_t c = 0, start = 0; c < screen->n_channels; start = screen->channels[c++].stop) {
                VInt sum = sum_below(limits, keys, screen->weights, start, screen->channels[c].stop);
                int_store(sums + c * LANES, sum);
                weight = int_add(weight, sum);
            }
        }
        VFloat estimate =
            estimate_cuts(screen, logarithmic, screen->n_scored, sums + screen->first_scored * LANES, LANES, weight);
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

/* The common case, two classes or one output: one sum per pair of rows, in steps of four rows. */
INLINE void screen_packed(const Screen *screen, Trial *trials, int32_t n_trials, int32_t n_rows) {
    const Screen local = *screen; /* lets the compiler keep its fields in registers */
    int32_t packed[ALL_PAIRS_LIMIT], sum[LANES];
    pack_rows(&local, packed);
    for (Trial *trial = trials; trial < trials + n_trials; trial++) {
        const int32_t *keys = trial->keys;
        VFloat top = float_splat(NO_CUT);
        for (int32_t i = 0; i < n_rows; i += LANES) {
            VInt limits = int_add(int_load(keys + i), int_splat(1)), both = int_splat(0);
            for (int32_t j = 0; j < n_rows; j += 4) both = int_add(both, sum_below(limits, keys + j, packed + j, 0, 4));
            VFloat estimate = estimate_cuts(&local, 0, 1, sum, 0, unpack(both, sum));
            float_store(trial->bounds + i, estimate);
            top = float_max(top, estimate);
        }
        trial->top_bound = trial->top_estimate = float_highest(top);
    }
}

static void screen_pairs(const Screen *screen, Trial *trials, int32_t n_trials) {
    if (screen->packs) {
        /* Most nodes are tiny, and loops of a known length cost them no mispredicted branches. */
        if (screen->n_rows <= 4) screen_packed(screen, trials, n_trials, 4);
        else if (screen->n_rows <= 8 && LANES >= 8) screen_packed(screen, trials, n_trials, 8);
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
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_load(trial->keys + i);
        VMask open = float_at_least(float_load(trial->bounds + i), float_splat(bar));
        low = int_min(low, int_select(open, key, low));
        high = int_max(high, int_select(open, key, high));
    }
    *first = int_lowest(low);
    *last = int_highest(high);
    uint64_t right = 0;
    for (int32_t i = 0; i < n_rows; i += LANES)
        right |= (uint64_t)mask_bits(int_greater(int_load(trial->keys + i), int_splat(*first))) << i;
    return ~right & UINT64_MAX >> (64 - n_rows);
}
