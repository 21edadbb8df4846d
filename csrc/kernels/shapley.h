/* Shapley values. Each lane is a row, so the order of every sum is the same on any instruction set.
 *
 * At an edge a row either stays on the path, strays from it, or has strayed at an earlier split on that column.
 * The three cases are told apart by multiplying with ones and zeros. */

#if defined(__GNUC__) && !defined(DTREE_PLAIN_C)
typedef double Rows __attribute__((vector_size(4 * LANES), aligned(8)));
#else
typedef double Rows;
#endif

enum { ROWS_PER_VECTOR = sizeof(Rows) / sizeof(double), SIDE_BY_SIDE = 2 };
/* `abreast` is a constant: SIDE_BY_SIDE, or 1 if one vector holds all rows. */
#define EACH_VECTOR for (size_t i = 0; i < abreast; i++)

/* What is kept for each node on the current path. */
typedef struct {
    Rows *follows;   /* 1 if the row obeys every split so far on the parent's column */
    Rows *goes_left; /* at this node */
    Rows *reach;     /* per point: the chance of arriving here */
    Rows *expected;  /* per point: the finished leaves below, each times the chance of arriving there */
} Stage;

/* Per point, for rows that stay and rows that stray: the factor on the reach, and the rate of credit. */
typedef struct {
    double *stay_factor, *stray_factor, *stay_rate, *stray_rate;
} Terms;

INLINE Stage stage_at(const Game *game, size_t depth) {
    size_t size = game->pitch / ROWS_PER_VECTOR;
    Rows *first = (Rows *)game->scratch + depth * (2 * game->n_points + 2) * size;
    return (Stage){first, first + size, first + 2 * size, first + (2 + game->n_points) * size};
}

/* A later split on a column replaces the factor and the rate of the earlier one, for the leaves below it. */
INLINE void fill_terms(const Game *game, const Edge *edge, double scale, int down, int up,
                       double *restrict stay_factor, double *restrict stray_factor, double *restrict stay_rate,
                       double *restrict stray_rate) {
    double before = edge->before, after = before * edge->share;
    for (size_t point = 0; point < game->n_points; point++) {
        double known = game->points[point], unknown = 1 - known;
        double undo = 1 / (before * unknown + known), factor = after * unknown + known;
        if (down) {
            stay_factor[point] = scale * factor * undo;
            stray_factor[point] = scale * after * unknown * undo;
        }
        if (up) {
            double earlier_rate = (1 - before) * undo, either = game->weights[point] / (factor * unknown);
            stay_rate[point] = (1 - after) * unknown * either - game->weights[point] * earlier_rate;
            stray_rate[point] = -factor * either - game->weights[point] * earlier_rate;
        }
    }
}

INLINE void ask_rows(const Game *game, const PlainNode *node, const double *values, size_t n_rows,
                     double *restrict goes_left) {
    values += (node->question >> FLAG_BITS) * game->pitch;
    double threshold = node->threshold;
    uint32_t missing_left = node->question & MISSING_LEFT;
    if (node->question & ON_LEVELS) {
        for (size_t row = 0; row < n_rows; row++)
            goes_left[row] = missing_left ^ level_set_has(node->levels, game->level_pool, level_of(values[row], INT32_MAX));
    } else if (missing_left) {
        for (size_t row = 0; row < n_rows; row++) goes_left[row] = values[row] > threshold ? 0.0 : 1.0;
    } else {
        for (size_t row = 0; row < n_rows; row++) goes_left[row] = values[row] <= threshold ? 1.0 : 0.0;
    }
}

/* Going down an edge finds the node's reach. Coming up hands its leaves to the parent, and credits the column.
 * A leaf does both at once. */
