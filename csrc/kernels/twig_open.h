/* Opens a twig: finds its rows, and grades their targets. */

enum {
    /* Up to here, it can pay to estimate every way to part the rows. */
    ALL_SUBSETS_LIMIT = 7,
    SUBSETS_PER_COLUMN = 4,
};

/* Below this the criterion's own sums lose digits. */
#define LEAST_TARGET_RANGE 0x1p-300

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
    if (twig->finder) {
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
