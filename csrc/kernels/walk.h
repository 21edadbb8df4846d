/* Moves walks down trees. No branch depends on a row, and no store waits for a step to learn its address, so
 * the processor overlaps as many walks as it can hold. */

#if defined(__GNUC__)
#define UNLIKELY(condition) __builtin_expect((condition) != 0, 0)
#else
#define UNLIKELY(condition) (condition)
#endif

enum {
    /* Dropping finished walks costs about one step; a finished walk idles until the end of its round. */
    PACKED_STEPS = 4,
    PLAIN_STEPS = 3,
    /* A walk at a detour idles too. */
    STEPS_AMONG_DETOURS = 2,
    /* Walks whose steps are interleaved in the registers. */
    GROUP = 8,
};

/* Walks that are not known to have finished. */
typedef struct {
    size_t size;
    int32_t node[MAX_WALKS + WALK_PADDING], row[MAX_WALKS + WALK_PADDING], cell[MAX_WALKS + WALK_PADDING];
} WalkList;

INLINE void append_chosen(WalkList *list, size_t *size, uint32_t bits, VInt node, VInt row, VInt cell) {
    int_store_chosen(list->node + *size, bits, node);
    int_store_chosen(list->row + *size, bits, row);
    int_store_chosen(list->cell + *size, bits, cell);
    *size += count_bits(bits);
}

/* Fills a list's last group and vector with walks that stay nowhere, in a cell past all others. */
INLINE void close_list(WalkList *list, size_t size) {
    list->size = size;
    for (size_t walk = size; walk < size + GROUP + LANES; walk += LANES) {
        int_store(list->node + walk, int_splat(NOWHERE));
        int_store(list->row + walk, int_splat(0));
        int_store(list->cell + walk, int_splat(MAX_WALKS));
    }
}

/* Keeps the walks that are not at a leaf. A node's tag (its slot if packed, else its right child) is zero at a
 * leaf. Given a list for `halted` walks, those at a detour move there. */
INLINE void keep_open(const void *tags, size_t node_size, WalkList *open, WalkList *halted) {
    uint16_t is_open[MAX_WALKS / LANES], is_halted[MAX_WALKS / LANES];
    size_t n_vectors = (open->size + LANES - 1) / LANES, n_open = 0, n_halted = 0;
    for (size_t vector = 0; vector < n_vectors; vector++) {
        VInt tag = int_gather(tags, (const uint32_t *)open->node + vector * LANES, node_size);
        if (node_size == sizeof(PackedNode)) tag = int_and(tag, int_splat(UINT16_MAX));
        is_open[vector] = (uint16_t)mask_bits(int_greater(tag, int_splat(halted ? DETOUR_SLOT * SLOT_STEP : 0)));
        if (halted) is_halted[vector] = (uint16_t)mask_bits(int_equal(tag, int_splat(DETOUR_SLOT * SLOT_STEP)));
    }
    for (size_t vector = 0, walk = 0; vector < n_vectors; vector++, walk += LANES) {
        VInt node = int_load(open->node + walk), row = int_load(open->row + walk), cell = int_load(open->cell + walk);
        if (halted) append_chosen(halted, &n_halted, is_halted[vector], node, row, cell);
        append_chosen(open, &n_open, is_open[vector], node, row, cell);
    }
    if (halted) halted->size = n_halted;
    close_list(open, n_open);
}

INLINE void store_group(const size_t *at, int32_t *nodes) {
    UNROLL
    for (int walk = 0; walk < GROUP; walk++) {
        nodes[walk] = (int32_t)at[walk];
        KEEP_LOOP(); /* gathering them into a vector takes longer */
    }
}

/* Copies the nodes that the listed walks have reached to their cells. */
INLINE void report_nodes(const WalkList *open, Walks *walks) {
    UNROLL
    for (size_t walk = 0, size = open->size; walk < size; walk++) {
        walks->node[(uint32_t)open->cell[walk]] = (uint32_t)open->node[walk];
        KEEP_LOOP();
    }
}

/* Lists the walks that are not marked as FINISHED, and takes the marks off. */
INLINE void list_all(Walks *walks, WalkList *list) {
    int32_t *nodes = (int32_t *)walks->node;
    size_t n_walks = walks->size, size = 0;
    int_store(nodes + n_walks, int_splat(NOWHERE | FINISHED));
    for (size_t walk = 0; walk < n_walks; walk += LANES) {
        VInt marked = int_load(nodes + walk), node = int_and(marked, int_splat(FINISHED - 1));
        VInt row = int_load((const int32_t *)walks->row + walk), cell = int_add(int_iota(), int_splat((int32_t)walk));
        int_store(nodes + walk, node);
        append_chosen(list, &size, mask_bits(int_equal(marked, node)), node, row, cell);
    }
    close_list(list, size);
}

INLINE uint32_t level_goes_left(const PlainNode *node, const uint32_t *level_pool, double value) {
    return (node->question & MISSING_LEFT) ^ level_set_has(node->levels, level_pool, level_of(value, INT32_MAX));
}

INLINE size_t step_plain(const PlainNode *nodes, const uint32_t *level_pool, size_t at, double value) {
    const PlainNode *node = nodes + at;
    uint32_t question = node->question, right = node->right;
    uint32_t goes_left = (value <= node->threshold) | ((value != value) & question & MISSING_LEFT);
    if (UNLIKELY(question & ON_LEVELS)) goes_left = level_goes_left(node, level_pool, value);
    return at + ((right & (goes_left - 1)) + goes_left); /* GCC makes a branch of some plain choices */
}

