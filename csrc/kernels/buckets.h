/* Screens large nodes: counts the rows into buckets of neighbouring keys, and works from their totals. */

enum {
    /* Rows whose cells are worked out in one go, ahead of the scalar loop that adds to them. */
    CHUNK_ROWS = 256,
    /* Up to this many passes of masked sums beat one pass of adding to cells. */
    MASKED_SUM_PASSES = 5,
    /* But each ends with a sum across lanes for every channel, which takes as long as this many rows. */
    ROWS_PER_PASS_END = 32,
    /* Where this many of the sampled rows have one key, its rows are left out and found by subtraction. */
    COMMON_ROWS = 18,
    SAMPLED_ROWS = 32,
    NO_KEY = -1,
    /* Scoring a bucket costs as much as counting a row, and another per channel. But these few are always worth it,
     * and with many channels half as many. */
    FEW_BUCKETS = 31,
    MANY_CHANNELS = 4,
    /* A bucket per key needs neither bounds nor sorting, which is worth this many times the buckets. */
    EXACT_BUCKETS_WORTH = 4,
};

/* The screen's scratch space. Per-bucket arrays begin with PADDING spare entries. Rows with the lowest key,
 * which are most rows in many real columns, are spread over those so that one add need not wait for another. */
typedef struct {
    uint64_t *pairs;  /* outputs, per row: the amount in the high half, the weight in the low half */
    int32_t *planes;  /* per row: which set of cells it adds to, by its class or by its amount's sign */
    uint64_t *cells;  /* outputs: the totals of pairs, for rising and for falling rows */
    int32_t *weights; /* per bucket: the weight up to its end */
    int32_t *sums;    /* per channel and bucket: the amount up to its end */
    int32_t *rises;   /* per output and bucket: its positive amounts */
    size_t row_pitch, pitch;
} Tally;

INLINE Tally lay_out_tally(const Screen *screen, int32_t n_buckets) {
    size_t n_outputs = screen->amounts ? screen->n_channels : 0;
    Tally tally = {.row_pitch = (size_t)(screen->n_rows + 2 * PADDING - 1) / PADDING * PADDING,
                   .pitch = bucket_pitch(n_buckets)};
    tally.pairs = screen->scratch;
    tally.planes = (int32_t *)(tally.pairs + n_outputs * tally.row_pitch);
    uint64_t *cells = (uint64_t *)(tally.planes + MAX(n_outputs, 1) * tally.row_pitch);
    tally.cells = cells + PADDING;
    tally.weights = (int32_t *)(cells + 2 * tally.pitch) + PADDING;
    tally.sums = tally.weights + tally.pitch;
    tally.rises = tally.sums + screen->n_channels * tally.pitch;
    return tally;
}

INLINE void prepare_rows(const Screen *screen, const Tally *tally) {
    for (int32_t c = 0, start = 0; c < screen->n_channels; c++) {
        if (screen->amounts) {
            const int32_t *amounts = screen->amounts + c * screen->pitch, *weights = screen->weights;
            uint64_t *pairs = tally->pairs + c * tally->row_pitch;
            int32_t *planes = tally->planes + c * tally->row_pitch, n_rows = screen->n_rows;
            for (int32_t i = 0; i < n_rows; i++) pairs[i] = (uint64_t)(uint32_t)amounts[i] << 32 | (uint32_t)weights[i];
            for (int32_t i = 0; i < n_rows; i++) planes[i] = amounts[i] < 0;
        } else {
            ptrdiff_t stop = screen->channels[c].stop;
            for (ptrdiff_t i = start; i < stop; i += LANES) int_store(tally->planes + i, int_splat(c));
            start = (int32_t)stop;
        }
    }
}

/* How many of the first and the last rows have this key. */
INLINE int32_t count_in_sample(const Trial *trial, int32_t n_rows, int32_t key) {
    const int32_t *last_keys = trial->keys + n_rows - SAMPLED_ROWS / 2;
    int32_t count = 0;
    for (int32_t i = 0; i < SAMPLED_ROWS / 2; i += LANES)
        count += count_bits(mask_bits(int_equal(int_load(trial->keys + i), int_splat(key)))) +
                 count_bits(mask_bits(int_equal(int_load(last_keys + i), int_splat(key))));
    return count;
}

