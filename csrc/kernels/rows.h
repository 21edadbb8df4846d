/* Passes over the rows of a node: fetching their keys, adding up one side of a cut, and parting them. */

#define ALL_LANES ((1u << LANES) - 1)

INLINE VMask first_lanes(int32_t count) { return int_greater(int_splat(count), int_iota()); }

static void place_rows(const int32_t *rows, int32_t n_rows, int32_t stride, uint32_t *places) {
    VInt first = int_splat(rows[0]), step = int_splat(stride);
    for (int32_t i = 0; i < n_rows; i += LANES)
        int_store((int32_t *)places + i, int_mul(int_select(first_lanes(n_rows - i), int_load(rows + i), first), step));
}

INLINE void gather_scaled(Trial *trial, int32_t n_rows, const uint8_t *base, const uint32_t *places, int width, size_t scale) {
    VInt own_bytes = int_splat((int32_t)(UINT32_MAX >> (32 - 8 * width)));
    VInt low = int_splat(INT32_MAX), high = int_splat(0);
    int32_t *keys = trial->keys;
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_and(int_gather(base, places + i, scale), own_bytes);
        int_store(keys + i, key);
        low = int_min(low, key);
        high = int_max(high, key);
    }
    trial->low = int_lowest(low);
    trial->high = int_highest(high);
}

static void gather_keys(Trial *trial, int32_t n_rows, const uint8_t *base, const uint32_t *places, int width, int scale) {
    if (scale == 1) gather_scaled(trial, n_rows, base, places, width, 1);
    else if (scale == 2) gather_scaled(trial, n_rows, base, places, width, 2);
    else gather_scaled(trial, n_rows, base, places, width, 4);
}

static int32_t replace_zeros(const int32_t *keys, int32_t n_rows, int32_t replacement, int32_t *out) {
    VInt low = int_splat(INT32_MAX);
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_load(keys + i);
        VMask is_zero = int_equal(key, int_splat(0));
        low = int_min(low, int_select(is_zero, low, key));
        int_store(out + i, int_select(is_zero, int_splat(replacement), key));
    }
    return int_lowest(low);
}

INLINE int32_t weigh_left(const int32_t *keys, const int32_t *weights, int32_t start, int32_t stop, int32_t cut, int32_t *weight) {
    VInt limit = int_splat(cut + 1), one = int_splat(1), count = int_splat(0), sum = count;
    int32_t i = start;
    for (; i + LANES < stop; i += LANES) {
        VMask goes_left = int_greater(limit, int_load(keys + i));
        count = int_add_where(count, goes_left, one);
        sum = int_add_where(sum, goes_left, int_load(weights + i));
    }
    VMask goes_left = mask_and(int_greater(limit, int_load(keys + i)), first_lanes(stop - i));
    *weight = int_sum(int_add_where(sum, goes_left, int_load(weights + i)));
    return int_sum(int_add_where(count, goes_left, one));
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
    for (int32_t i = 0; i < n_right; i += LANES) int_store(to + i, int_load(right + i));
    int_store(to + n_right, beyond);
}

/* Keys are padded with copies of the first, which leaves the keys on either side of the cut as they are. */
static Parting partition(const int32_t *keys, int32_t n_rows, int32_t cut, int32_t *rows, int32_t *counts, int32_t *spare) {
    int32_t *right_rows = spare, *right_counts = spare + n_rows + PADDING;
    VInt rows_beyond = int_load(rows + n_rows), counts_beyond = int_load(counts + n_rows);
    VInt limit = int_splat(cut + 1), lowest = int_splat(INT32_MIN), highest = int_splat(INT32_MAX);
    VInt below = lowest, above = highest;
    int32_t n_left = 0;
    for (int32_t i = 0; i < n_rows; i += LANES) {
        VInt key = int_load(keys + i), row = int_load(rows + i), count = int_load(counts + i);
        VMask goes_left = int_greater(limit, key);
        below = int_max(below, int_select(goes_left, key, lowest));
        above = int_min(above, int_select(goes_left, highest, key));
        uint32_t left = mask_bits(goes_left) & ((1u << MIN(n_rows - i, LANES)) - 1), right = left ^ ALL_LANES;
        int_store_chosen(right_rows + i - n_left, right, row);
        int_store_chosen(right_counts + i - n_left, right, count);
        int_store_chosen(rows + n_left, left, row);
        int_store_chosen(counts + n_left, left, count);
        n_left += count_bits(left);
    }
    append_right(rows + n_left, right_rows, n_rows - n_left, rows_beyond);
    append_right(counts + n_left, right_counts, n_rows - n_left, counts_beyond);
    return (Parting){int_highest(below), int_lowest(above), n_left};
}
