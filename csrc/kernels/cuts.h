/* Screens single cuts, each with a pass of masked sums. */

/* Writes each channel's total left of a cut to `sums`, `pitch` apart. Returns the weight on the left. */
INLINE int32_t total_left(const Screen *screen, const int32_t *keys, int32_t cut, int32_t *sums, size_t pitch) {
    int32_t weight = 0;
    for (int32_t c = 0, start = 0; c < screen->n_channels; start = screen->channels[c++].stop) {
        if (screen->amounts) {
            weight = sum_two_left(keys, screen->weights, screen->amounts + c * screen->pitch, 0, screen->n_rows, cut,
                                  sums + c * pitch);
        } else {
            weigh_left(keys, screen->weights, start, screen->channels[c].stop, cut, sums + c * pitch);
            weight += sums[c * pitch];
        }
    }
    return weight;
}

static void screen_cuts(const Screen *screen, Trial *trials, int32_t n_trials) {
    int32_t weights[LANES] = {0}, *sums = screen->scratch, *scored = sums + screen->first_scored * LANES;
    float estimates[LANES];
    for (; n_trials > 0; trials += LANES, n_trials -= LANES) {
        int32_t count = MIN(n_trials, LANES);
        for (int32_t t = 0; t < count; t++)
            weights[t] = total_left(screen, trials[t].keys, trials[t].cut, sums + t, LANES);
        float_store(estimates,
                    estimate_cuts(screen, screen->logarithmic, screen->n_scored, scored, LANES, int_load(weights)));
        for (int32_t t = 0; t < count; t++) trials[t].top_bound = trials[t].top_estimate = estimates[t];
    }
}
