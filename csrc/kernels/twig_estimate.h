/* How the cuts of a twig are estimated. The estimates are so close that they mostly leave one cut open, or only cuts
 * that tie, and then the criterion need not look at the node at all.
 *
 * Each row's target becomes a whole *grade*, and its amount is its weight times its grade less the mean grade. A
 * cut's estimate is the square of the amounts on its left, over the product of the two sides' weights. */

enum {
    /* A node's weight times the range of its grades. Any sum of amounts then fits its part of a word. */
    GRADE_ROOM = 1 << 24,
    /* Gini gains are fractions. Up to this weight float32 tells any two apart, so equal estimates are ties. */
    EXACT_WEIGHT_LIMIT = 42,
};

#define ESTIMATE_ROUNDING 0x1p-20f

/* Calls a function with a bound on the rows that is a constant for the commonest nodes, which unrolls its loops. */
#define FOR_SIZE(n_rows, function, ...)                         \
    ((n_rows) <= 4           ? function(__VA_ARGS__, 4)         \
     : (n_rows) <= TINY_ROWS ? function(__VA_ARGS__, TINY_ROWS) \
                             : function(__VA_ARGS__, n_rows))

INLINE int has_exact_estimates(const Twig *twig) { return !twig->root_error && twig->weight <= EXACT_WEIGHT_LIMIT; }

/* How far below `top` the estimate of a cut could be that is as good. */
INLINE float allowance_for(const Twig *twig, float top, float most_root) {
    return 2 * twig->root_error * most_root + ESTIMATE_ROUNDING * top;
}

INLINE float float_first(VFloat a) {
    float lanes[LANES];
    float_store(lanes, a);
    return lanes[0];
}

INLINE VFloat over_product(const Twig *twig, VFloat numerator, VFloat left) {
    VFloat product = float_mul(left, float_sub(float_splat((float)twig->weight), left));
    return float_select(float_at_least(product, float_splat(1)), float_div(numerator, product), float_splat(NO_CUT));
}

INLINE VFloat estimate_packed(const Twig *twig, VInt both) {
    VFloat excess = float_of_int(int_shift_right(both, TWIG_WEIGHT_BITS));
    return over_product(twig, float_mul(excess, excess), float_of_int(int_and(both, int_splat(TWIG_WEIGHT_LIMIT))));
}

/* The gain plus a constant: each side's squared class totals over its weight, as one fraction of whole numbers. */
INLINE void estimate_classes(const Twig *twig, const VInt *limits, int n_vectors, const int32_t *keys,
                             VFloat *estimates) {
    VInt zero = int_splat(0), weight[2] = {zero, zero}, squares[2] = {zero, zero}, surplus[2] = {zero, zero};
    for (int32_t c = 0, start = 0; c < twig->n_groups; start += twig->groups[c++].n_rows) {
        VInt left[2] = {zero, zero}, total = int_splat(twig->groups[c].count);
        add_below(limits, n_vectors, keys, twig->counts, start, start + twig->groups[c].n_rows, left);
        for (int v = 0; v < n_vectors; v++) {
            weight[v] = int_add(weight[v], left[v]);
            squares[v] = int_add(squares[v], int_mul(left[v], left[v]));
            surplus[v] = int_add(surplus[v], int_mul(total, int_sub(total, int_add(left[v], left[v]))));
        }
    }
    for (int v = 0; v < n_vectors; v++) {
        VInt numerator = int_add(int_mul(squares[v], int_splat(twig->weight)), int_mul(surplus[v], weight[v]));
        estimates[v] = over_product(twig, float_of_int(numerator), float_of_int(weight[v]));
    }
}
