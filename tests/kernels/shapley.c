/* The Shapley kernel, on a chain of splits that asks about each column more than once. */
#include <math.h>

#include "driver.h"

enum { N_COLUMNS = 3, N_SPLITS = 7, N_NODES = 2 * N_SPLITS + 1, N_POINTS = 2, SCRATCH = 4096 };

static double draw_share(void) { return (1 + draw_bits() % 63) / 64.0; }

void run_shapley(const ShapleyKernels *kernels) {
    static const double points[] = {0.21132486540518713, 0.7886751345948129}, weights[] = {0.5, 0.5};
    static double values[N_COLUMNS * SHAPLEY_ROWS], scratch[SCRATCH];
    double credit[N_COLUMNS * SHAPLEY_ROWS] = {0};
    const uint32_t level_pool[] = {draw_bits() % 16};
    PlainNode nodes[N_NODES] = {0};
    Edge edges[N_NODES] = {{.share = 1, .before = 1, .value = 1, .stop = N_NODES}};
    for (int split = 0; split < N_SPLITS; split++) {
        int node = 2 * split, column = split % N_COLUMNS;
        nodes[node].question = (uint32_t)column << FLAG_BITS | (column ? 0 : ON_LEVELS) | draw_bits() % 2 * MISSING_LEFT;
        nodes[node].right = 2;
        if (column) nodes[node].threshold = draw_bits() % 4;
        else nodes[node].levels = (LevelSet){0, 1};
        const Edge *earlier = edges + (split < N_COLUMNS ? 0 : node + 2 - 2 * N_COLUMNS);
        Edge left = {.share = draw_share(), .before = earlier->before * earlier->share, .parent = node,
                     .depth = split + 1, .earlier = earlier->depth, .stop = node + 2};
        left.value = draw_bits() % 5;
        Edge right = left;
        right.share = 1 - left.share, right.value = 1, right.stop = N_NODES;
        edges[node + 1] = left, edges[node + 2] = right;
    }
    for (int i = 0; i < N_COLUMNS * SHAPLEY_ROWS; i++) values[i] = draw_bits() % 8 ? (double)(draw_bits() % 5) : NAN;

    const Game game = {nodes, level_pool, edges, N_POINTS, points, weights, SHAPLEY_ROWS, scratch};
    size_t n_rows = 1 + draw_bits() % SHAPLEY_ROWS;
    expect("shapley_scratch_size", shapley_scratch_size(N_SPLITS, N_POINTS, SHAPLEY_ROWS) <= SCRATCH);
    kernels->add_shapley(&game, values, n_rows, credit);
    for (int column = 0; column < N_COLUMNS; column++)
        record("add_shapley", credit + column * SHAPLEY_ROWS, n_rows * sizeof(double));
}
