/* Sparse columns: finding a node's non-zeros, and estimating their cuts without touching the zeros. */

static int32_t find_non_zeros(const NonZeros *column, const uint32_t *mark_of_row, uint32_t first_mark,
                              NonZeros *found) {
    VInt first = int_splat((int32_t)first_mark), before = int_splat(-1);
    int32_t count = 0, n_rows = column->count, *places = found->rows, *keys = found->keys;
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt place = int_sub(int_gather((const uint8_t *)mark_of_row, (const uint32_t *)column->rows + i, 4), first);
        uint32_t inside = mask_bits(mask_and(int_greater(place, before), first_lanes(n_rows - i)));
        int_store_chosen(places + count, inside, place);
        int_store_chosen(keys + count, inside, int_load(column->keys + i));
        count += count_bits(inside);
    }
    return found->count = count;
}

/* Adds one vector to a running total, of which `through` holds the vector before. */
INLINE void run_on(int32_t *through, VInt amounts) {
    int_store(through, int_add(int_running_sum(amounts), int_splat_last(int_load(through))));
}

INLINE float estimate_run(const Screen *screen, int logarithmic, int32_t n_scored, const NonZeros *run,
                          int32_t min_rows, int32_t *sums) {
    const Channel *channels = screen->channels;
    int32_t most_rows = MIN(run->count, screen->n_rows - min_rows);
    VInt zero = int_splat(0), through = zero;
    VFloat no_cut = float_splat(NO_CUT), top = no_cut;
    for (int32_t c = 0; c < n_scored; c++) int_store(sums + c * LANES, zero);
    for (int32_t i = 0; i < most_rows; i += LANES) {
        const uint32_t *places = (const uint32_t *)run->rows + i;
        VInt weight = int_gather((const uint8_t *)screen->weights, places, 4), place = int_load(run->rows + i);
        through = int_add(int_running_sum(weight), int_splat_last(through));
        for (int32_t c = 0; c < n_scored; c++) {
            int32_t channel = screen->first_scored + c;
            if (screen->amounts) {
                run_on(sums + c * LANES,
                       int_gather((const uint8_t *)(screen->amounts + channel * screen->pitch), places, 4));
            } else {
                VInt before = int_splat(channel ? channels[channel - 1].stop - 1 : -1),
                     stop = int_splat(channels[channel].stop);
                run_on(sums + c * LANES,
                       int_add_where(zero, mask_and(int_greater(place, before), int_greater(stop, place)), weight));
            }
        }
        VMask has_rows = mask_and(first_lanes(most_rows - i), int_greater(int_iota(), int_splat(min_rows - i - 2)));
        VMask key_goes_on = int_equal(int_load(run->keys + i), int_load(run->keys + i + 1));
        VFloat estimate = estimate_cuts(screen, logarithmic, n_scored, sums, LANES, through);
        top = float_max(top, float_select(key_goes_on, no_cut, float_select(has_rows, estimate, no_cut)));
    }
    return float_highest(top);
}

static float screen_run(const Screen *screen, const NonZeros *run, int32_t min_rows, int32_t *sums) {
    if (screen->logarithmic) return estimate_run(screen, 1, screen->n_scored, run, min_rows, sums);
    if (screen->n_scored > 1) return estimate_run(screen, 0, screen->n_scored, run, min_rows, sums);
    int32_t only_sum[LANES];
    return estimate_run(screen, 0, 1, run, min_rows, only_sum);
}
