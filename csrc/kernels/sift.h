/* Takes many rows down one tree of the plain layout, a split at a time. The rows at a split share its question,
 * which makes a step cost about half as much as a walk's. */

/* Rows at a node. They are the last that are still needed in their list, so vectors may write past them. */
typedef struct {
    uint32_t node, first, size;
} Crowd;

/* How to tell a row that goes left. With a comparison for each side that missing goes, NaN needs no test. */
typedef enum { AT_MOST, NOT_ABOVE, BY_LEVEL } Test;

INLINE uint32_t passes(Test test, PlainNode split, const uint32_t *level_pool, double value) {
    if (test == BY_LEVEL) return level_goes_left(&split, level_pool, value);
    return test == AT_MOST ? value <= split.threshold : !(value > split.threshold);
}

/* Moves the rows that go left to the front, and returns their number. */
INLINE uint32_t sift_by(Test test, PlainNode split, const uint32_t *level_pool, Source source, int32_t *rows,
                        size_t n_rows, int32_t *spare) {
    size_t n_left = 0;
    int_store(rows + n_rows, int_splat(0));
    for (size_t first = 0; first < n_rows; first += LANES) {
        uint32_t left = 0;
        UNROLL
        for (size_t lane = LANES; lane--;)
            left += left + passes(test, split, level_pool, value_at(&source, (uint32_t)rows[first + lane]));
        left &= (1u << MIN(n_rows - first, LANES)) - 1;
        VInt vector = int_load(rows + first);
        int_store_chosen(rows + n_left, left, vector);
        int_store_chosen(spare + (first - n_left), left ^ ((1u << LANES) - 1), vector);
        n_left += count_bits(left);
    }
    memcpy(rows + n_left, spare, (n_rows - n_left) * sizeof *rows);
    return (uint32_t)n_left;
}

INLINE uint32_t sift_crowd(PlainNode split, const uint32_t *level_pool, Source source, int is_double, int32_t *rows,
                           size_t n_rows, int32_t *spare) {
    source.is_double = is_double;
    if (split.question & ON_LEVELS) return sift_by(BY_LEVEL, split, level_pool, source, rows, n_rows, spare);
    if (split.question & MISSING_LEFT) return sift_by(NOT_ABOVE, split, level_pool, source, rows, n_rows, spare);
    return sift_by(AT_MOST, split, level_pool, source, rows, n_rows, spare);
}

static void sift_plain(const PlainNode *nodes, const uint32_t *level_pool, const Source *sources,
                       ptrdiff_t column_stride, size_t first_row, size_t n_rows, uint32_t root, uint32_t *reached) {
    int32_t all_rows[MAX_WALKS + WALK_PADDING], spare[MAX_WALKS + WALK_PADDING];
    Crowd waiting[MAX_WALKS + 1]; /* none is empty */
    for (size_t row = 0; row < n_rows; row++) all_rows[row] = (int32_t)row;
    waiting[0] = (Crowd){root, 0, (uint32_t)n_rows};
    for (size_t n_waiting = 1; n_waiting;) {
        Crowd crowd = waiting[--n_waiting];
        PlainNode split = nodes[crowd.node];
        int32_t *rows = all_rows + crowd.first;
        if (!split.right || crowd.size < MIN_CROWD) {
            uint32_t marked = crowd.node | (split.right ? 0 : FINISHED);
            for (size_t index = 0; index < crowd.size; index++) reached[(uint32_t)rows[index]] = marked;
            continue;
        }
        uint32_t column = split.question >> FLAG_BITS;
        Source source = sources[column_stride ? 0 : column];
        source.data += (ptrdiff_t)column * column_stride + (ptrdiff_t)first_row * source.stride;
        uint32_t n_left = source.is_double ? sift_crowd(split, level_pool, source, 1, rows, crowd.size, spare)
                                           : sift_crowd(split, level_pool, source, 0, rows, crowd.size, spare);
        waiting[n_waiting] = (Crowd){crowd.node + 1, crowd.first, n_left};
        n_waiting += n_left > 0;
        waiting[n_waiting] = (Crowd){crowd.node + split.right, crowd.first + n_left, crowd.size - n_left};
        n_waiting += n_left < crowd.size;
    }
}
