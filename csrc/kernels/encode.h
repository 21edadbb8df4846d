/* Reads the user's values, and turns them into the slots of the packed layout. */

/* Up to this many thresholds, comparing with each beats looking a rank up. */
enum { FEW_THRESHOLDS = 8 };

#if defined(__GNUC__)
#define UNROLL _Pragma("GCC unroll 8")
#else
#define UNROLL
#endif

/* Vectors only slow look-ups down. */
#define EACH_LOOK_UP(statement)                        \
    UNROLL for (size_t row = 0; row < n_rows; row++) { \
        statement;                                     \
        KEEP_LOOP();                                   \
    }

INLINE size_t lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return (size_t)__builtin_ctzll(bits);
#else
    size_t place = 0;
    while (!(bits >> place & 1)) place++;
    return place;
#endif
}

INLINE double value_at(const Source *source, size_t row) {
    const char *place = source->data + (ptrdiff_t)row * source->stride;
    return source->is_double ? *(const double *)place : *(const float *)place;
}

INLINE uint32_t level_of(double value, uint32_t limit) {
    return value >= 0 && value < limit ? (uint32_t)(int32_t)value : limit;
}

/* Takes a rank that is less than a window short the rest of the way. */
INLINE size_t search_window(const Slot *slot, double value, size_t rank) {
    for (size_t step = (size_t)slot->window / 2; step; step /= 2)
        rank += step & -(size_t)(slot->thresholds[rank + step - 1] < value);
    return rank;
}

INLINE void rank_values(const Slot *slot, const double *restrict values, size_t n_rows, uint16_t *restrict cells) {
    const double *thresholds = slot->thresholds;
    const uint16_t *rank_of_bucket = slot->rank_of_bucket;
    uint32_t ranks[TILE_ROWS];
    if (slot->n_thresholds <= FEW_THRESHOLDS) {
        for (size_t row = 0; row < n_rows; row++) ranks[row] = thresholds[0] < values[row];
        for (int32_t rank = 1; rank < slot->n_thresholds; rank++)
            for (size_t row = 0; row < n_rows; row++) ranks[row] += thresholds[rank] < values[row];
    } else if (n_rows == 1) {
        ranks[0] = (uint32_t)search_window(slot, values[0], rank_of_bucket[bucket_of(slot, values[0])]);
    } else {
        /* Few buckets hold a second threshold below the value, and only those rows search on. */
        uint64_t unsettled = 0;
        for (size_t row = 0; row < n_rows; row++) ranks[row] = bucket_of(slot, values[row]);
        UNROLL
        for (size_t row = 0; row < n_rows; row++) {
            size_t first = rank_of_bucket[ranks[row]];
            ranks[row] = (uint32_t)first + (thresholds[first] < values[row]);
            unsettled += unsettled + (thresholds[first + 1] < values[row]);
            KEEP_LOOP();
        }
        for (; unsettled; unsettled &= unsettled - 1) {
            size_t row = n_rows - 1 - lowest_bit(unsettled);
            ranks[row] = (uint32_t)search_window(slot, values[row], ranks[row]);
        }
    }
    for (size_t row = 0; row < n_rows; row++) cells[row] = ranks[row] | (values[row] != values[row]) * MISSING_RANK;
}

INLINE void encode_tile(const Slot *slot, Source source, size_t first_row, size_t n_rows, uint16_t *cells) {
    double values[TILE_ROWS];
    const char *first = source.data + (ptrdiff_t)first_row * source.stride;
    if (source.is_double) {
        EACH_LOOK_UP(values[row] = *(const double *)(first + (ptrdiff_t)row * source.stride));
    } else {
        float narrow[TILE_ROWS];
        EACH_LOOK_UP(narrow[row] = *(const float *)(first + (ptrdiff_t)row * source.stride));
        for (size_t row = 0; row < n_rows; row++) values[row] = narrow[row];
    }
    if (slot->kind == RANKS)
        rank_values(slot, values, n_rows, cells);
    else if (slot->kind == LEVEL_BITS)
        for (size_t row = 0; row < n_rows; row++) cells[row] = (uint16_t)(1u << level_of(values[row], LEVELS_IN_MASK));
    else
        for (size_t row = 0; row < n_rows; row++) cells[row] = (uint16_t)level_of(values[row], NO_LEVEL);
}

static void encode(const Slot *slots, size_t n_slots, const Source *sources, size_t first_row, size_t n_rows,
                   uint16_t *tiles, size_t tile_size) {
    for (const Slot *slot = slots; slot < slots + n_slots; slot++, tiles += TILE_ROWS) {
        Source source = sources[slot->column];
        if (n_rows == 1) { /* with the loops gone, the searches in successive slots overlap */
            encode_tile(slot, source, first_row, 1, tiles);
            continue;
        }
        uint16_t *cells = tiles;
        size_t row = 0;
        for (; row + TILE_ROWS <= n_rows; row += TILE_ROWS, cells += tile_size)
            encode_tile(slot, source, first_row + row, TILE_ROWS, cells);
        if (row < n_rows) encode_tile(slot, source, first_row + row, n_rows - row, cells);
    }
}
