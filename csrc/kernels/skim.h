/* Screens a tiny node with a column in each lane, straight from the row-major ranks. No lane is left idle for
 * lack of rows, and nothing is done per column. */

enum {
    /* A cut's place in the order that breaks ties: by column, missing right before left, rows on the left, row. */
    ROW_BITS = 5,
    SIDE_SHIFT = 2 * ROW_BITS,
    POSITION_SHIFT = SIDE_SHIFT + 1,
};

/* Fetches and estimates one vector of lanes. For each such vector, `Skim.keys` and `Skim.estimates` hold one
 * vector per row. */
INLINE VFloat skim_vector(const Screen *screen, Skim *skim, const int32_t *packed, int32_t n_rows, int32_t lane,
                          int missing_left) {
    int32_t *keys = skim->keys + lane * n_rows, n_real = missing_left ? skim->n_lanes - lane : skim->n_columns - lane;
    uint32_t columns[LANES], offsets[LANES];
    VInt position = missing_left ? int_load(skim->positions + lane) : int_add(int_iota(), int_splat(lane));
    position = int_select(first_lanes(n_real), position, int_splat(0));
    int_store(skim->positions + lane, position);
    VInt column = missing_left ? int_gather((const uint8_t *)skim->columns, (uint32_t *)skim->positions + lane, 4)
                               : int_select(first_lanes(n_real), int_load(skim->columns + lane), int_splat(0));
    int_store((int32_t *)columns, column);
    VInt start = int_gather((const uint8_t *)&skim->fields->start, columns, sizeof(Field));
    VInt own_bits = int_gather((const uint8_t *)&skim->fields->own_bits, columns, sizeof(Field));
    own_bits = int_select(first_lanes(n_real), own_bits, int_splat(0));
    int_store((int32_t *)offsets, int_shift_right(start, 1));

    /* Missing has rank 0, which wraps around to the top. */
    VInt shift = int_and(start, int_splat(!missing_left)), low = int_splat(INT32_MAX), high = int_splat(0);
    for (int32_t i = 0; i < n_rows; i++) {
        VInt key = int_and(int_sub(int_gather(skim->ranks + skim->places[i], offsets, 1), shift), own_bits);
        int_store(keys + i * LANES, key);
        low = int_min(low, key), high = int_max(high, key);
    }
    if (!missing_left) {
        uint32_t varies = mask_bits(int_greater(high, low)), constant = ~varies & mask_bits(first_lanes(n_real));
        uint32_t has_missing = varies & mask_bits(int_greater(int_add(high, shift), own_bits));
        int_store_chosen(skim->constant + skim->n_constant, constant, column);
        int_store_chosen(skim->positions + skim->n_lanes, has_missing, position);
        skim->n_constant += count_bits(constant), skim->n_lanes += count_bits(has_missing);
    }

    VFloat top = float_splat(NO_CUT);
    for (int32_t i = 0; i < n_rows; i++) {
        VInt limits = int_add(int_load(keys + i * LANES), int_splat(1));
        VFloat estimate = packed ? estimate_packed(screen, sum_below(limits, keys, packed, 0, n_rows, ACROSS))
                                 : estimate_below(screen, limits, keys, screen->logarithmic, ACROSS);
        float_store(skim->estimates + lane * n_rows + i * LANES, estimate);
        top = float_max(top, estimate);
    }
    return top;
}

INLINE int32_t whole_vectors(int32_t count) { return (count + LANES - 1) / LANES * LANES; }

/* The columns take the first lanes, with missing on the right. Each with missing values here then takes another. */
INLINE float skim_lanes(const Screen *screen, Skim *shared, const int32_t *packed, int32_t n_rows) {
    const Screen local = *screen; /* lets the compiler keep their fields in registers */
    Skim skim = *shared;
    VFloat top = float_splat(NO_CUT);
    int32_t lane = 0;
    skim.n_constant = 0, skim.n_lanes = whole_vectors(skim.n_columns);
    for (; lane < skim.n_columns; lane += LANES)
        top = float_max(top, skim_vector(&local, &skim, packed, n_rows, lane, 0));
    for (; lane < skim.n_lanes; lane += LANES)
        top = float_max(top, skim_vector(&local, &skim, packed, n_rows, lane, 1));
    shared->n_constant = skim.n_constant, shared->n_lanes = skim.n_lanes;
    return float_highest(top);
}

