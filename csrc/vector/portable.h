/* The vector layer for any CPU. It defines what each operation means; the other layers must agree with it
 * bit for bit. */
#include "common.h"

#define LANES 4
#define EACH_LANE for (int i = 0; i < LANES; i++)
#define LANEWISE(Type, expression)         \
    Type out = {0};                        \
    EACH_LANE LANE(out, i) = (expression); \
    return out

/* GCC and Clang have vector types for every CPU. They are faster than arrays, and safer: GCC 12 gets sums
 * over arrays of lanes wrong when it vectorises the loop around them. */
#if defined(__GNUC__) && !defined(DTREE_PLAIN_C)
typedef int32_t VInt __attribute__((vector_size(16)));
typedef uint32_t VUnsigned __attribute__((vector_size(16)));
typedef float VFloat __attribute__((vector_size(16)));
#define LANE(a, i) (a)[i]
#define WRAPPING(a, op, b) return (VInt)((VUnsigned)(a) op (VUnsigned)(b))
#define FLOATING(a, op, b) return (a) op (b)
#define COMPARING(a, op, b) return (a) op (b)
#else
typedef struct { int32_t lane[LANES]; } VInt;
typedef struct { float lane[LANES]; } VFloat;
#define LANE(a, i) (a).lane[i]
#define WRAPPING(a, op, b) LANEWISE(VInt, (int32_t)((uint32_t)LANE(a, i) op (uint32_t)LANE(b, i)))
#define FLOATING(a, op, b) LANEWISE(VFloat, LANE(a, i) op LANE(b, i))
#define COMPARING(a, op, b) LANEWISE(VInt, -(LANE(a, i) op LANE(b, i)))
#endif
typedef VInt VMask; /* all bits of a lane set, or none */

INLINE VInt int_load(const int32_t *from) { LANEWISE(VInt, from[i]); }
INLINE void int_store(int32_t *to, VInt a) { memcpy(to, &a, sizeof a); }
INLINE VInt int_splat(int32_t value) { LANEWISE(VInt, value); }
INLINE VInt int_iota(void) { LANEWISE(VInt, i); }
/* Arithmetic wraps around. */
INLINE VInt int_add(VInt a, VInt b) { WRAPPING(a, +, b); }
INLINE VInt int_sub(VInt a, VInt b) { WRAPPING(a, -, b); }
INLINE VInt int_mul(VInt a, VInt b) { WRAPPING(a, *, b); }
INLINE VInt int_and(VInt a, VInt b) { WRAPPING(a, &, b); }
INLINE VInt int_or(VInt a, VInt b) { WRAPPING(a, |, b); }
INLINE VInt int_xor(VInt a, VInt b) { WRAPPING(a, ^, b); }
INLINE VInt int_shift_left(VInt a, int bits) { LANEWISE(VInt, (int32_t)((uint32_t)LANE(a, i) << bits)); }
/* Keeps the sign. */
INLINE VInt int_shift_right(VInt a, int bits) { LANEWISE(VInt, LANE(a, i) >> bits); }
INLINE VMask int_greater(VInt a, VInt b) { COMPARING(a, >, b); }
INLINE VMask int_equal(VInt a, VInt b) { COMPARING(a, ==, b); }
INLINE VInt int_select(VMask m, VInt a, VInt b) { return int_xor(b, int_and(m, int_xor(a, b))); }
INLINE VInt int_min(VInt a, VInt b) { return int_select(int_greater(a, b), b, a); }
INLINE VInt int_max(VInt a, VInt b) { return int_select(int_greater(a, b), a, b); }
INLINE VInt int_add_where(VInt sum, VMask m, VInt a) { return int_add(sum, int_and(m, a)); }