/* A `column_stride` spares looking each column up; `is_double` then describes them all. */
INLINE void descend_by_values(const PlainNode *nodes, const uint32_t *level_pool, const Source *sources,
                              ptrdiff_t column_stride, int is_double, size_t first_row, Walks *walks) {
    const Source first_column = *sources;
    WalkList open;
    list_all(walks, &open);
    while (open.size) {
        for (size_t first = 0, size = open.size; first < size; first += GROUP) {
            size_t at[GROUP], row[GROUP];
            const char *values[GROUP];
            for (int walk = 0; walk < GROUP; walk++) {
                at[walk] = (uint32_t)open.node[first + walk], row[walk] = first_row + (uint32_t)open.row[first + walk];
                values[walk] = first_column.data + (ptrdiff_t)row[walk] * first_column.stride;
                KEEP_LOOP();
            }
            for (int step = 0; step < PLAIN_STEPS; step++) {
                UNROLL
                for (int walk = 0; walk < GROUP; walk++) {
                    uint32_t column = nodes[at[walk]].question >> FLAG_BITS;
                    double value = column_stride ? value_at(&(Source){values[walk], column_stride, is_double}, column)
                                                 : value_at(sources + column, row[walk]);
                    at[walk] = step_plain(nodes, level_pool, at[walk], value);
                }
            }
            store_group(at, open.node + first);
        }
        report_nodes(&open, walks);
        keep_open(&nodes->right, sizeof *nodes, &open, NULL);
    }
}

static void descend_plain(const PlainNode *nodes, const uint32_t *level_pool, const Source *sources,
                          ptrdiff_t column_stride, size_t first_row, Walks *walks) {
    if (!column_stride)
        descend_by_values(nodes, level_pool, sources, 0, 0, first_row, walks);
    else if (sources->is_double)
        descend_by_values(nodes, level_pool, sources, column_stride, 1, first_row, walks);
    else
        descend_by_values(nodes, level_pool, sources, column_stride, 0, first_row, walks);
}

INLINE size_t step_down(const PackedNode *nodes, size_t at, const uint16_t *row) {
    PackedNode node = nodes[at];
    uint64_t answer = row[(size_t)slot_of(node) * SLOT_UNIT] & node >> 16;
    return at + (size_t)((answer + (node >> 32)) >> 16);
}

INLINE uint32_t take_detour(const Packed *packed, uint32_t at, const uint16_t *row) {
    const Detour *detour = packed->detours + number_of(packed->nodes[at]);
    uint16_t value = row[(size_t)detour->question.slot * SLOT_UNIT];
    if (detour->levels.size) return detour->children + level_set_has(detour->levels, packed->level_pool, value);
    return detour->children + ((value & detour->question.mask) > detour->question.bar);
}

INLINE void descend_in_rounds(const Packed *packed, const uint16_t *tiles, WalkList *halted, Walks *walks) {
    const PackedNode *nodes = packed->nodes;
    const int n_steps = halted ? STEPS_AMONG_DETOURS : PACKED_STEPS;
    WalkList open;
    list_all(walks, &open);
    while (open.size) {
        for (size_t first = 0, size = open.size; first < size; first += GROUP) {
            size_t at[GROUP];
            const uint16_t *row[GROUP];
            for (int walk = 0; walk < GROUP; walk++) {
                at[walk] = (uint32_t)open.node[first + walk];
                row[walk] = tiles + (uint32_t)open.row[first + walk];
            }
            UNROLL
            for (int step = 0; step < n_steps; step++)
                for (int walk = 0; walk < GROUP; walk++) at[walk] = step_down(nodes, at[walk], row[walk]);
            store_group(at, open.node + first);
        }
        report_nodes(&open, walks);
        keep_open(nodes, sizeof *nodes, &open, halted);
        if (halted) {
            for (size_t walk = 0; walk < halted->size; walk++) {
                open.node[open.size + walk] = take_detour(packed, halted->node[walk], tiles + halted->row[walk]);
                open.row[open.size + walk] = halted->row[walk];
                open.cell[open.size + walk] = halted->cell[walk];
            }
            close_list(&open, open.size + halted->size);
        }
    }
}

static void descend_packed(const Packed *packed, const uint16_t *tiles, int meets_detours, Walks *walks) {
    WalkList halted;
    if (meets_detours)
        descend_in_rounds(packed, tiles, &halted, walks);
    else
        descend_in_rounds(packed, tiles, NULL, walks);
}

static void look_up(const void *table, size_t item_size, uint32_t *places, size_t n_rows) {
    const uint8_t *items = table;
    if (item_size == sizeof(PackedNode))
        EACH_LOOK_UP(places[row] = (uint32_t)load_unaligned(items + places[row] * sizeof(PackedNode)))
    else
        EACH_LOOK_UP(places[row] = (uint32_t)load_unaligned(items + places[row] * item_size))
}

INLINE void add_entry(const double *restrict values, size_t width, double *restrict totals) {
    for (size_t index = 0; index < width; index++) totals[index] += values[index];
}

static void add_entries(const double *values, size_t width, const uint32_t *entries, size_t n_rows, double *totals) {
    if (width == 1)
        EACH_LOOK_UP(totals[row] += values[entries[row]])
    else if (width == 2)
        EACH_LOOK_UP(add_entry(values + (size_t)entries[row] * 2, 2, totals + row * 2))
    else
        for (size_t row = 0; row < n_rows; row++) add_entry(values + entries[row] * width, width, totals + row * width);
}
