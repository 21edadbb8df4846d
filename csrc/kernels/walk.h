/* Prediction. The loops over a tile are left to the compiler's vectoriser. Below the tops, walks advance in
 * scalar code with no branch that depends on a row, so the processor overlaps as many as it can hold. */

#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) ((void)0)
#endif

enum {
    /* Up to this many thresholds, comparing with each beats looking a rank up. */
    FEW_THRESHOLDS = 8,
    /* Dropping finished walks costs about one step; a finished walk idles until the end of its round. */
    STEPS_PER_ROUND = 4,
};

INLINE double value_at(const Source *source, size_t row) {
    const char *place = source->data + (ptrdiff_t)row * source->stride;
    return source->is_double ? *(const double *)place : *(const float *)place;
}

INLINE uint32_t level_of(double value, uint32_t limit) {
    return value >= 0 && value < limit ? (uint32_t)(int32_t)value : limit;
}

static void descend_plain(const PlainNode *nodes, const uint32_t *level_pool, const Source *sources,
                          size_t first_row, Walks *walks) {
    for (uint32_t n_open = walks->n_open, kept; n_open; n_open = kept) {
        kept = 0;
        for (uint32_t walk = 0; walk < n_open; walk++) {
            uint32_t at = walks->node[walk], cell = walks->cell[walk];
            const PlainNode *node = nodes + at;
            uint32_t question = node->question, right = node->right, goes_left = question & MISSING_LEFT;
            double value = value_at(sources + (question >> FLAG_BITS), first_row + walks->row[cell]);
            if (question & ON_LEVELS)
                goes_left ^= level_set_has(node->levels, level_pool, level_of(value, INT32_MAX));
            else if (value == value)
                goes_left = value <= node->threshold;
            walks->reached[cell] = at;
            at += 1 + ((right - 1) & (goes_left - 1));
            PREFETCH(nodes + at);
            walks->node[kept] = at;
            walks->cell[kept] = cell;
            kept += right != 0;
        }
    }
}

INLINE void rank_values(const Slot *slot, const double *restrict values, size_t n_rows, uint16_t *restrict cells) {
    const double *thresholds = slot->thresholds;
    int32_t ranks[TILE_ROWS];
    if (slot->n_thresholds <= FEW_THRESHOLDS) {
        for (size_t row = 0; row < n_rows; row++) ranks[row] = thresholds[0] < values[row];
        for (int32_t rank = 1; rank < slot->n_thresholds; rank++)
            for (size_t row = 0; row < n_rows; row++) ranks[row] += thresholds[rank] < values[row];
    } else {
        for (size_t row = 0; row < n_rows; row++) ranks[row] = bucket_of(slot, values[row]);
        for (size_t row = 0; row < n_rows; row++) ranks[row] = slot->rank_of_bucket[ranks[row]];
        for (int32_t step = slot->window / 2; step; step /= 2) {
            const double *probes = thresholds + step - 1;
            for (size_t row = 0; row < n_rows; row++) ranks[row] += step & -(probes[ranks[row]] < values[row]);
        }
    }
    for (size_t row = 0; row < n_rows; row++) cells[row] = ranks[row] | (values[row] != values[row]) * MISSING_RANK;
}

INLINE void encode_tile(const Slot *slot, Source source, size_t first_row, size_t n_rows, uint16_t *cells) {
    double values[TILE_ROWS];
    for (size_t row = 0; row < n_rows; row++) values[row] = value_at(&source, first_row + row);
    if (slot->kind == RANKS)
        rank_values(slot, values, n_rows, cells);
    else if (slot->kind == LEVEL_BITS)
        for (size_t row = 0; row < n_rows; row++) cells[row] = (uint16_t)(1u << level_of(values[row], LEVELS_IN_MASK));
    else
        for (size_t row = 0; row < n_rows; row++) cells[row] = (uint16_t)level_of(values[row], NO_LEVEL);
}

static void encode(const Slot *slot, const Source *source, size_t first_row, size_t n_rows, uint16_t *cells,
                   size_t tile_size) {
    size_t row = 0;
    for (; row + TILE_ROWS <= n_rows; row += TILE_ROWS, cells += tile_size)
        encode_tile(slot, *source, first_row + row, TILE_ROWS, cells);
    if (row < n_rows) encode_tile(slot, *source, first_row + row, n_rows - row, cells);
}

INLINE void choose_exits(TopSplit split, const uint16_t *restrict cells, const uint8_t *restrict no,
                         const uint8_t *restrict yes, uint8_t *restrict chosen) {
    for (int row = 0; row < TILE_ROWS; row++) {
        uint8_t if_no = no[row], if_yes = yes[row];
        chosen[row] = (uint16_t)(cells[row] & split.mask) <= split.bar ? if_no : if_yes;
    }
}

