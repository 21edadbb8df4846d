/* A random table of ranks, laid out for one of the ways to read it. */
#include "driver.h"
#include "vector/common.h"

enum { MOST_RANKED_ROWS = 600, MOST_RANKED_COLUMNS = 40, RANK_PITCH = MOST_RANKED_ROWS + PADDING };

typedef struct {
    int32_t ranks[MOST_RANKED_COLUMNS][RANK_PITCH], way;
    RankSource sources[MOST_RANKED_COLUMNS];
    RowFinder finder;
    uint8_t columns[MOST_RANKED_COLUMNS][4 * RANK_PITCH];
    uint32_t words[MOST_RANKED_COLUMNS * RANK_PITCH], places[RANK_PITCH];
    int32_t copies[MOST_RANKED_COLUMNS][RANK_PITCH];
} RankTable;

static void draw_ranks(RankTable *table, int32_t n_columns, int32_t n_rows) {
    static const int32_t spans[] = {1, 2, 5, 12, 25, 40, 250, 60000, 1 << 29};
    int32_t n_words = 0, free_bits = 0;
    for (int32_t c = 0; c < n_columns; c++) {
        int32_t span = spans[draw(9)], n_common = 3 * draw(2), bits = MAX(bit_length(span - 1), 1);
        for (int32_t row = 0; row < n_rows; row++)
            table->ranks[c][row] = draw(4) < n_common ? span / 2 * (c % 2) : draw(span);
        if (bits > free_bits) n_words++, free_bits = 32;
        table->sources[c] = (RankSource){NULL, 1, 32 - free_bits, (1 << bits) - 1, n_words - 1, !draw(3)};
        free_bits -= bits;
    }
    table->way = draw(N_WAYS);
    table->finder = (RowFinder){table->words, n_words, table->places, table->copies[0], RANK_PITCH};
    memset(table->words, 0, (size_t)n_rows * n_words * sizeof *table->words);
    for (int32_t c = 0; c < n_columns; c++) {
        RankSource *source = table->sources + c;
        int32_t width = source->mask >> 16 ? 4 : source->mask >> 8 ? 2 : 1;
        for (int32_t row = 0; row < n_rows; row++) {
            table->words[row * n_words + source->word] |= (uint32_t)table->ranks[c][row] << source->shift;
            memcpy(table->columns[c] + row * width, table->ranks[c] + row, width);
        }
        if (table->way == BY_ROW) source->base = (uint8_t *)(table->words + source->word);
        else if (table->way == BY_COPY)
            source->base = (uint8_t *)table->copies[source->word], source->scale = IN_NODE_ORDER;
        else
            *source = (RankSource){table->columns[c],  width, 0, (int32_t)(UINT32_MAX >> (32 - 8 * width)), 0,
                                   source->has_missing};
    }
}
