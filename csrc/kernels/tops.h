/* The tops of trees. Bit `b` of a bitmap's cell `c` stands for the row `b * BITMAP_CELLS + c`. */

#if defined(__GNUC__) && !defined(DTREE_PLAIN_C)
typedef uint16_t Cells __attribute__((vector_size(4 * LANES), aligned(2)));
#define UNROLL_BITS _Pragma("GCC unroll 16")
#else
typedef uint16_t Cells;
#define UNROLL_BITS
#endif

#define EACH_PART for (size_t part = 0; part < BITMAP_CELLS; part += sizeof(Cells) / sizeof(uint16_t))
#define PART_OF(bitmap) (*(Cells *)((bitmap) + part))

INLINE void swap_blocks(Cells *words, int size, uint16_t lower_halves) {
    UNROLL_BITS
    for (int low = 0; low < CELL_BITS; low++) {
        if (low & size) continue;
        Cells differing = (words[low] >> size ^ words[low + size]) & lower_halves;
        words[low + size] ^= differing;
        words[low] ^= differing << size;
    }
}

/* In every lane, bit `b` of word `w` becomes bit `w` of word `b`. */
INLINE void transpose_bits(Cells *words) {
    swap_blocks(words, 8, 0x00ff);
    swap_blocks(words, 4, 0x0f0f);
    swap_blocks(words, 2, 0x3333);
    swap_blocks(words, 1, 0x5555);
}

INLINE void slice_slot(Slicing how, const uint16_t *tiles, size_t tile_size, uint16_t *bitmaps) {
    uint16_t answered[BITMAP_ROWS];
    tiles += (size_t)how.slot * SLOT_UNIT;
    if (how.answers) {
        for (size_t first = 0; first < BITMAP_ROWS; first += TILE_ROWS, tiles += tile_size) {
            uint16_t levels[TILE_ROWS];
            for (size_t row = 0; row < TILE_ROWS; row++) levels[row] = MIN(tiles[row], how.last_level);
            const size_t n_rows = TILE_ROWS;
            EACH_LOOK_UP(answered[first + row] = how.answers[levels[row]]);
        }
        tiles = answered, tile_size = TILE_ROWS;
    }
    bitmaps += how.first_bitmap;
    EACH_PART {
        Cells words[CELL_BITS];
        UNROLL_BITS
        for (size_t row = 0; row < BITMAP_ROWS; row += BITMAP_CELLS)
            words[row / BITMAP_CELLS] = PART_OF(tiles + row / TILE_ROWS * tile_size + row % TILE_ROWS);
        transpose_bits(words);
        UNROLL_BITS
        for (int bit = 0; bit < CELL_BITS; bit++) PART_OF(bitmaps + MIN(bit, how.n_bits - 1) * BITMAP_CELLS) = words[bit];
    }
}

INLINE void leave_top(Top top, uint16_t *bitmaps, uint16_t *exits) {
    for (const TopSplit *next = top.splits; next < top.splits + top.n_splits; next++) {
        const TopSplit split = *next;
        EACH_PART {
            Cells yes = (PART_OF(bitmaps + split.a) & PART_OF(bitmaps + split.b)) | PART_OF(bitmaps + split.c) |
                        PART_OF(bitmaps + split.d);
            PART_OF(bitmaps + split.own_bound) =
                (yes & PART_OF(bitmaps + split.lower_bound)) | PART_OF(bitmaps + split.upper_bound);
        }
    }
    EACH_PART {
        Cells words[CELL_BITS] = {0};
        UNROLL_BITS
        for (int bit = 0; bit < EXIT_BITS; bit++)
            for (size_t exit = (size_t)1 << bit; exit <= top.n_splits; exit += (size_t)2 << bit)
                words[bit] ^= PART_OF(bitmaps + exit * BITMAP_CELLS);
        transpose_bits(words);
        UNROLL_BITS
        for (int word = 0; word < CELL_BITS; word++) PART_OF(exits + word * BITMAP_CELLS) = words[word];
    }
}

static void start_at_exits(const uint32_t *exits, const uint16_t *codes, size_t n_rows, uint32_t *nodes) {
    EACH_LOOK_UP(nodes[row] = exits[codes[row]]);
}

static void find_exits(const TopGroup *shared, const uint16_t *tiles, size_t tile_size, uint16_t *bitmaps,
                       uint16_t *exits, size_t stride) {
    const TopGroup group = *shared;
    for (size_t cell = 0; cell < BITMAP_CELLS; cell++) bitmaps[NO_ROWS + cell] = 0, bitmaps[ALL_ROWS + cell] = UINT16_MAX;
    for (size_t index = 0; index < group.n_slicings; index++) slice_slot(group.slicings[index], tiles, tile_size, bitmaps);
    for (size_t index = 0; index < group.n_recipes; index++) {
        const Recipe how = group.recipes[index];
        EACH_PART PART_OF(bitmaps + how.target) = (PART_OF(bitmaps + how.a) & PART_OF(bitmaps + how.b)) | PART_OF(bitmaps + how.c);
    }
    for (size_t index = 0; index < group.n_tops; index++) leave_top(group.tops[index], bitmaps, exits + index * stride);
}
