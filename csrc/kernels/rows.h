/* Passes over the rows of a node: fetching their keys, adding up one side of a cut, and parting them. */

#define ALL_LANES ((1u << LANES) - 1)

/* Rows whose row-major ranks stay in the first-level cache from one column to the next. */
enum { GATHER_BLOCK_ROWS = 192 };

typedef struct {
    int32_t low, high;
} Extremes;

/* Turns one vector of totals into running totals. */
INLINE VInt accumulate(VInt totals, VInt *carry) {
    VInt running = int_running_sum(totals), through = int_add(running, *carry);
    *carry = int_add(*carry, int_splat_last(running));
    return through;
}

INLINE VMask first_lanes(int32_t count) { return int_greater(int_splat(count), int_iota()); }

/* `most_rows` is the number of rows, or a constant that is no smaller and no more than a vector larger. */
INLINE void find_some_rows(const RowFinder *shared, const int32_t *rows, int32_t n_rows, int32_t way,
                           int32_t most_rows) {
    const RowFinder finder = *shared; /* lets the compiler keep its fields in registers */
    VInt first = int_splat(rows[0]),
         step = int_splat(way == BY_COLUMN ? 1 : finder.n_words * (int32_t)sizeof(uint32_t));
    int32_t *places = (int32_t *)finder.places;
    ptrdiff_t i = 0;
    for (; i < most_rows - LANES; i += LANES) int_store(places + i, int_mul(int_load(rows + i), step));
    int_store(places + i, int_mul(int_select(first_lanes(n_rows - (int32_t)i), int_load(rows + i), first), step));
    if (way != BY_COPY) return;
    for (i = 0; i < most_rows; i += LANES) {
        ptrdiff_t word = 0;
        do {
            VInt window[WINDOW_WORDS];
            int_gather_four((const uint8_t *)(finder.words + word), finder.places + i, window);
            for (int w = 0; w < WINDOW_WORDS; w++) int_store(finder.copies + (word + w) * finder.pitch + i, window[w]);
        } while ((word += WINDOW_WORDS) < finder.n_words);
    }
}

static void find_rows(const RowFinder *finder, const int32_t *rows, int32_t n_rows, int32_t way) {
    find_some_rows(finder, rows, n_rows, way, n_rows);
}

/* Writes the keys of the rows from `start` to `stop`, and returns their extremes. */
INLINE Extremes gather_scaled(const RankSource *source, int32_t scale, const uint32_t *places, ptrdiff_t start,
                              ptrdiff_t stop, int32_t *keys) {
    const uint8_t *base = source->base;
    VInt mask = int_splat(source->mask), low, high;
    int32_t shift = source->shift;
#define KEYS_AT(i)                                                                          \
    int_and(int_shift_right(scale == IN_NODE_ORDER ? int_load((const int32_t *)base + (i))  \
                                                   : int_gather(base, places + (i), scale), \
                            shift),                                                         \
            mask)
    int_store(keys + start, low = high = KEYS_AT(start));
    for (ptrdiff_t i = start + LANES; i < stop; i += LANES) {
        VInt key = KEYS_AT(i);
        int_store(keys + i, key);
        low = int_min(low, key), high = int_max(high, key);
    }
#undef KEYS_AT
    return (Extremes){int_lowest(low), int_highest(high)};
}

INLINE Extremes gather_some(const RankSource *source, const uint32_t *places, ptrdiff_t start, ptrdiff_t stop,
                            int32_t *keys) {
    if (source->scale == IN_NODE_ORDER) return gather_scaled(source, IN_NODE_ORDER, places, start, stop, keys);
    if (source->scale == 1) return gather_scaled(source, 1, places, start, stop, keys);
    if (source->scale == 2) return gather_scaled(source, 2, places, start, stop, keys);
    return gather_scaled(source, 4, places, start, stop, keys);
}

static void gather_keys(Trial *trial, int32_t n_rows, const RankSource *source, const uint32_t *places) {
    Extremes extremes = gather_some(source, places, 0, n_rows, trial->keys);
    trial->low = extremes.low, trial->high = extremes.high;
}

