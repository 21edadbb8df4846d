/* The kernels of prediction and explanation, on random rows and complete trees. */
#include "driver.h"

enum { MAX_ROWS = BITMAP_ROWS, N_COLUMNS = 4, DEPTH = 6, N_NODES = 2 << DEPTH, N_THRESHOLDS = 31 };
enum { TILE_SIZE = (N_STOP_SLOTS + N_COLUMNS) * TILE_ROWS, N_TOP_SPLITS = 7 };

static const uint32_t level_pool[] = {1, 4, 5, 11};
static const LevelSet some_levels = {0, -4};

static size_t n_rows;
static ptrdiff_t column_stride;
static Source sources[N_COLUMNS];
static uint16_t tiles[MAX_ROWS / TILE_ROWS * TILE_SIZE];
static double doubles[MAX_ROWS][N_COLUMNS];
static Walks walks;

static void draw_rows(void) {
    static float floats[N_COLUMNS][MAX_ROWS];
    n_rows = draw(8) ? 1 + draw(MAX_ROWS) : 1;
    column_stride = (ptrdiff_t[]){0, sizeof(double), sizeof *floats}[draw(3)];
    for (int c = 0; c < N_COLUMNS; c++) {
        for (size_t row = 0; row < n_rows; row++) floats[c][row] = doubles[row][c] = draw(9) ? draw(20) : NAN;
        int is_double = column_stride ? column_stride == sizeof(double) : draw(2);
        sources[c] = is_double ? (Source){(char *)(doubles[0] + c), sizeof *doubles, 1} : (Source){(char *)floats[c], 4, 0};
    }
}

/* Lays out a subtree in preorder, and returns the node after it. */
static uint32_t draw_plain(PlainNode *nodes, uint32_t at, int depth) {
    nodes[at] = (PlainNode){.threshold = NAN};
    if (depth == DEPTH || (depth && !draw(5))) return at + 1;
    nodes[at].question = draw(N_COLUMNS << FLAG_BITS);
    if (nodes[at].question & ON_LEVELS) nodes[at].levels = some_levels;
    else nodes[at].threshold = draw(20);
    uint32_t right = draw_plain(nodes, at + 1, depth + 1);
    nodes[at].right = right - at;
    return draw_plain(nodes, right, depth + 1);
}

static uint32_t step_naively(const PlainNode *nodes, uint32_t at, size_t row) {
    PlainNode node = nodes[at];
    double value = doubles[row][node.question >> FLAG_BITS];
    int goes_left = node.question & MISSING_LEFT;
    if (node.question & ON_LEVELS)
        for (int i = 0; i < -some_levels.size; i++) goes_left ^= value == level_pool[i];
    else if (!isnan(value)) goes_left = value <= node.threshold;
    return at + (goes_left ? 1 : node.right);
}

/* A row stops at its leaf, or at the first node that too few rows reach. */
static void check_sifted(const PlainNode *nodes, const uint32_t *reached) {
    uint32_t crowd[N_NODES] = {0}, at;
    for (size_t row = 0; row < n_rows; row++)
        for (at = 1; nodes[at].right; at = step_naively(nodes, at, row)) crowd[at]++;
    for (size_t row = 0; row < n_rows; row++) {
        for (at = 1; crowd[at] >= MIN_CROWD;) at = step_naively(nodes, at, row);
        expect("sift_plain", reached[row] == (nodes[at].right ? at : at | FINISHED));
    }
}

static void run_plain(const WalkKernels *kernels) {
    PlainNode nodes[N_NODES] = {{.threshold = NAN}};
    draw_plain(nodes, 1, 0);
    walks.size = n_rows;
    for (uint32_t row = 0; row < n_rows; row++) walks.node[row] = 1, walks.row[row] = row;
    if (draw(2)) {
        kernels->sift_plain(nodes, level_pool, sources, column_stride, 0, n_rows, 1, walks.node);
        check_sifted(nodes, walks.node);
    }
    kernels->descend_plain(nodes, level_pool, sources, column_stride, 0, &walks);
    RECORD("descend_plain", walks.node, n_rows);
}

