/* The kernels of boosting: losses, then the histogram of their rounded gradients, and prediction. */
#include "driver.h"

enum { MAX_ROWS = 300, ROOM = MAX_ROWS + 2 * LOOK_AHEAD, N_CLASSES = 3 };

static int32_t n_rows, rows[ROOM];
static double pulls[ROOM], hessians[ROOM];

static void run_losses(const BoostKernels *kernels) {
    static double scores[N_CLASSES][ROOM], shares[N_CLASSES][ROOM], targets[ROOM], out[ROOM];
    for (int32_t i = 0; i < n_rows; i++) {
        for (int c = 0; c < N_CLASSES; c++) scores[c][i] = 4 * draw_real();
        targets[i] = 700 * draw_real();
    }
    kernels->exponentials(targets, n_rows, out);
    RECORD("exponentials", out, n_rows);
    kernels->logarithms(out, n_rows, targets);
    RECORD("logarithms", targets, n_rows);
    kernels->softmax(scores[0], N_CLASSES, ROOM, n_rows, shares[0]);
    for (int c = 0; c < N_CLASSES; c++) RECORD("softmax", shares[c], n_rows);
    for (LossKind kind = SQUARED; kind <= MULTINOMIAL; kind++) {
        for (int32_t i = 0; i < n_rows; i++) targets[i] = kind < LOGISTIC ? 2 + draw_real() : draw(2);
        LossRows loss = {kind, 0.3, 1, targets, scores[0], n_rows};
        if (kind == MULTINOMIAL) loss.parameter = N_CLASSES, loss.scores = shares[1];
        kernels->derive(&loss, pulls, hessians);
        kernels->row_losses(&loss, out);
        RECORD("derive", pulls, n_rows);
        RECORD("derive", hessians, n_rows);
        RECORD("row_losses", out, n_rows);
    }
}

static int32_t round_gradients(const BoostKernels *kernels, uint64_t *cells) {
    double weights[ROOM];
    uint64_t cell_of[ROOM];
    int32_t every_row[ROOM];
    for (int32_t i = 0; i < n_rows; i++) weights[i] = draw(4), every_row[i] = i;
    Magnitudes magnitudes = kernels->weigh(weights, n_rows, pulls, hessians);
    RECORD("weigh", &magnitudes, 1);
    kernels->round_rows(&(Rounding){500, 500, draw(2) * 12345}, pulls, hessians, weights, 0, n_rows, cell_of);
    RECORD("round_rows", cell_of, n_rows);
    int32_t n_kept = kernels->gather_cells(every_row, n_rows, cell_of, rows, cells);
    RECORD("gather_cells", rows, n_kept);
    RECORD("gather_cells", cells, n_kept);
    return n_kept;
}

