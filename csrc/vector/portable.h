/* The vector layer in plain C. It defines what each operation means; the other layers must agree with it
 * bit for bit. Compilers turn most of these loops into whatever vector code the baseline CPU has. */
#include "common.h"

#define LANES 4
#define EACH_LANE for (int i = 0; i < LANES; i++)
#define LANEWISE(Type, expression)       \
    Type out;                            \
    EACH_LANE out.lane[i] = (expression); \
    return out

typedef struct { int32_t lane[LANES]; } VInt;
typedef struct { float lane[LANES]; } VFloat;
typedef VInt VMask; /* all bits of a lane set, or none */

INLINE VInt int_load(const int32_t *from) { LANEWISE(VInt, from[i]); }
INLINE void int_store(int32_t *to, VInt a) { memcpy(to, &a, sizeof a); }
INLINE VInt int_splat(int32_t value) { LANEWISE(VInt, value); }
INLINE VInt int_iota(void) { LANEWISE(VInt, i); }
/* Arithmetic wraps around. */
INLINE VInt int_add(VInt a, VInt b) { LANEWISE(VInt, (int32_t)((uint32_t)a.lane[i] + (uint32_t)b.lane[i])); }
INLINE VInt int_sub(VInt a, VInt b) { LANEWISE(VInt, (int32_t)((uint32_t)a.lane[i] - (uint32_t)b.lane[i])); }
INLINE VInt int_mul(VInt a, VInt b) { LANEWISE(VInt, (int32_t)((uint32_t)a.lane[i] * (uint32_t)b.lane[i])); }
INLINE VInt int_and(VInt a, VInt b) { LANEWISE(VInt, a.lane[i] & b.lane[i]); }
INLINE VInt int_shift_left(VInt a, int bits) { LANEWISE(VInt, (int32_t)((uint32_t)a.lane[i] << bits)); }
/* Keeps the sign. */
INLINE VInt int_shift_right(VInt a, int bits) { LANEWISE(VInt, a.lane[i] >> bits); }
INLINE VInt int_min(VInt a, VInt b) { LANEWISE(VInt, MIN(a.lane[i], b.lane[i])); }
INLINE VInt int_max(VInt a, VInt b) { LANEWISE(VInt, MAX(a.lane[i], b.lane[i])); }
INLINE VMask int_greater(VInt a, VInt b) { LANEWISE(VMask, -(a.lane[i] > b.lane[i])); }
INLINE VMask int_equal(VInt a, VInt b) { LANEWISE(VMask, -(a.lane[i] == b.lane[i])); }
INLINE VInt int_select(VMask m, VInt a, VInt b) { LANEWISE(VInt, (m.lane[i] & a.lane[i]) | (~m.lane[i] & b.lane[i])); }
INLINE VInt int_add_where(VInt sum, VMask m, VInt a) { return int_add(sum, int_and(m, a)); }

INLINE int32_t int_sum(VInt a) {
    uint32_t sum = 0;
    EACH_LANE sum += (uint32_t)a.lane[i];
    return (int32_t)sum;
}
INLINE int32_t int_lowest(VInt a) { return MIN(MIN(a.lane[0], a.lane[1]), MIN(a.lane[2], a.lane[3])); }
INLINE int32_t int_highest(VInt a) { return MAX(MAX(a.lane[0], a.lane[1]), MAX(a.lane[2], a.lane[3])); }
INLINE VInt int_splat_last(VInt a) { return int_splat(a.lane[LANES - 1]); }
/* Each lane plus all lanes before it. */
INLINE VInt int_running_sum(VInt a) {
    for (int i = 1; i < LANES; i++) a.lane[i] = (int32_t)((uint32_t)a.lane[i] + (uint32_t)a.lane[i - 1]);
    return a;
}
/* Stores the lanes whose bit is set next to each other. May overwrite a whole vector's worth of `to`. */
INLINE void int_store_chosen(int32_t *to, uint32_t bits, VInt a) {
    EACH_LANE {
        *to = a.lane[i];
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

INLINE VMask mask_and(VMask a, VMask b) { return int_and(a, b); }
INLINE uint32_t mask_bits(VMask m) {
    uint32_t bits = 0;
    EACH_LANE bits |= (uint32_t)m.lane[i] & 1u << i;
    return bits;
}

INLINE VFloat float_load(const float *from) { LANEWISE(VFloat, from[i]); }
INLINE void float_store(float *to, VFloat a) { memcpy(to, &a, sizeof a); }
INLINE VFloat float_splat(float value) { LANEWISE(VFloat, value); }
INLINE VFloat float_of_int(VInt a) { LANEWISE(VFloat, (float)a.lane[i]); }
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
INLINE VFloat float_add(VFloat a, VFloat b) { LANEWISE(VFloat, a.lane[i] + b.lane[i]); }
INLINE VFloat float_sub(VFloat a, VFloat b) { LANEWISE(VFloat, a.lane[i] - b.lane[i]); }
INLINE VFloat float_mul(VFloat a, VFloat b) { LANEWISE(VFloat, a.lane[i] * b.lane[i]); }
INLINE VFloat float_div(VFloat a, VFloat b) { LANEWISE(VFloat, a.lane[i] / b.lane[i]); }
/* Instruction sets disagree about NaN in these three, so it must not reach them. */
INLINE VFloat float_min(VFloat a, VFloat b) { LANEWISE(VFloat, MIN(a.lane[i], b.lane[i])); }
INLINE VFloat float_max(VFloat a, VFloat b) { LANEWISE(VFloat, MAX(a.lane[i], b.lane[i])); }
INLINE float float_highest(VFloat a) { return MAX(MAX(a.lane[0], a.lane[1]), MAX(a.lane[2], a.lane[3])); }
INLINE VMask float_at_least(VFloat a, VFloat b) { LANEWISE(VMask, -(a.lane[i] >= b.lane[i])); }
INLINE VFloat float_select(VMask m, VFloat a, VFloat b) { return float_of_bits(int_select(m, float_bits(a), float_bits(b))); }