/* Sets the trial's buckets: more take longer to score, and leave fewer rows to sort. Returns a key that most rows
 * seem to have, or NO_KEY. It is likely to be the lowest, or that of the first row. */
INLINE int32_t plan_buckets(const Screen *screen, Trial *trial) {
    uint32_t n_rows = screen->n_rows, span = trial->high - trial->low;
    trial->shift = 0, trial->n_buckets = span + 1;
    if (span < FEW_BUCKETS / 2) return NO_KEY;
    int is_sampled = n_rows >= SAMPLED_ROWS;
    int32_t n_lowest = is_sampled ? count_in_sample(trial, n_rows, trial->low) : 0;
    uint32_t n_counted = n_lowest < COMMON_ROWS ? n_rows : n_rows / SAMPLED_ROWS * (SAMPLED_ROWS + 1 - n_lowest);
    uint32_t fewest = screen->n_scored < MANY_CHANNELS ? FEW_BUCKETS : FEW_BUCKETS / 2;
    uint32_t wanted = MIN(MAX(n_counted / (1 + screen->n_scored), fewest), MAX_BUCKETS);
    if (span >= MIN(EXACT_BUCKETS_WORTH * wanted, MAX_BUCKETS)) {
        trial->shift = bit_length((span - 1) / wanted);
        trial->n_buckets = 2 + ((span - 1) >> trial->shift);
    }
    if (n_lowest >= COMMON_ROWS) return trial->low;
    /* It must have a bucket to itself, since the bound inside a bucket needs to know which rows rise. */
    if (trial->shift || !is_sampled) return NO_KEY;
    return count_in_sample(trial, n_rows, trial->keys[0]) >= COMMON_ROWS ? trial->keys[0] : NO_KEY;
}

INLINE uint64_t two_ints_at(const int32_t *from) {
    uint64_t two;
    memcpy(&two, from, sizeof two);
    return two;
}

/* Adds each row without the common key to its cell: `pairs` to 64-bit cells if given, else `weights` to 32-bit ones. */
INLINE void add_rows_but(const Trial *trial, int32_t n_rows, const int32_t *planes, size_t pitch, const uint64_t *pairs,
                         const int32_t *weights, void *cells, int skips, int32_t common) {
    VInt lowest = int_splat(trial->low), origin = int_splat(trial->low + 1 - (1 << trial->shift));
    uint64_t *wide_cells = (uint64_t *)cells - PADDING; /* cells are numbered from the first spare one */
    uint32_t *narrow_cells = (uint32_t *)cells - PADDING;
    VInt spare = int_iota(), plane_size = int_splat((int32_t)pitch);
    const int32_t *keys = trial->keys, shift = trial->shift;
    int32_t cell_of[CHUNK_ROWS + PADDING];
    int32_t addend_of[CHUNK_ROWS + PADDING]; /* once rows are skipped: the place of a pair, or a weight */
    uint32_t kept[CHUNK_ROWS / LANES];
    for (ptrdiff_t start = 0; start < n_rows; start += CHUNK_ROWS) {
        ptrdiff_t size = MIN(n_rows - start, CHUNK_ROWS), count = skips ? 0 : size, i;
        if (skips) { /* ahead of time, so that no load has to wait for the address of a store */
            for (i = 0; i < size; i += LANES)
                kept[(size_t)i / LANES] =
                    mask_bits(int_equal(int_load(keys + start + i), int_splat(common))) ^ ALL_LANES;
            kept[i / LANES - 1] &= ALL_LANES >> (i - size);
        }
        for (i = 0; i < size; i += LANES) {
            VInt key = int_load(keys + start + i);
            VInt bucket = int_add(int_shift_right(int_sub(key, origin), shift), int_splat(PADDING));
            if (!skips) bucket = int_select(int_equal(key, lowest), spare, bucket);
            VInt cell = int_add(bucket, int_mul(int_load(planes + start + i), plane_size));
            if (skips) {
                uint32_t chosen = kept[(size_t)i / LANES];
                VInt addend = pairs ? int_add(int_iota(), int_splat((int32_t)i)) : int_load(weights + start + i);
                int_store_chosen(cell_of + count, chosen, cell);
                int_store_chosen(addend_of + count, chosen, addend);
                count += count_bits(chosen);
            } else {
                int_store(cell_of + i, cell);
            }
        }
        /* Loads limit this loop, so it makes each serve two rows. Its two halves are likelier than neighbours to
         * add to different cells. */
        int_store(cell_of + count, spare);
        if (skips) int_store(addend_of + count, int_splat(0));
        const int32_t *addends = skips ? addend_of : weights + start;
        ptrdiff_t half = (count + 3) / 4 * 2;
        for (i = 0; i < half; i += 2)
            for (ptrdiff_t h = 0, at = i; h < 2; h++, at += half) {
                uint64_t two_cells = two_ints_at(cell_of + at), two = pairs && !skips ? 0 : two_ints_at(addends + at);
                if (pairs) {
                    wide_cells[(uint32_t)two_cells] += pairs[start + (skips ? (uint32_t)two : at)];
                    wide_cells[two_cells >> 32] += pairs[start + (skips ? (ptrdiff_t)(two >> 32) : at + 1)];
                } else {
                    narrow_cells[(uint32_t)two_cells] += (uint32_t)two;
                    narrow_cells[two_cells >> 32] += (uint32_t)(two >> 32);
                }
            }
    }
}