static void run_histograms(const BoostKernels *kernels) {
    static uint8_t panel[ROOM * PANEL_WIDTH];
    uint64_t cells[ROOM], sums[PANEL_WIDTH * CELLS_PITCH] = {0};
    int32_t planes[3 * MAX_BINS] = {0}, other[3 * MAX_BINS] = {0}, spare[ROOM];
    int32_t n_kept = round_gradients(kernels, cells), width = 1 + draw(PANEL_WIDTH);
    int32_t n_bins = BIN_GROUP * (1 + draw(MAX_BINS / BIN_GROUP));
    for (int32_t i = 0; i < n_rows * width; i++) panel[i] = draw(n_bins);
    uint64_t fetched[ROOM];
    Counted ways[] = {{rows, 0, n_kept, 1, NULL, cells}, {NULL, 0, n_kept, 0, cells, NULL}, {rows, 0, n_kept / 2, 0, cells, fetched}};
    for (int32_t i = n_kept; i < n_rows; i++) cells[i] = 0;
    kernels->count_panel(panel, width, &ways[draw(3)], sums);
    RECORD("count_panel", sums, width * CELLS_PITCH);
    /* Each column stands in for one block of a node. */
    int32_t n_blocks = 1 + draw(width < 3 ? width : 3), n_counted = 0;
    for (int32_t bin = 0; bin < n_bins; bin++) n_counted += sums[bin] & BLOCK_ROWS;
    for (int32_t b = 0; b < n_blocks; b++)
        kernels->empty_sums(sums + b * CELLS_PITCH, n_bins, (Block){b == 0, b == n_blocks - 1}, planes, MAX_BINS);
    expect("empty_sums", totals_at(planes, MAX_BINS, n_bins - 1).n_rows == n_blocks * n_counted);
    RECORD("empty_sums", planes, 3 * MAX_BINS);
    kernels->add_planes(planes, 3 * MAX_BINS, other);
    RECORD("add_planes", other, 3 * MAX_BINS);
    kernels->subtract_planes(planes, 2 * MAX_BINS, other);
    RECORD("subtract_planes", other, 3 * MAX_BINS);

    Judge judge = {totals_at(planes, MAX_BINS, n_bins - 1), 2, 1, .l2 = draw(2), .lowest = -1, .highest = 1};
    Cuts cuts = {planes, MAX_BINS, n_bins};
    float scores[MAX_BINS];
    if (draw(2)) judge.is_bounded = 1, cuts.direction = draw(3) - 1;
    if (draw(2)) cuts.skipped = totals_at(planes, MAX_BINS, 0);
    RECORD_ONE("score_cuts", kernels->score_cuts(&judge, &cuts, scores));
    RECORD("score_cuts", scores, n_bins);

    uint8_t goes_left[MAX_BINS];
    int32_t keys[ROOM] = {0}, shift = draw(2), cut = draw(n_bins);
    for (int32_t bin = 0; bin < MAX_BINS; bin++) goes_left[bin] = draw(2), keys[bin] = (draw(999) - 500) * MAX_BINS + bin;
    kernels->rank_keys(keys, cut, spare);
    RECORD("rank_keys", spare, cut);
    RECORD_ONE("part_rows", kernels->part_rows(panel, shift, cut, draw(2) ? goes_left : NULL, rows, n_kept, spare));
    RECORD("part_rows", rows, n_kept);
}

void run_boosting(const BoostKernels *kernels) {
    n_rows = 1 + draw(MAX_ROWS);
    run_losses(kernels);
    run_histograms(kernels);
}

void run_shallow(const ShallowKernels *kernels) {
    enum { N_TREES = TREES_PER_PASS + 1, N_MOVES = 9 };
    static const int8_t answers[] = {1, 6, 0, 127};
    const Narrowing narrowings[] = {{0, .first_rank = 20, .if_missing = INT8_MAX}, {0, .last_level = 3, .answers = answers}};
    uint16_t slot[SHEET_ROWS];
    int8_t sheet[2 * SHEET_ROWS];
    for (int row = 0; row < SHEET_ROWS; row++) slot[row] = draw(9) ? draw(draw(2) ? 4 : 400) : MISSING_RANK;
    kernels->narrow(narrowings, 2, slot, sheet);
    RECORD("narrow", sheet, 2 * SHEET_ROWS);

    Move moves[N_TREES][N_MOVES];
    ShallowTree trees[N_TREES];
    double totals[SHEET_ROWS] = {0};
    for (int tree = 0; tree < N_TREES; tree++) {
        for (int index = 0; index < N_MOVES; index++) {
            Move *move = moves[tree] + index;
            move->byte = draw(2), move->origin = draw(index + 1);
            move->mask = move->byte ? 1 << draw(SETS_PER_BYTE) : -1, move->bar = move->byte ? 0 : draw(256) - 128;
        }
        trees[tree] = (ShallowTree){moves[tree], N_MOVES, pulls + tree};
    }
    for (int i = 0; i <= N_TREES + N_MOVES; i++) pulls[i] = draw_real();
    kernels->add_trees(trees, N_TREES, 1, sheet, 1 + draw(SHEET_ROWS), totals);
    RECORD("add_trees", totals, SHEET_ROWS);
}