INLINE void cross(const Game *game, int32_t node, int down, int up, Terms terms, size_t n_vectors, size_t abreast,
                  double *credit) {
    const Edge *edge = game->edges + node;
    const Stage here = stage_at(game, edge->depth), above = stage_at(game, edge->depth - 1);
    const Rows *followed = stage_at(game, edge->earlier).follows, zero = {0};
    Rows *total = (Rows *)(credit + (game->nodes[edge->parent].question >> FLAG_BITS) * game->pitch);
    const size_t n_points = game->n_points;
    const int is_left = node == edge->parent + 1;
    const double scale = down && up ? edge->value : 1, share = scale * edge->share;
    fill_terms(game, edge, scale, down, up, terms.stay_factor, terms.stray_factor, terms.stay_rate, terms.stray_rate);

    for (size_t first = 0; first < n_vectors; first += abreast) {
        Rows stays[SIDE_BY_SIDE], strays[SIDE_BY_SIDE], strayed[SIDE_BY_SIDE];
        Rows if_staying[SIDE_BY_SIDE], if_straying[SIDE_BY_SIDE];
        EACH_VECTOR {
            Rows left = followed[first + i] * above.goes_left[first + i];
            stays[i] = is_left ? left : followed[first + i] - left;
            strays[i] = followed[first + i] - stays[i];
            strayed[i] = (1 - followed[first + i]) * share;
            if_staying[i] = if_straying[i] = zero;
            if (!up) here.follows[first + i] = stays[i];
        }
        for (size_t point = 0, at = first * n_points; point < n_points; point++, at += abreast) {
            const double stay_factor = terms.stay_factor[point], stray_factor = terms.stray_factor[point];
            const double stay_rate = terms.stay_rate[point], stray_rate = terms.stray_rate[point];
            EACH_VECTOR {
                Rows amount = down ? above.reach[at + i] * (stays[i] * stay_factor + strays[i] * stray_factor + strayed[i])
                                   : here.expected[at + i];
                if (up) {
                    above.expected[at + i] += amount;
                    if_staying[i] += amount * stay_rate;
                    if_straying[i] += amount * stray_rate;
                } else {
                    here.reach[at + i] = amount;
                    here.expected[at + i] = zero;
                }
            }
        }
        if (up) EACH_VECTOR total[first + i] += stays[i] * if_staying[i] + strays[i] * if_straying[i];
    }
}

INLINE void add_tree(const Game *shared, const double *values, size_t n_vectors, size_t abreast, double *credit) {
    Game own = *shared, *game = &own; /* a copy, which the compiler knows that no store changes */
    const size_t n_rows = n_vectors * ROWS_PER_VECTOR, n_points = game->n_points;
    double *spare = game->scratch;
    game->scratch += 4 * n_points;
    const Terms terms = {spare, spare + n_points, spare + 2 * n_points, spare + 3 * n_points};
    const Edge *edges = game->edges;
    const Stage root = stage_at(game, 0);
    const Rows zero = {0};

    for (size_t at = 0; at < n_vectors; at++) root.follows[at] = zero + 1;
    for (size_t at = 0; at < n_vectors * n_points; at++) root.reach[at] = zero + 1, root.expected[at] = zero;
    ask_rows(game, game->nodes, values, n_rows, (double *)root.goes_left);
    for (int32_t node = 1, open = 0; open || node < edges[0].stop;) {
        if (node == edges[open].stop) {
            cross(game, open, 0, 1, terms, n_vectors, abreast, credit);
            open = edges[open].parent;
        } else if (edges[node].value == 0) {
            node = edges[node].stop;
        } else if (!game->nodes[node].right) {
            cross(game, node++, 1, 1, terms, n_vectors, abreast, credit);
        } else {
            cross(game, node, 1, 0, terms, n_vectors, abreast, credit);
            ask_rows(game, game->nodes + node, values, n_rows, (double *)stage_at(game, edges[node].depth).goes_left);
            open = node++;
        }
    }
}

static void add_shapley(const Game *game, const double *values, size_t n_rows, double *credit) {
    const size_t group = SIDE_BY_SIDE * ROWS_PER_VECTOR;
    if (n_rows <= ROWS_PER_VECTOR) add_tree(game, values, 1, 1, credit);
    else add_tree(game, values, (n_rows + group - 1) / group * SIDE_BY_SIDE, SIDE_BY_SIDE, credit);
}