INLINE void add_rows(const Trial *trial, int32_t n_rows, const int32_t *planes, size_t pitch, const uint64_t *pairs,
                     const int32_t *weights, void *cells, int32_t common) {
    if (common == NO_KEY) add_rows_but(trial, n_rows, planes, pitch, pairs, weights, cells, 0, NO_KEY);
    else add_rows_but(trial, n_rows, planes, pitch, pairs, weights, cells, 1, common);
}

/* Turns one vector of bucket totals into totals up to each bucket's end. It works from the last vector to the first,
 * and `rest` starts as the node's total. So the first bucket's own total is never needed. */
INLINE VInt accumulate_back(VInt totals, VInt *rest) {
    VInt running = int_running_sum(totals);
    *rest = int_sub(*rest, int_splat_last(running));
    return int_add(running, *rest);
}

/* Rows that were not counted have been taken for the first bucket's. Moves them to the common key's. */
INLINE void move_to_common(const Trial *trial, int32_t common, VInt uncounted, int32_t *totals) {
    for (int32_t b = 0; b < common - trial->low; b += LANES) {
        VInt through = int_load(totals + b);
        int_store(totals + b, int_select(first_lanes(common - trial->low - b), int_sub(through, uncounted), through));
    }
}

INLINE ptrdiff_t last_vector(int32_t count) { return (uint32_t)(count - 1) / LANES * LANES; }

INLINE void tally_classes(const Screen *screen, const Trial *trial, const Tally *tally, int32_t common) {
    /* The weights and the classes' sums lie next to each other. */
    memset(tally->weights - PADDING, 0, (screen->n_channels + 1) * tally->pitch * sizeof(int32_t));
    add_rows(trial, screen->n_rows, tally->planes, tally->pitch, NULL, screen->weights, tally->sums, common);
    int32_t *weights = tally->weights;
    ptrdiff_t last = last_vector(trial->n_buckets);
    VInt all_uncounted = int_splat(0);
    for (int32_t c = 0; c < screen->n_channels; c++) {
        int32_t *sums = tally->sums + c * tally->pitch;
        VInt rest = int_splat(screen->channels[c].total);
        for (ptrdiff_t b = last; b >= 0; b -= LANES) {
            VInt through = accumulate_back(int_load(sums + b), &rest);
            int_store(sums + b, through);
            int_store(weights + b, int_add(int_load(weights + b), through));
        }
        if (common > trial->low) move_to_common(trial, common, rest, sums);
        all_uncounted = int_add(all_uncounted, rest);
    }
    if (common > trial->low) move_to_common(trial, common, all_uncounted, weights);
}

