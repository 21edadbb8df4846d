/* Histograms of cells, the scores of their cuts, and the rows on either side of one. */

static int32_t gather_cells(const int32_t *rows, int32_t n_rows, const uint64_t *cell_of, int32_t *kept, uint64_t *cells) {
    size_t n_kept = 0;
    for (int32_t i = 0; i < n_rows; i++) {
        int32_t row = rows[i];
        uint64_t cell = cell_of[row];
        kept[n_kept] = row, cells[n_kept] = cell;
        n_kept += cell & 1;
    }
    return (int32_t)n_kept;
}

/* One load serves four bytes, since the additions need all the loads that a core can make. */
INLINE void count_row(const uint8_t *bytes, size_t width, uint64_t cell, uint64_t *sums) {
    size_t byte = 0;
    for (; byte + 4 <= width; byte += 4) {
        size_t word = (uint32_t)load_unaligned(bytes + byte);
        for (size_t place = 0; place < 4; place++) sums[(byte + place) * CELLS_PITCH + (word >> 8 * place & 255)] += cell;
    }
    for (; byte < width; byte++) sums[byte * CELLS_PITCH + bytes[byte]] += cell;
}

INLINE void count_rows(const uint8_t *panel, size_t width, Counted counted, int is_run, int keeps, uint64_t *sums) {
    for (size_t i = 0; i < (size_t)counted.n_rows; i++) {
        size_t row = is_run ? (uint32_t)counted.first_row + i : (uint32_t)counted.rows[i];
        uint64_t cell = is_run || keeps ? counted.cell_of_row[row] : counted.cells[i];
        if (keeps) counted.cells[i] = cell;
        if (!is_run) {
            size_t ahead = (uint32_t)counted.rows[i + LOOK_AHEAD];
            PREFETCH(panel + ahead * width);
            if (width & (width - 1)) PREFETCH(panel + ahead * width + width - 1); /* it may lie in two cache lines */
            if (keeps) PREFETCH(counted.cell_of_row + ahead);
        }
        count_row(panel + row * width, width, cell, sums);
    }
}

INLINE void count_width(const uint8_t *panel, size_t width, const Counted *counted, uint64_t *sums) {
    if (!counted->rows)
        count_rows(panel, width, *counted, 1, 0, sums);
    else if (counted->has_cells)
        count_rows(panel, width, *counted, 0, 0, sums);
    else
        count_rows(panel, width, *counted, 0, 1, sums);
}

static void count_panel(const uint8_t *panel, int width, Counted *counted, uint64_t *sums) {
#define UNROLLED(width) case width: count_width(panel, width, counted, sums); break
    switch (width) {
        UNROLLED(1); UNROLLED(2); UNROLLED(3); UNROLLED(4); UNROLLED(5); UNROLLED(6); UNROLLED(7);
        UNROLLED(8); UNROLLED(9); UNROLLED(10); UNROLLED(11); UNROLLED(12); UNROLLED(13); UNROLLED(PANEL_WIDTH);
    }
#undef UNROLLED
    counted->has_cells = 1;
}

/* Takes one vector of a plane's amounts. The last block makes them running totals, and carries those on in `before`. */
INLINE void extend_plane(VInt amounts, VInt *before, int is_first, int is_last, int32_t *plane) {
    if (!is_first) amounts = int_add(amounts, int_load(plane));
    if (is_last) {
        VInt within = int_running_sum(amounts);
        amounts = int_add(within, *before);
        *before = int_add(*before, int_splat_last(within));
    }
    int_store(plane, amounts);
}