INLINE int32_t int_sum(VInt a) {
    uint32_t sum = 0;
    EACH_LANE sum += (uint32_t)LANE(a, i);
    return (int32_t)sum;
}
INLINE int32_t int_lowest(VInt a) { return MIN(MIN(LANE(a, 0), LANE(a, 1)), MIN(LANE(a, 2), LANE(a, 3))); }
INLINE int32_t int_highest(VInt a) { return MAX(MAX(LANE(a, 0), LANE(a, 1)), MAX(LANE(a, 2), LANE(a, 3))); }
INLINE VInt int_splat_last(VInt a) { return int_splat(LANE(a, LANES - 1)); }
/* Each lane plus all lanes before it. */
INLINE VInt int_running_sum(VInt a) {
    for (int i = 1; i < LANES; i++) LANE(a, i) = (int32_t)((uint32_t)LANE(a, i) + (uint32_t)LANE(a, i - 1));
    return a;
}
/* Stores the lanes whose bit is set next to each other. May overwrite a whole vector's worth of `to`. */
INLINE void int_store_chosen(int32_t *to, uint32_t bits, VInt a) {
    EACH_LANE {
        *to = LANE(a, i);
        to += bits >> i & 1;
    }
}
/* The low and the high halves of LANES 64-bit numbers. */
INLINE VInt int_load_low_halves(const uint64_t *from) { LANEWISE(VInt, (int32_t)(uint32_t)from[i]); }
INLINE VInt int_load_high_halves(const uint64_t *from) { LANEWISE(VInt, (int32_t)(uint32_t)(from[i] >> 32)); }
/* The four bytes at base + places[i] * scale. */
INLINE VInt int_gather(const uint8_t *base, const uint32_t *places, size_t scale) {
    LANEWISE(VInt, load_unaligned(base + places[i] * scale));
}
/* The four words from base + places[i] on, each in a vector of its own. */
INLINE void int_gather_four(const uint8_t *base, const uint32_t *places, VInt *words) {
    for (int word = 0; word < 4; word++) words[word] = int_gather(base + 4 * word, places, 1);
}

INLINE VMask mask_and(VMask a, VMask b) { return int_and(a, b); }
INLINE uint32_t mask_bits(VMask m) {
    uint32_t bits = 0;
    EACH_LANE bits |= (uint32_t)LANE(m, i) & 1u << i;
    return bits;
}

INLINE VFloat float_load(const float *from) { LANEWISE(VFloat, from[i]); }
INLINE void float_store(float *to, VFloat a) { memcpy(to, &a, sizeof a); }
INLINE VFloat float_splat(float value) { LANEWISE(VFloat, value); }
INLINE VFloat float_of_int(VInt a) { LANEWISE(VFloat, (float)LANE(a, i)); }
INLINE VFloat float_of_bits(VInt a) {
    VFloat out;
    memcpy(&out, &a, sizeof a);
    return out;
}
INLINE VInt float_bits(VFloat a) {
    VInt out;
    memcpy(&out, &a, sizeof a);
    return out;
}
INLINE VFloat float_add(VFloat a, VFloat b) { FLOATING(a, +, b); }
INLINE VFloat float_sub(VFloat a, VFloat b) { FLOATING(a, -, b); }
INLINE VFloat float_mul(VFloat a, VFloat b) { FLOATING(a, *, b); }
INLINE VFloat float_div(VFloat a, VFloat b) { FLOATING(a, /, b); }
/* Instruction sets disagree about NaN in these three, so it must not reach them. */
INLINE VFloat float_min(VFloat a, VFloat b) { LANEWISE(VFloat, MIN(LANE(a, i), LANE(b, i))); }
INLINE VFloat float_max(VFloat a, VFloat b) { LANEWISE(VFloat, MAX(LANE(a, i), LANE(b, i))); }
INLINE float float_highest(VFloat a) { return MAX(MAX(LANE(a, 0), LANE(a, 1)), MAX(LANE(a, 2), LANE(a, 3))); }
INLINE VMask float_at_least(VFloat a, VFloat b) { COMPARING(a, >=, b); }
INLINE VFloat float_select(VMask m, VFloat a, VFloat b) { return float_of_bits(int_select(m, float_bits(a), float_bits(b))); }