/* Only bounds need the rising rows apart from the falling ones. */
INLINE void tally_outputs(const Screen *screen, const Trial *trial, const Tally *tally, int32_t common,
                          int has_bounds) {
    const uint64_t *rising = tally->cells, *falling = rising + tally->pitch;
    int32_t *weights = tally->weights;
    ptrdiff_t last = last_vector(trial->n_buckets);
    for (int32_t c = 0; c < screen->n_channels; c++) {
        int32_t *sums = tally->sums + c * tally->pitch, *rises = tally->rises + c * tally->pitch;
        memset(tally->cells - PADDING, 0, (1 + has_bounds) * tally->pitch * sizeof(uint64_t));
        add_rows(trial, screen->n_rows, tally->planes + c * tally->row_pitch, has_bounds ? tally->pitch : 0,
                 tally->pairs + c * tally->row_pitch, NULL, tally->cells, common);
        VInt weight = int_splat(screen->total_weight), sum = int_splat(screen->channels[c].total);
        for (ptrdiff_t b = last; b >= 0; b -= LANES) {
            VInt own_sum = int_load_high_halves(rising + b), own_weight = int_load_low_halves(rising + b);
            if (has_bounds) {
                int_store(rises + b, own_sum);
                own_sum = int_add(own_sum, int_load_high_halves(falling + b));
                own_weight = int_add(own_weight, int_load_low_halves(falling + b));
            }
            int_store(sums + b, accumulate_back(own_sum, &sum));
            int_store(weights + b, accumulate_back(own_weight, &weight));
        }
        if (common > trial->low)
            move_to_common(trial, common, sum, sums), move_to_common(trial, common, weight, weights);
    }
    weights[-1] = 0;
}

/* For a column with a handful of keys: one pass per cut, with no cells at all. */
INLINE void tally_by_passes(const Screen *screen, const Trial *trial, const Tally *tally) {
    int32_t n_cuts = trial->n_buckets - 1;
    for (int32_t b = 0; b <= n_cuts; b += LANES) int_store(tally->weights + b, int_splat(screen->total_weight));
    for (int32_t c = 0; c < screen->n_channels; c++)
        int_store(tally->sums + c * tally->pitch + n_cuts / LANES * LANES, int_splat(screen->channels[c].total));
    for (int32_t b = 0; b < n_cuts; b++)
        tally->weights[b] = total_left(screen, trial->keys, trial->low + b, tally->sums + b, tally->pitch);
    tally->weights[-1] = 0;
}

/* For a few more keys: a lane per bucket, as `screen_pairs` has. */
INLINE void tally_in_lanes(const Screen *screen, const Trial *trial, const Tally *tally, int n_vectors) {
    VInt limits[2];
    for (int v = 0; v < n_vectors; v++) limits[v] = int_add(int_iota(), int_splat(trial->low + 1 + v * LANES));
    total_below(screen, limits, n_vectors, trial->keys, tally->weights, tally->pitch);
    tally->weights[-1] = 0;
}

INLINE void tally_trial(const Screen *screen, const Trial *trial, const Tally *tally, int32_t common, int *has_planes) {
    int32_t n_buckets = trial->shift ? INT16_MAX : trial->n_buckets, n_rows = screen->n_rows;
    if (n_buckets - 1 <= MASKED_SUM_PASSES && n_rows / ROWS_PER_PASS_END >= (n_buckets - 1) * screen->n_channels) {
        tally_by_passes(screen, trial, tally);
    } else if (n_buckets <= LANES) {
        tally_in_lanes(screen, trial, tally, 1);
    } else if (n_buckets <= 2 * LANES) {
        tally_in_lanes(screen, trial, tally, 2);
    } else {
        if (!*has_planes) prepare_rows(screen, tally);
        *has_planes = 1;
        if (!screen->amounts) tally_classes(screen, trial, tally, common);
        else if (trial->shift) tally_outputs(screen, trial, tally, common, 1);
        else tally_outputs(screen, trial, tally, common, 0);
    }
}