static int32_t gather_columns(const RankSource *sources, const int32_t *columns, int32_t n_columns,
                              const uint32_t *places, int32_t n_rows, int32_t *keys, size_t pitch, Trial *trials,
                              int32_t *constant) {
    Extremes found[MAX_BATCH_COLUMNS];
    ptrdiff_t block = sources->scale == IN_NODE_ORDER ? n_rows : GATHER_BLOCK_ROWS, i;
    if (sources->scale == IN_NODE_ORDER && n_rows <= LANES)
        for (i = 0; i < n_columns; i++)
            found[i] = gather_scaled(sources + columns[i], IN_NODE_ORDER, places, 0, LANES, keys + i * pitch);
    else
        for (i = 0; i < n_columns; i++)
            found[i] = gather_some(sources + columns[i], places, 0, MIN(n_rows, block), keys + i * pitch);
    for (ptrdiff_t start = block; start < n_rows; start += block)
        for (i = 0; i < n_columns; i++) {
            Extremes more =
                gather_some(sources + columns[i], places, start, MIN(n_rows, start + block), keys + i * pitch);
            found[i] = (Extremes){MIN(found[i].low, more.low), MAX(found[i].high, more.high)};
        }
    /* Whether a column varies is hard to predict, so nothing here branches on it. */
    ptrdiff_t n_trials = 0;
    for (i = 0; i < n_columns; i++, keys += pitch) {
        Trial *trial = trials + n_trials;
        int32_t low = found[i].low, high = found[i].high, column = columns[i];
        trial->keys = keys, trial->low = low, trial->high = high;
        trial->column = constant[i - n_trials] = column;
        trial->missing_side = NONE_MISSING, trial->handicap = 0;
        n_trials += low != high;
    }
    return (int32_t)n_trials;
}

/* Copies keys with zero replaced. Returns the lowest key that was not zero. */
INLINE int32_t replace_zeros(const int32_t *keys, int32_t n_rows, int32_t replacement, int32_t *out) {
    VInt low = int_splat(INT32_MAX);
    for (ptrdiff_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_load(keys + i);
        VMask is_zero = int_equal(key, int_splat(0));
        low = int_min(low, int_select(is_zero, low, key));
        int_store(out + i, int_select(is_zero, int_splat(replacement), key));
    }
    return int_lowest(low);
}

INLINE int place_missing(Trial *last, int32_t n_rows, int32_t *spare_keys) {
    Trial *first = last + 1;
    int32_t *keys = last->keys, high = last->high, low = replace_zeros(keys, n_rows, high + 1, spare_keys);
    last->keys = spare_keys, last->low = low, last->high = high + 1, last->missing_side = MISSING_GO_RIGHT;
    if (low == high) return 0;
    replace_zeros(keys, n_rows, low - 1, keys);
    first->keys = keys, first->low = low - 1, first->high = high, first->missing_side = MISSING_GO_LEFT;
    first->column = last->column, first->handicap = last->handicap;
    return 1;
}

/* Adds up two arrays over the rows left of a cut. NULL for the first counts the rows. */
INLINE int32_t sum_two_left(const int32_t *keys, const int32_t *first, const int32_t *second, int32_t start,
                            int32_t stop, int32_t cut, int32_t *second_total) {
    VInt limit = int_splat(cut + 1), first_sum = int_splat(0), second_sum = first_sum;
#define ADD_WHERE(goes_left)                                                                     \
    first_sum = int_add_where(first_sum, goes_left, first ? int_load(first + i) : int_splat(1)); \
    second_sum = int_add_where(second_sum, goes_left, int_load(second + i))
    ptrdiff_t i = start;
    for (; i < stop - LANES; i += LANES) {
        ADD_WHERE(int_greater(limit, int_load(keys + i)));
    }
    ADD_WHERE(mask_and(int_greater(limit, int_load(keys + i)), first_lanes(stop - (int32_t)i)));
#undef ADD_WHERE
    *second_total = int_sum(second_sum);
    return int_sum(first_sum);
}

