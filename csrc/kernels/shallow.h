/* Prediction with small trees. The loops over a sheet are left to the compiler's vectoriser. */

INLINE void narrow_one(Narrowing how, const uint16_t *restrict cells, int8_t *restrict bytes) {
    if (how.answers) {
        for (int row = 0; row < SHEET_ROWS; row++) bytes[row] = how.answers[MIN(cells[row], how.last_level)];
        return;
    }
    for (int row = 0; row < SHEET_ROWS; row++) {
        int16_t cell = (int16_t)cells[row], rank = (int16_t)(cell - how.first_rank);
        int16_t within = MIN(MAX(rank, 0), RANKS_PER_BYTE) + INT8_MIN;
        bytes[row] = (int8_t)(cell < 0 ? how.if_missing : within);
    }
}

static void narrow(const Narrowing *narrowings, size_t n_bytes, const uint16_t *slots, int8_t *sheet) {
    for (size_t byte = 0; byte < n_bytes; byte++)
        narrow_one(narrowings[byte], slots + (size_t)narrowings[byte].slot * SHEET_ROWS, sheet + byte * SHEET_ROWS);
}

INLINE void find_leaves(const ShallowTree *tree, const int8_t *sheet, uint8_t *restrict found) {
    _Alignas(64) uint8_t leaves[SHEET_ROWS] = {0};
    for (size_t index = 0; index < tree->n_moves; index++) {
        KEEP_LOOP(); /* or GCC takes two moves at a time, in scalar code */
        Move move = tree->moves[index];
        const int8_t *bytes = sheet + (size_t)move.byte * SHEET_ROWS;
        uint8_t target = (uint8_t)(index + 1);
        for (int row = 0; row < SHEET_ROWS; row++) {
            int moves = ((int8_t)(bytes[row] & move.mask) > move.bar) & (leaves[row] == move.origin);
            leaves[row] = moves ? target : leaves[row];
        }
    }
    for (int row = 0; row < SHEET_ROWS; row++) found[row] = leaves[row];
}

INLINE void add_pass(const ShallowTree *trees, int n_trees, size_t stride, const int8_t *sheet, size_t n_rows,
                     double *restrict totals) {
    _Alignas(64) uint8_t leaves[TREES_PER_PASS][SHEET_ROWS];
    const double *values[TREES_PER_PASS];
    for (int tree = 0; tree < n_trees; tree++) {
        find_leaves(trees + tree * stride, sheet, leaves[tree]);
        values[tree] = trees[tree * stride].values;
    }
    for (size_t row = 0; row < n_rows; row++) {
        double total = totals[row];
        for (int tree = 0; tree < n_trees; tree++) total += values[tree][leaves[tree][row]];
        totals[row] = total;
        KEEP_LOOP(); /* vectors only slow look-ups down */
    }
}

static void add_trees(const ShallowTree *trees, size_t n_trees, size_t stride, const int8_t *sheet, size_t n_rows,
                      double *totals) {
    size_t tree = 0;
    for (; tree + TREES_PER_PASS <= n_trees; tree += TREES_PER_PASS)
        add_pass(trees + tree * stride, TREES_PER_PASS, stride, sheet, n_rows, totals);
    for (; tree < n_trees; tree++) add_pass(trees + tree * stride, 1, stride, sheet, n_rows, totals);
}