static void run_encode(const WalkKernels *kernels) {
    static const uint16_t one_bucket[] = {0};
    double thresholds[2 * N_THRESHOLDS + 1];
    Slot slots[N_COLUMNS];
    for (int i = 0; i <= 2 * N_THRESHOLDS; i++) thresholds[i] = i < N_THRESHOLDS ? i * 0.5 : INFINITY;
    for (int c = 0; c < N_COLUMNS; c++)
        slots[c] = (Slot){.kind = c % 3, .column = c, .n_thresholds = c ? N_THRESHOLDS : 5, .window = N_THRESHOLDS + 1,
                          .thresholds = thresholds, .rank_of_bucket = one_bucket};
    memset(tiles, 0, sizeof tiles);
    kernels->encode(slots, N_COLUMNS, sources, 0, n_rows, tiles + N_STOP_SLOTS * TILE_ROWS, TILE_SIZE);
    record("encode", tiles, sizeof tiles);
}

static Question draw_question(void) {
    Question question = {.mask = draw(2) ? MAX_RANK : UINT16_MAX};
    question.slot = (N_STOP_SLOTS + draw(N_COLUMNS)) * SLOT_STEP, question.bar = draw(20);
    return question;
}

/* The children of node n are 2n and 2n + 1. */
static void run_packed(const WalkKernels *kernels) {
    PackedNode nodes[N_NODES];
    Detour detours[N_NODES];
    int meets_detours = draw(2);
    for (uint32_t n = 0; n < N_NODES; n++) {
        Question question = draw_question();
        detours[n] = (Detour){draw(2) ? some_levels : (LevelSet){0, 0}, 2 * n, question};
        if (n == NOWHERE || 2 * n >= N_NODES || !draw(6)) nodes[n] = packed_stop(LEAF_SLOT, n);
        else nodes[n] = meets_detours && !draw(3) ? packed_stop(DETOUR_SLOT, n) : packed_split(question, n);
    }
    for (uint32_t row = 0; row < n_rows; row++) walks.node[row] = draw(9) ? 1 + draw(7) : NOWHERE | FINISHED;
    for (uint32_t row = 0; row < n_rows; row++) walks.row[row] = row / TILE_ROWS * TILE_SIZE + row % TILE_ROWS;
    kernels->descend_packed(&(Packed){nodes, detours, level_pool}, tiles, meets_detours, &walks);
    RECORD("descend_packed", walks.node, n_rows);

    kernels->look_up((const char *)nodes + NUMBER_OFFSET, sizeof *nodes, walks.node, n_rows);
    RECORD("look_up", walks.node, n_rows);
    size_t width = 1 + draw(3);
    double values[3 * N_NODES], totals[3 * MAX_ROWS] = {0};
    for (int i = 0; i < 3 * N_NODES; i++) values[i] = draw_real();
    kernels->add_entries(values, width, walks.node, n_rows, totals);
    for (size_t i = 0; i < n_rows * width; i++)
        expect("add_entries", totals[i] == values[walks.node[i / width] * width + i % width]);
}