INLINE int32_t weigh_left(const int32_t *keys, const int32_t *weights, int32_t start, int32_t stop, int32_t cut,
                          int32_t *weight) {
    return sum_two_left(keys, NULL, weights, start, stop, cut, weight);
}

static void weigh_classes_left(const int32_t *keys, const int32_t *weights, const Channel *classes, int32_t n_classes,
                               int32_t cut, Share *shares) {
    for (int32_t c = 0, start = 0; c < n_classes; start = classes[c++].stop)
        shares[c].n_rows = weigh_left(keys, weights, start, classes[c].stop, cut, &shares[c].weight);
}

/* Compilers vectorise this as it stands. */
static int64_t sum_left(const int32_t *keys, const int64_t *amounts, int32_t start, int32_t stop, int32_t cut) {
    int64_t sum = 0;
    for (int32_t i = start; i < stop; i++) sum += amounts[i] & -(int64_t)(keys[i] <= cut);
    return sum;
}

static int32_t pick_rows(const int32_t *keys, int32_t n_rows, int32_t first, int32_t last, int32_t *picked) {
    VInt above = int_splat(first), below = int_splat(last + 1), place = int_iota();
    int32_t count = 0;
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_load(keys + i);
        uint32_t inside = mask_bits(mask_and(int_greater(key, above), int_greater(below, key)));
        if (i + LANES > n_rows) inside &= (1u << (n_rows - i)) - 1;
        int_store_chosen(picked + count, inside, place);
        count += count_bits(inside);
        place = int_add(place, int_splat(LANES));
    }
    return count;
}

/* Copies whole vectors, then puts back the entries past the end, which belong to another node. */
INLINE void append_right(int32_t *to, const int32_t *right, int32_t n_right, VInt beyond) {
    for (ptrdiff_t i = 0; i < n_right; i += LANES) {
        KEEP_LOOP();
        int_store(to + i, int_load(right + i));
    }
    int_store(to + n_right, beyond);
}

/* Keys are padded with copies of the first, which leaves the keys on either side of the cut as they are. */
INLINE void part_some_rows(const int32_t *keys, int32_t n_rows, int32_t cut, int32_t *rows, int32_t *counts,
                           int32_t *spare, Parting *parting, int32_t most_rows) {
    int32_t *right_rows = spare, *right_counts = spare + most_rows + PADDING;
    VInt rows_beyond = int_load(rows + n_rows), counts_beyond = int_load(counts + n_rows);
    /* Moved so that the first key on the right wraps around to the lowest integer, the keys' extremes are the cut's
     * neighbours. */
    VInt turn = int_splat(INT32_MAX - cut), below = int_splat(0), above = below;
    size_t n_left = 0, i = 0;
#define PART_ROWS(lanes)                                                                                  \
    VInt key = int_add(int_load(keys + i), turn), row = int_load(rows + i), count = int_load(counts + i); \
    below = int_max(below, key), above = int_min(above, key);                                             \
    uint32_t right = mask_bits(int_greater(int_splat(0), key)), left = ~right & (lanes);                  \
    int_store_chosen(right_rows + i - n_left, right, row);                                                \
    int_store_chosen(right_counts + i - n_left, right, count);                                            \
    int_store_chosen(rows + n_left, left, row);                                                           \
    int_store_chosen(counts + n_left, left, count);                                                       \
    n_left += count_bits(left)
    for (; i + LANES < (size_t)most_rows; i += LANES) {
        PART_ROWS(ALL_LANES);
    }
    PART_ROWS((1u << (n_rows - i)) - 1);
#undef PART_ROWS
    append_right(rows + n_left, right_rows, n_rows - n_left, rows_beyond);
    append_right(counts + n_left, right_counts, n_rows - n_left, counts_beyond);
    *parting =
        (Parting){cut - (INT32_MAX - int_highest(below)), cut + 1 + (int_lowest(above) - INT32_MIN), (int32_t)n_left};
}

static void partition(const int32_t *keys, int32_t n_rows, int32_t cut, int32_t *rows, int32_t *counts, int32_t *spare,
                      Parting *parting) {
    part_some_rows(keys, n_rows, cut, rows, counts, spare, parting, n_rows);
}