INLINE void unpack_sums(uint64_t *sums, int32_t n_bins, int is_first, int is_last, int32_t *planes, size_t pitch) {
    enum { IN_LOW = 32 - COUNT_BITS, IN_HIGH = HESSIAN_BITS - IN_LOW }; /* the hessian's bits in each half */
    VInt pulls = int_splat(0), hessians = pulls, counts = pulls;
    for (int32_t bin = 0; bin < n_bins; bin += LANES) {
        VInt low = int_load_low_halves(sums + bin), high = int_load_high_halves(sums + bin);
        int_store((int32_t *)(sums + bin), int_splat(0));
        int_store((int32_t *)(sums + bin) + LANES, int_splat(0));
        VInt hessian = int_add(int_and(int_shift_right(low, COUNT_BITS), int_splat((1 << IN_LOW) - 1)),
                               int_shift_left(int_and(high, int_splat((1 << IN_HIGH) - 1)), IN_LOW));
        extend_plane(int_shift_right(high, IN_HIGH), &pulls, is_first, is_last, planes + bin);
        extend_plane(hessian, &hessians, is_first, is_last, planes + pitch + bin);
        extend_plane(int_and(low, int_splat(BLOCK_ROWS)), &counts, is_first, is_last, planes + 2 * pitch + bin);
    }
}

static void empty_sums(uint64_t *sums, int32_t n_bins, Block block, int32_t *planes, size_t pitch) {
    if (block.is_first && block.is_last)
        unpack_sums(sums, n_bins, 1, 1, planes, pitch);
    else if (!block.is_first && !block.is_last)
        unpack_sums(sums, n_bins, 0, 0, planes, pitch);
    else
        unpack_sums(sums, n_bins, block.is_first, block.is_last, planes, pitch);
}

static void add_planes(const int32_t *from, size_t size, int32_t *to) {
    for (size_t i = 0; i < size; i += LANES) int_store(to + i, int_add(int_load(to + i), int_load(from + i)));
}

static void subtract_planes(const int32_t *from, size_t size, int32_t *to) {
    for (size_t i = 0; i < size; i += LANES) int_store(to + i, int_sub(int_load(to + i), int_load(from + i)));
}

INLINE VFloat bounded_step(const Judge *judge, VFloat pull, VFloat hessian) {
    VFloat step = float_div(pull, float_max(hessian, float_splat(1)));
    return float_min(float_max(step, float_splat(judge->lowest)), float_splat(judge->highest));
}

/* What one side gains by taking `step` in place of the node's. */
INLINE VFloat gain_of_step(const Judge *judge, VFloat pull, VFloat hessian, VFloat step) {
    VFloat old = float_splat(judge->step);
    return float_mul(float_sub(step, old), float_sub(float_add(pull, pull), float_mul(hessian, float_add(step, old))));
}

/* Without bounds, a score is the gain per unit of the node's hessian, less a constant. It is worked out from
 * the left side's excess over its share of the pull, which keeps float32 from cancelling. */
INLINE float scan_cuts(Judge judge, Cuts cuts, int is_bounded, int skips, float *scores) {
    const int32_t *pulls = cuts.planes, *hessians = pulls + cuts.pitch, *counts = hessians + cuts.pitch;
    Totals skipped = skips ? cuts.skipped : (Totals){0, 0, 0};
    VInt too_few = int_splat(judge.min_rows - 1 + skipped.n_rows);
    VInt too_many = int_splat(judge.node.n_rows - judge.min_rows + 1 + skipped.n_rows);
    VInt best = int_splat(0);
    for (int32_t bin = 0; bin < cuts.n_bins; bin += LANES) {
        VInt pull = int_sub(int_load(pulls + bin), int_splat(skipped.pull)), count = int_load(counts + bin);
        VInt left = int_sub(int_load(hessians + bin), int_splat(skipped.hessian));
        VInt right = int_sub(int_splat(judge.node.hessian), left);
        VMask allowed = mask_and(mask_and(int_greater(count, too_few), int_greater(too_many, count)),
                                 int_greater(int_min(left, right), int_splat(judge.min_hessian - 1)));
        VFloat left_pull = float_of_int(pull), score;
        VFloat left_hessian = float_add(float_of_int(left), float_splat(judge.l2));
        VFloat right_hessian = float_add(float_of_int(right), float_splat(judge.l2));
        if (is_bounded) {
            VFloat right_pull = float_of_int(int_sub(int_splat(judge.node.pull), pull));
            VFloat left_step = bounded_step(&judge, left_pull, left_hessian);
            VFloat right_step = bounded_step(&judge, right_pull, right_hessian);
            VFloat rise = float_mul(float_sub(right_step, left_step), float_splat(cuts.direction));
            allowed = mask_and(allowed, float_at_least(rise, float_splat(0)));
            score = float_add(gain_of_step(&judge, left_pull, left_hessian, left_step),
                              gain_of_step(&judge, right_pull, right_hessian, right_step));
        } else {
            VFloat excess = float_sub(left_pull, float_mul(left_hessian, float_splat(judge.step)));
            score = float_div(float_mul(excess, excess), float_mul(left_hessian, right_hessian));
        }
        VInt kept = int_add_where(int_splat(0), allowed, float_bits(score)); /* positive floats sort as integers */
        best = int_max(best, kept);
        if (scores) float_store(scores + bin, float_of_bits(kept));
    }
    return float_highest(float_of_bits(best));
}