INLINE void score_buckets(const Screen *shared, Trial *trial, const Tally *tally, int logarithmic, int32_t n_scored,
                          int has_bounds) {
    const Screen screen = *shared; /* lets the compiler keep its fields in registers */
    const int32_t *sums = tally->sums + screen.first_scored * tally->pitch, *weights = tally->weights;
    float *bounds = trial->bounds;
    VFloat top_estimate = float_splat(NO_CUT), top_bound = top_estimate;
    for (ptrdiff_t b = 0, n_buckets = trial->n_buckets; b < n_buckets; b += LANES) {
        VInt through = int_load(weights + b);
        VFloat estimate = estimate_cuts(&screen, logarithmic, n_scored, sums + b, tally->pitch, through);
        VFloat bound = float_select(int_greater(through, int_load(weights + b - 1)), estimate, float_splat(NO_CUT));
        if (has_bounds) {
            VFloat inner =
                bound_buckets(&screen, logarithmic, n_scored, sums + b, tally->rises + b, tally->pitch, weights + b);
            bound = float_select(first_lanes(1 - (int32_t)b), bound, float_max(bound, inner));
            top_bound = float_max(top_bound, bound);
        }
        float_store(bounds + b, bound);
        top_estimate = float_max(top_estimate, estimate);
    }
    trial->top_estimate = float_highest(top_estimate);
    trial->top_bound = has_bounds ? float_highest(top_bound) : trial->top_estimate;
}

/* Each common case gets a loop of its own. */
INLINE void score_tally(const Screen *screen, Trial *trial, const Tally *tally) {
    if (screen->logarithmic) score_buckets(screen, trial, tally, 1, screen->n_scored, trial->shift);
    else if (screen->n_scored > 1) score_buckets(screen, trial, tally, 0, screen->n_scored, trial->shift);
    else if (trial->shift) score_buckets(screen, trial, tally, 0, 1, 1);
    else score_buckets(screen, trial, tally, 0, 1, 0);
}

/* Takes the first bucket off running totals, which moves its rows to the right of every cut. */
INLINE void drop_first_bucket(int32_t *totals, int32_t n_buckets) {
    VInt first = int_splat(totals[0]);
    for (int32_t b = 0; b < n_buckets; b += LANES) int_store(totals + b, int_sub(int_load(totals + b), first));
}

static void screen_buckets(const Screen *screen, Trial *trials, int32_t n_trials, float *bounds, int *has_planes) {
    Tally tally = {0};
    for (int32_t t = n_trials - 1; t >= 0; t--) {
        Trial *trial = trials + t;
        if (trial->shares_buckets) {
            trial->shift = trial[1].shift, trial->n_buckets = trial[1].n_buckets;
            drop_first_bucket(tally.weights, trial->n_buckets);
            for (int32_t c = 0; c < screen->n_channels; c++)
                drop_first_bucket(tally.sums + c * tally.pitch, trial->n_buckets);
        } else {
            int32_t common = plan_buckets(screen, trial);
            tally = lay_out_tally(screen, trial->n_buckets);
            tally_trial(screen, trial, &tally, common, has_planes);
        }
        trial->bounds = bounds, bounds += tally.pitch;
        score_tally(screen, trial, &tally);
    }
}

static int32_t next_open_bucket(const Trial *trial, int32_t start, float bar) {
    for (int32_t b = start; b < trial->n_buckets; b += LANES) {
        uint32_t open = mask_bits(float_at_least(float_load(trial->bounds + b), float_splat(bar)));
        if (open) return MIN(b + count_bits(~open & (open - 1)), trial->n_buckets);
    }
    return trial->n_buckets;
}