/* A complete top, whose split n has the children 2n and 2n + 1, and asks about bits of one slot. */
void run_tops(const TopKernels *kernels) {
    enum { N_EXITS = N_TOP_SPLITS + 1, BITS = N_BOUNDS * BITMAP_CELLS, MIXED = BITS + CELL_BITS * BITMAP_CELLS };
    static _Alignas(CACHE_LINE) uint16_t bitmaps[MIXED + BITMAP_CELLS];
    uint16_t answers[CELL_BITS], codes[BITMAP_ROWS];
    uint32_t exits[N_EXITS], nodes[BITMAP_ROWS], asked[N_EXITS][3];
    TopSplit splits[N_TOP_SPLITS];
    for (size_t i = 0; i < sizeof tiles / sizeof *tiles; i++) tiles[i] = draw(2) ? draw(20) : draw_bits();
    for (int i = 0; i < CELL_BITS; i++) answers[i] = draw_bits();
    Slicing slicing = {N_STOP_SLOTS * SLOT_STEP, BITS, CELL_BITS, CELL_BITS - 1, draw(2) ? answers : NULL};
    Recipe recipe = {MIXED, BITS, BITS + BITMAP_CELLS, BITS + 2 * BITMAP_CELLS};
    for (int n = 1, span = N_EXITS; n < N_EXITS; n++, span /= n & (n - 1) ? 1 : 2) {
        int first = n * span - N_EXITS, after = first + span;
        for (int i = 0; i < 3; i++) asked[n][i] = draw(CELL_BITS);
        splits[n - 1] = (TopSplit){BITS + asked[n][0] * BITMAP_CELLS, MIXED, BITS + asked[n][1] * BITMAP_CELLS,
                                   BITS + asked[n][2] * BITMAP_CELLS, first * BITMAP_CELLS,
                                   after < N_EXITS ? after * BITMAP_CELLS : NO_ROWS, (first + span / 2) * BITMAP_CELLS};
    }
    for (uint32_t exit = 0; exit < N_EXITS; exit++) exits[exit ^ exit >> 1] = N_EXITS + exit;
    Top top = {N_TOP_SPLITS, splits, exits};
    kernels->find_exits(&(TopGroup){1, 1, 1, &slicing, &recipe, &top}, tiles, TILE_SIZE, bitmaps, codes, BITMAP_ROWS);
    kernels->start_at_exits(exits, codes, BITMAP_ROWS, nodes);
    for (size_t row = 0; row < BITMAP_ROWS; row++) {
        uint32_t cell = tiles[row / TILE_ROWS * TILE_SIZE + N_STOP_SLOTS * TILE_ROWS + row % TILE_ROWS], n = 1;
        if (slicing.answers) cell = answers[cell < CELL_BITS ? cell : CELL_BITS - 1];
        uint32_t mixed = (cell & cell >> 1) | cell >> 2;
        while (n < N_EXITS) n = 2 * n + (((cell >> asked[n][0] & mixed) | cell >> asked[n][1] | cell >> asked[n][2]) & 1);
        expect("find_exits", nodes[row] == n);
    }
}

/* Describes a subtree's edges, and returns the node after it. */
static int32_t draw_edges(const PlainNode *nodes, Edge *edges, int32_t at, int32_t parent, int32_t depth) {
    Edge *edge = edges + at;
    *edge = (Edge){.before = 1, .value = 1, .parent = parent, .depth = depth, .stop = at + 1};
    edge->share = 0.5 + draw_real() / 4;
    for (int32_t above = parent; above > 0 && !edge->earlier; above = edges[above].parent)
        if (nodes[edges[above].parent].question >> FLAG_BITS == nodes[parent].question >> FLAG_BITS)
            edge->earlier = edges[above].depth, edge->before = edges[above].before * edges[above].share;
    if (!nodes[at].right) edge->value = draw(3);
    else edge->stop = draw_edges(nodes, edges, draw_edges(nodes, edges, at + 1, at, depth + 1), at, depth + 1);
    return edge->stop;
}

void run_shapley(const ShapleyKernels *kernels) {
    enum { N_POINTS = 2, SIZE = N_COLUMNS * SHAPLEY_ROWS };
    static const double points[N_POINTS] = {0.2, 0.8}, weights[N_POINTS] = {0.5, 0.5};
    PlainNode nodes[N_NODES];
    Edge edges[N_NODES];
    double values[SIZE], credit[SIZE] = {0}, scratch[shapley_scratch_size(DEPTH, N_POINTS, SHAPLEY_ROWS)];
    size_t n_explained = 1 + draw(SHAPLEY_ROWS);
    draw_plain(nodes, 0, 0);
    draw_edges(nodes, edges, 0, 0, 0);
    for (int i = 0; i < SIZE; i++) values[i] = draw(9) ? draw(20) : NAN;
    Game game = {nodes, level_pool, edges, N_POINTS, points, weights, SHAPLEY_ROWS, scratch};
    kernels->add_shapley(&game, values, n_explained, credit);
    for (int c = 0; c < N_COLUMNS; c++) RECORD("add_shapley", credit + c * SHAPLEY_ROWS, n_explained);
}

void run_walks(const WalkKernels *kernels) {
    draw_rows();
    run_plain(kernels);
    run_encode(kernels);
    run_packed(kernels);
}