static float score_cuts(const Judge *judge, const Cuts *cuts, float *scores) {
    if (judge->is_bounded) return scan_cuts(*judge, *cuts, 1, 1, scores);
    if (scores || cuts->skipped.n_rows) return scan_cuts(*judge, *cuts, 0, 1, scores);
    return scan_cuts(*judge, *cuts, 0, 0, NULL);
}

/* Comparing all pairs has no branch to mispredict, and beats sorting up to MAX_BINS keys. */
static void rank_keys(const int32_t *keys, int32_t size, int32_t *places) {
    for (int32_t first = 0; first < size; first += 2 * LANES) {
        VInt own[2] = {int_load(keys + first), int_load(keys + first + LANES)}, below[2] = {int_splat(0), int_splat(0)};
        for (int32_t other = 0; other < size; other++)
            for (int half = 0; half < 2; half++)
                below[half] = int_add_where(below[half], int_greater(own[half], int_splat(keys[other])), int_splat(-1));
        for (int half = 0; half < 2; half++) int_store(places + first + half * LANES, int_sub(int_splat(0), below[half]));
    }
}

INLINE int32_t part_by(const uint8_t *bins, int shift, int cut, const uint8_t *goes_left, int32_t *rows, int32_t n_rows,
                       int32_t *spare) {
    size_t n_left = 0, i = 0;
    for (; i + LANES <= (size_t)n_rows; i += LANES) {
        uint32_t left = 0;
        if (goes_left) {
            for (int lane = LANES; lane--;) left = 2 * left + goes_left[bins[rows[i + lane]]];
        } else {
            VInt found = int_sub(int_gather(bins, (const uint32_t *)rows + i, 1), int_splat(shift));
            left = mask_bits(int_greater(int_splat(cut + 1), int_and(found, int_splat(255))));
        }
        VInt these = int_load(rows + i);
        int_store_chosen(spare + (i - n_left), left ^ ((1u << LANES) - 1), these);
        int_store_chosen(rows + n_left, left, these);
        n_left += count_bits(left);
    }
    for (; i < (size_t)n_rows; i++) {
        int32_t row = rows[i];
        spare[i - n_left] = rows[n_left] = row;
        n_left += goes_left ? goes_left[bins[row]] : (uint8_t)(bins[row] - shift) <= cut;
    }
    memcpy(rows + n_left, spare, (n_rows - n_left) * sizeof *rows);
    return (int32_t)n_left;
}

static int32_t part_rows(const uint8_t *bins, int shift, int cut, const uint8_t *goes_left, int32_t *rows,
                         int32_t n_rows, int32_t *spare) {
    if (goes_left) return part_by(bins, 0, 0, goes_left, rows, n_rows, spare);
    return part_by(bins, shift, cut, NULL, rows, n_rows, spare);
}
