/* Gains in float32, from the totals left of a cut. criterion.pyx allows for their rounding errors.
 *
 * Each channel adds a term for each side, convex in the side's excess d and weight w:
 *     square       d^2 / w
 *     logarithmic  (m + d) log(1 + d / m) - d,  where m = rate * w
 * The excess on the right is minus that on the left. */

#define NO_CUT (-INFINITY)
/* Keeps divisions and logarithms finite; far below the rounding errors allowed for. */
#define TINY 1e-12f

/* The natural logarithm of a positive number, by the series of atanh after scaling to within sqrt(2) of 1. */
INLINE VFloat float_log(VFloat x) {
    const int32_t sqrt_half_bits = 0x3f3504f3;
    VFloat one = float_splat(1);
    VInt exponent = int_shift_right(int_sub(float_bits(x), int_splat(sqrt_half_bits)), 23);
    VFloat near_one = float_of_bits(int_sub(float_bits(x), int_shift_left(exponent, 23)));
    VFloat s = float_div(float_sub(near_one, one), float_add(near_one, one)), s2 = float_mul(s, s);
    VFloat series = float_add(float_splat(2.0f / 5), float_mul(s2, float_splat(2.0f / 7)));
    series = float_add(float_splat(2.0f / 3), float_mul(s2, series));
    series = float_add(float_splat(2), float_mul(s2, series));
    return float_add(float_mul(s, series), float_mul(float_of_int(exponent), float_splat(0.69314718f)));
}

INLINE VFloat float_negate(VFloat a) { return float_sub(float_splat(0), a); }

/* Both sides' logarithmic terms, given the amounts m that each would hold at the node's rate. */
INLINE VFloat log_terms(VFloat excess, VFloat left_mass, VFloat right_mass) {
    VFloat tiny = float_splat(TINY);
    VFloat left = float_max(float_add(left_mass, excess), tiny), right = float_max(float_sub(right_mass, excess), tiny);
    return float_add(float_mul(left, float_log(float_div(left, float_max(left_mass, tiny)))),
                     float_mul(right, float_log(float_div(right, float_max(right_mass, tiny)))));
}

INLINE VFloat excess_of(const Channel *channel, VInt sum, VFloat weight) {
    return float_sub(float_of_int(sum), float_mul(float_splat(channel->mean), weight));
}

INLINE VMask weighs_enough(const Screen *screen, VInt left, VInt right) {
    return int_greater(int_min(left, right), int_splat(screen->min_weight - 1));
}

/* Estimates one cut per lane. `sums` holds the left totals of the scored channels, `pitch` apart. */
INLINE VFloat estimate_cuts(const Screen *screen, int logarithmic, int32_t n_scored, const int32_t *sums, size_t pitch,
                            VInt weight) {
    const Channel *channels = screen->channels + screen->first_scored;
    VInt total = int_splat(screen->total_weight), rest = int_sub(total, weight);
    VFloat left = float_of_int(weight), right = float_of_int(rest), gain = float_splat(0);
    for (int32_t c = 0; c < n_scored; c++) {
        VFloat excess = excess_of(channels + c, int_load(sums + c * pitch), left), rate = float_splat(channels[c].rate);
        VFloat terms =
            logarithmic ? log_terms(excess, float_mul(rate, left), float_mul(rate, right)) : float_mul(excess, excess);
        gain = c ? float_add(gain, terms) : terms;
    }
    if (logarithmic) gain = float_max(gain, float_splat(0));
    else gain = float_div(float_mul(gain, float_of_int(total)), float_max(float_mul(left, right), float_splat(1)));
    return float_select(weighs_enough(screen, weight, rest), gain, float_splat(NO_CUT));
}

/* The logarithmic terms for an excess, with each side as light as that excess allows. */
INLINE VFloat log_terms_at_most(const Channel *channel, VFloat excess, VFloat left_mass, VFloat right_mass) {
    VFloat lack = float_negate(excess), mass_per_excess = float_splat(channel->rate / channel->slope);
    left_mass = float_max(left_mass, float_max(lack, float_mul(excess, mass_per_excess)));
    right_mass = float_max(right_mass, float_max(excess, float_mul(lack, mass_per_excess)));
    return log_terms(excess, left_mass, right_mass);
}

/* Bounds the cuts inside one bucket per lane. `sums` and `weights` hold the totals up to each bucket's end,
 * so those up to its start stand one entry earlier; `rises` holds the sum of each bucket's positive amounts.
 *
 * Inside a bucket a channel's excess climbs at most by its rise, and each side weighs at least what lies
 * outside the bucket. Near a column's ends that is nothing, so the slope limits the terms instead. */
INLINE VFloat bound_buckets(const Screen *screen, int logarithmic, int32_t n_scored, const int32_t *sums,
                            const int32_t *rises, size_t pitch, const int32_t *weights) {
    const Channel *channels = screen->channels + screen->first_scored;
    VInt total = int_splat(screen->total_weight), least = int_splat(screen->min_weight);
    VInt before = int_load(weights - 1), through = int_load(weights);
    VFloat start = float_of_int(before), end = float_of_int(through), inside = float_of_int(int_sub(through, before));
    VFloat left = float_of_int(int_max(before, least)), right = float_of_int(int_max(int_sub(total, through), least));
    VFloat gain = float_splat(0), steepest = gain;
    for (int32_t c = 0; c < n_scored; c++) {
        const Channel *channel = channels + c;
        VInt sum_before = int_load(sums + c * pitch - 1), sum_through = int_load(sums + c * pitch);
        VFloat rise;
        if (screen->amounts)
            rise = float_add(float_of_int(int_load(rises + c * pitch)),
                             float_mul(inside, float_splat(MAX(-channel->mean, 0))));
        else rise = float_mul(float_of_int(int_sub(sum_through, sum_before)), float_splat(1 - channel->mean));
        VFloat high = float_add(excess_of(channel, sum_before, start), rise);
        VFloat low = float_sub(excess_of(channel, sum_through, end), rise);
        if (logarithmic) {
            VFloat left_mass = float_mul(float_splat(channel->rate), left),
                   right_mass = float_mul(float_splat(channel->rate), right);
            gain = float_add(gain, float_max(log_terms_at_most(channel, high, left_mass, right_mass),
                                             log_terms_at_most(channel, low, left_mass, right_mass)));
        } else {
            VFloat peak = float_max(high, float_negate(low));
            gain = float_add(gain, float_mul(peak, peak));
            steepest = float_add(steepest, float_mul(peak, float_splat(channel->slope)));
        }
    }
    if (!logarithmic)
        gain = float_add(float_min(float_div(gain, left), steepest), float_min(float_div(gain, right), steepest));
    VMask has_cuts = mask_and(int_greater(through, before), weighs_enough(screen, through, int_sub(total, before)));
    return float_select(has_cuts, float_max(gain, float_splat(0)), float_splat(NO_CUT));
}