static void pass_top(const Packed *packed, const Top *top, const uint16_t *tiles, uint32_t n_rows,
                     uint32_t first_cell, Walks *walks) {
    /* For each exit, then each split: the exit that every row of the tile would take from there. */
    _Alignas(64) uint8_t exits_from[2 * MAX_TOP_SPLITS + 1][TILE_ROWS];
    uint8_t(*from_split)[TILE_ROWS] = exits_from + MAX_TOP_SPLITS + 1;
    const PackedNode *nodes = packed->nodes;
    const TopSplit *splits = top->splits;
    const uint32_t *exits = top->exits;
    size_t n_open = walks->n_open;
    for (uint32_t exit = 0; exit <= top->n_splits; exit++) memset(exits_from[exit], exit, TILE_ROWS);
    const uint8_t *from_root = top->n_splits ? from_split[0] : exits_from[0];

    for (uint32_t first = 0; first < n_rows; first += TILE_ROWS, tiles += packed->n_slots * TILE_ROWS) {
        for (size_t index = top->n_splits; index--;) {
            TopSplit split = splits[index];
            const uint16_t *cells = tiles + (size_t)split.slot * SLOT_UNIT;
            choose_exits(split, cells, exits_from[split.no], exits_from[split.yes], from_split[index]);
        }
        size_t n_here = MIN(n_rows - first, TILE_ROWS), cell = first_cell + first;
        for (size_t row = 0; row < n_here; row++, cell++) {
            uint32_t at = exits[from_root[row]];
            walks->reached[cell] = walks->node[n_open] = at;
            walks->cell[n_open] = (uint32_t)cell;
            n_open += nodes[at].slot != LEAF_SLOT;
        }
    }
    walks->n_open = (uint32_t)n_open;
}

INLINE size_t step_down(const PackedNode *nodes, size_t at, const uint16_t *row) {
#if defined(__GNUC__) && defined(__x86_64__)
    /* Compilers spend half as many instructions again on this. */
    size_t spare;
    __asm__("movzwl 4(%[nodes],%[at],8), %k[spare]\n\t"
            "movzwl (%[row],%[spare],8), %k[spare]\n\t"
            "andw (%[nodes],%[at],8), %w[spare]\n\t"
            "cmpw %w[spare], 2(%[nodes],%[at],8)\n\t"
            "movzwl 6(%[nodes],%[at],8), %k[spare]\n\t"
            "adcq %[spare], %[at]"
            : [at] "+r"(at), [spare] "=&r"(spare)
            : [nodes] "r"(nodes), [row] "r"(row)
            : "cc");
    return at;
#else
    const PackedNode *node = nodes + at;
    return at + node->jump + ((row[(size_t)node->slot * SLOT_UNIT] & node->mask) > node->bar);
#endif
}

INLINE uint32_t take_detour(const Packed *packed, uint32_t at, const uint16_t *row) {
    const Detour *detour = packed->detours + number_in(packed->nodes + at);
    uint16_t value = row[(size_t)detour->slot * SLOT_UNIT];
    if (detour->levels.size) return detour->children + level_set_has(detour->levels, packed->level_pool, value);
    return detour->children + ((value & detour->mask) > detour->bar);
}

INLINE void descend_in_rounds(const Packed *packed, const uint16_t *tiles, int meets_detours, Walks *walks) {
    const PackedNode *nodes = packed->nodes;
    uint16_t halted[MAX_WALKS + 1];
    walks->row[MAX_WALKS] = 0;
    for (size_t n_open = walks->n_open, kept; n_open; n_open = kept) {
        for (size_t walk = n_open; walk < n_open + WALK_GROUP; walk++)
            walks->node[walk] = NOWHERE, walks->cell[walk] = MAX_WALKS;
        size_t n_halted = kept = 0;
        for (size_t first = 0; first < n_open; first += WALK_GROUP) {
            size_t at[WALK_GROUP];
            const uint16_t *row[WALK_GROUP];
            for (int walk = 0; walk < WALK_GROUP; walk++) {
                at[walk] = walks->node[first + walk];
                row[walk] = tiles + walks->row[walks->cell[first + walk]];
            }
            for (int step = 0; step < STEPS_PER_ROUND; step++)
                for (int walk = 0; walk < WALK_GROUP; walk++) at[walk] = step_down(nodes, at[walk], row[walk]);
            for (int walk = 0; walk < WALK_GROUP; walk++) {
                uint32_t cell = walks->cell[first + walk], slot = nodes[at[walk]].slot;
                walks->reached[cell] = walks->node[kept] = (uint32_t)at[walk];
                walks->cell[kept] = cell;
                if (meets_detours) {
                    halted[n_halted] = (uint16_t)kept;
                    n_halted += slot == DETOUR_SLOT * SLOT_STEP;
                }
                kept += slot != LEAF_SLOT;
            }
        }
        for (size_t index = 0; index < n_halted; index++) {
            size_t walk = halted[index];
            walks->node[walk] = take_detour(packed, walks->node[walk], tiles + walks->row[walks->cell[walk]]);
        }
    }
}

static void descend_packed(const Packed *packed, const uint16_t *tiles, int meets_detours, Walks *walks) {
    if (meets_detours)
        descend_in_rounds(packed, tiles, 1, walks);
    else
        descend_in_rounds(packed, tiles, 0, walks);
}
