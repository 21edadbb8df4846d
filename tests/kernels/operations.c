/* Each operation of the vector layer against plain arithmetic. */
#include "driver.h"
#include "layer.h"

#define FOR_LANES for (int i = 0; i < LANES; i++)
#define INTS(operation, arguments, expected)                  \
    int_store(ints, operation arguments);                     \
    FOR_LANES expect(#operation, ints[i] == (int32_t)(expected))
#define FLOATS(operation, arguments, expected) \
    float_store(floats, operation arguments);  \
    FOR_LANES expect(#operation, floats[i] == (float)(expected))
#define MASK(operation, arguments, expected) \
    FOR_LANES expect(#operation, (mask_bits(operation arguments) >> i & 1) == (expected))

static int32_t draw_awkward(void) {
    static const int32_t awkward[] = {0, 1, -1, INT32_MAX, INT32_MIN, 1 << 24 | 1};
    return draw(2) ? awkward[draw(6)] : (int32_t)draw_bits();
}

static void check_integers(void) {
    int32_t x[LANES], y[LANES], ints[LANES], low = INT32_MAX, high = INT32_MIN, shift = draw(32);
    uint32_t running[LANES], sum = 0;
    FOR_LANES {
        x[i] = draw_awkward(), y[i] = draw_awkward();
        running[i] = sum += (uint32_t)x[i], low = MIN(low, x[i]), high = MAX(high, x[i]);
    }
    VInt a = int_load(x), b = int_load(y);
    VMask greater = int_greater(a, b);
    INTS(int_load, (x), x[i]);
    INTS(int_splat, (x[0]), x[0]);
    INTS(int_iota, (), i);
    INTS(int_add, (a, b), (int64_t)x[i] + y[i]);
    INTS(int_sub, (a, b), (int64_t)x[i] - y[i]);
    INTS(int_mul, (a, b), (int64_t)x[i] * y[i]);
    INTS(int_and, (a, b), x[i] & y[i]);
    INTS(int_or, (a, b), x[i] | y[i]);
    INTS(int_xor, (a, b), x[i] ^ y[i]);
    INTS(int_shift_left, (a, shift), (uint32_t)x[i] << shift);
    INTS(int_shift_right, (a, shift), x[i] >> shift);
    INTS(int_min, (a, b), MIN(x[i], y[i]));
    INTS(int_max, (a, b), MAX(x[i], y[i]));
    INTS(int_select, (greater, b, a), x[i] > y[i] ? y[i] : x[i]);
    INTS(int_add_where, (a, greater, b), (int64_t)x[i] + (x[i] > y[i] ? y[i] : 0));
    INTS(int_splat_last, (a), x[LANES - 1]);
    INTS(int_running_sum, (a), running[i]);
    MASK(int_greater, (a, b), x[i] > y[i]);
    MASK(int_equal, (a, b), x[i] == y[i]);
    MASK(mask_and, (greater, int_greater(b, int_splat(0))), x[i] > y[i] && y[i] > 0);
    expect("int_sum", int_sum(a) == (int32_t)sum);
    expect("int_lowest", int_lowest(a) == low);
    expect("int_highest", int_highest(a) == high);

    uint32_t bits = draw_bits() % (1u << LANES);
    int n_chosen = 0;
    int_store_chosen(ints, bits, a);
    FOR_LANES if (bits >> i & 1) expect("int_store_chosen", ints[n_chosen++] == x[i]);
    expect("count_bits", count_bits(bits) == n_chosen);

    uint32_t number = (uint32_t)x[0] >> shift;
    int length = 0;
    while ((uint64_t)number >> length) length++;
    expect("bit_length", bit_length(number) == length);
}

static void check_loads(void) {
    uint64_t words[4 * LANES];
    uint32_t places[LANES];
    int32_t ints[LANES];
    const uint8_t *bytes = (const uint8_t *)words;
    for (int i = 0; i < 4 * LANES; i++) words[i] = draw_bits() * 0x9e3779b97f4a7c15u;
    FOR_LANES places[i] = (uint32_t)draw(2 * LANES);
    INTS(int_load_low_halves, (words), (uint32_t)words[i]);
    INTS(int_load_high_halves, (words), words[i] >> 32);
    for (size_t scale = 1; scale <= 16; scale *= 2) {
        INTS(int_gather, (bytes, places, scale), load_unaligned(bytes + places[i] * scale));
    }
    VInt four[4];
    int_gather_four(bytes, places, four);
    for (int word = 0; word < 4; word++) {
        int_store(ints, four[word]);
        FOR_LANES expect("int_gather_four", ints[i] == load_unaligned(bytes + places[i] + 4 * word));
    }
}

static void check_floats(void) {
    float x[LANES], y[LANES], floats[LANES], high = -INFINITY;
    int32_t whole[LANES], ints[LANES];
    FOR_LANES {
        x[i] = ldexpf((float)draw_real(), draw(160) - 140);
        y[i] = draw(4) || x[i] == 0 ? (float)draw_real() + 2 : x[i];
        high = MAX(high, x[i]), whole[i] = draw_awkward();
    }
    VFloat a = float_load(x), b = float_load(y);
    FLOATS(float_load, (x), x[i]);
    FLOATS(float_splat, (x[0]), x[0]);
    FLOATS(float_of_int, (int_load(whole)), whole[i]);
    FLOATS(float_of_bits, (float_bits(a)), x[i]);
    INTS(float_bits, (a), load_unaligned((const uint8_t *)(x + i)));
    FLOATS(float_add, (a, b), x[i] + y[i]);
    FLOATS(float_sub, (a, b), x[i] - y[i]);
    FLOATS(float_mul, (a, b), x[i] * y[i]);
    FLOATS(float_div, (a, b), x[i] / y[i]);
    FLOATS(float_min, (a, b), MIN(x[i], y[i]));
    FLOATS(float_max, (a, b), MAX(x[i], y[i]));
    FLOATS(float_select, (float_at_least(a, b), b, a), x[i] >= y[i] ? y[i] : x[i]);
    MASK(float_at_least, (a, b), x[i] >= y[i]);
    expect("float_highest", float_highest(a) == high);
}

void check_operations(void) {
    check_integers();
    check_loads();
    check_floats();
}
