/* Parts the rows of the open twig. */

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