static float skim_columns(const Screen *screen, Skim *skim) {
    int32_t packed[ALL_PAIRS_LIMIT];
    if (!screen->packs) return skim_lanes(screen, skim, NULL, screen->n_rows);
    pack_rows(screen, packed);
    /* Loops of a known length cost the most common nodes no mispredicted branches. */
    if (screen->n_rows == 3) return skim_lanes(screen, skim, packed, 3);
    if (screen->n_rows == 4) return skim_lanes(screen, skim, packed, 4);
    return skim_lanes(screen, skim, packed, screen->n_rows);
}

/* Lists each open cut's place in the order, and the rows on the other side from the first row. */
INLINE int32_t list_open_cuts(const Skim *skim, int32_t n_rows, float bar, int32_t *orders, int32_t *sides) {
    int32_t *open_vectors = skim->open_vectors, n_open = 0, count = 0;
    for (int32_t lane = 0; lane < skim->n_lanes; lane += LANES)
        for (int32_t i = 0; i < n_rows; i++) {
            open_vectors[n_open] = lane << ROW_BITS | i;
            VFloat estimate = float_load(skim->estimates + lane * n_rows + i * LANES);
            n_open += mask_bits(float_at_least(estimate, float_splat(bar))) != 0;
        }
    /* One sum gives both the set of rows and their number. */
#define ROW(i) (1 << SKIM_LIMIT | 1 << (i))
#define FOUR_ROWS(i) ROW(i), ROW(i + 1), ROW(i + 2), ROW(i + 3)
    static const int32_t marks[SKIM_LIMIT] = {FOUR_ROWS(0), FOUR_ROWS(4), FOUR_ROWS(8), FOUR_ROWS(12)};
#undef FOUR_ROWS
#undef ROW
    VInt all_rows = int_splat((1 << n_rows) - 1), one = int_splat(1);
    for (int32_t v = 0; v < n_open; v++) {
        int32_t lane = open_vectors[v] >> ROW_BITS, i = open_vectors[v] & ((1 << ROW_BITS) - 1);
        const int32_t *keys = skim->keys + lane * n_rows;
        VInt left = sum_below(int_add(int_load(keys + i * LANES), one), keys, marks, 0, n_rows, ACROSS);
        VInt rows = int_and(left, all_rows), n_left = int_shift_right(left, SKIM_LIMIT);
        VInt order =
            int_add(int_shift_left(int_load(skim->positions + lane), POSITION_SHIFT),
                    int_add(int_shift_left(n_left, ROW_BITS), int_splat((lane >= skim->n_columns) << SIDE_SHIFT | i)));
        uint32_t open =
            mask_bits(float_at_least(float_load(skim->estimates + lane * n_rows + i * LANES), float_splat(bar)));
        int_store_chosen(orders + count, open, order);
        int_store_chosen(sides + count, open,
                         int_select(int_equal(int_and(rows, one), one), int_sub(all_rows, rows), rows));
        count += count_bits(open);
    }
    return count;
}

static int32_t open_skimmed(const Skim *skim, int32_t n_rows, float bar, SkimmedCut *cuts) {
    int32_t *orders = skim->orders, *sides = skim->sides, n_cuts = 0;
    int32_t count = list_open_cuts(skim, n_rows, bar, orders, sides);
    VInt none = int_splat(INT32_MAX);
    /* Takes the first cut, and drops all that part the rows as it does. */
    while (count) {
        VInt first = none, side = int_splat(0);
        for (int32_t i = 0; i < count; i += LANES)
            first = int_min(first, int_select(first_lanes(count - i), int_load(orders + i), none));
        int32_t order = int_lowest(first);
        for (int32_t i = 0; i < count; i += LANES) {
            VMask is_first = mask_and(first_lanes(count - i), int_equal(int_load(orders + i), int_splat(order)));
            side = int_add_where(side, is_first, int_load(sides + i));
        }
        side = int_splat(int_sum(side));
        cuts[n_cuts++] = (SkimmedCut){skim->columns[order >> POSITION_SHIFT], order >> SIDE_SHIFT & 1,
                                      order & ((1 << ROW_BITS) - 1)};
        int32_t n_kept = 0;
        for (int32_t i = 0; i < count; i += LANES) {
            VInt own_orders = int_load(orders + i), own_sides = int_load(sides + i);
            uint32_t kept = mask_bits(first_lanes(count - i)) & ~mask_bits(int_equal(own_sides, side));
            int_store_chosen(orders + n_kept, kept, own_orders);
            int_store_chosen(sides + n_kept, kept, own_sides);
            n_kept += count_bits(kept);
        }
        count = n_kept;
    }
    return n_cuts;
}
