/* The vector layer for 64-bit Arm. portable.h says what each operation means. */
#include <arm_neon.h>

#include "common.h"

#define LANES 4

typedef int32x4_t VInt;
typedef float32x4_t VFloat;
typedef uint32x4_t VMask;

INLINE VInt int_load(const int32_t *from) { return vld1q_s32(from); }
INLINE void int_store(int32_t *to, VInt a) { vst1q_s32(to, a); }
INLINE VInt int_splat(int32_t value) { return vdupq_n_s32(value); }
INLINE VInt int_iota(void) {
    static const int32_t iota[LANES] = {0, 1, 2, 3};
    return int_load(iota);
}
/* Through unsigned lanes, because GCC takes signed ones never to wrap around. */
#define WRAPPING(operation, a, b) vreinterpretq_s32_u32(operation(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)))
INLINE VInt int_add(VInt a, VInt b) { return WRAPPING(vaddq_u32, a, b); }
INLINE VInt int_sub(VInt a, VInt b) { return WRAPPING(vsubq_u32, a, b); }
INLINE VInt int_mul(VInt a, VInt b) { return WRAPPING(vmulq_u32, a, b); }
INLINE VInt int_and(VInt a, VInt b) { return vandq_s32(a, b); }
INLINE VInt int_or(VInt a, VInt b) { return vorrq_s32(a, b); }
INLINE VInt int_xor(VInt a, VInt b) { return veorq_s32(a, b); }
INLINE VInt int_shift_left(VInt a, int bits) { return vshlq_s32(a, int_splat(bits)); }
INLINE VInt int_shift_right(VInt a, int bits) { return vshlq_s32(a, int_splat(-bits)); }
INLINE VInt int_min(VInt a, VInt b) { return vminq_s32(a, b); }
INLINE VInt int_max(VInt a, VInt b) { return vmaxq_s32(a, b); }
INLINE VMask int_greater(VInt a, VInt b) { return vcgtq_s32(a, b); }
INLINE VMask int_equal(VInt a, VInt b) { return vceqq_s32(a, b); }
INLINE VInt int_select(VMask m, VInt a, VInt b) { return vbslq_s32(m, a, b); }
INLINE VInt int_add_where(VInt sum, VMask m, VInt a) { return int_add(sum, int_and(vreinterpretq_s32_u32(m), a)); }

INLINE int32_t int_sum(VInt a) { return vaddvq_s32(a); }
INLINE int32_t int_lowest(VInt a) { return vminvq_s32(a); }
INLINE int32_t int_highest(VInt a) { return vmaxvq_s32(a); }
INLINE VInt int_splat_last(VInt a) { return vdupq_laneq_s32(a, LANES - 1); }
INLINE VInt int_running_sum(VInt a) {
    a = int_add(a, vextq_s32(int_splat(0), a, LANES - 1));
    return int_add(a, vextq_s32(int_splat(0), a, LANES - 2));
}
INLINE void int_store_chosen(int32_t *to, uint32_t bits, VInt a) {
    /* For each mask, the bytes of its set lanes. */
    enum { A = 0x03020100, B = 0x07060504, C = 0x0b0a0908, D = 0x0f0e0d0c };
    static const int32_t chosen[1 << LANES][LANES] = {
        {0}, {A},    {B},    {A, B},    {C},    {A, C},    {B, C},    {A, B, C},
        {D}, {A, D}, {B, D}, {A, B, D}, {C, D}, {A, C, D}, {B, C, D}, {A, B, C, D},
    };
    int_store(to, vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(a), vreinterpretq_u8_s32(int_load(chosen[bits])))));
}

INLINE VInt load_two(const uint64_t *from) { return vreinterpretq_s32_u64(vld1q_u64(from)); }
INLINE VInt int_load_low_halves(const uint64_t *from) { return vuzp1q_s32(load_two(from), load_two(from + 2)); }
INLINE VInt int_load_high_halves(const uint64_t *from) { return vuzp2q_s32(load_two(from), load_two(from + 2)); }
INLINE VInt int_gather(const uint8_t *base, const uint32_t *places, size_t scale) {
    VInt a = int_splat(load_unaligned(base + places[0] * scale));
    a = vsetq_lane_s32(load_unaligned(base + places[1] * scale), a, 1);
    a = vsetq_lane_s32(load_unaligned(base + places[2] * scale), a, 2);
    return vsetq_lane_s32(load_unaligned(base + places[3] * scale), a, 3);
}
INLINE void int_gather_four(const uint8_t *base, const uint32_t *places, VInt *words) {
    VInt rows[4];
    for (int i = 0; i < 4; i++) rows[i] = vreinterpretq_s32_u8(vld1q_u8(base + places[i]));
    int32x4x2_t even = vzipq_s32(rows[0], rows[2]), odd = vzipq_s32(rows[1], rows[3]);
    for (int half = 0; half < 2; half++) {
        words[2 * half] = vzip1q_s32(even.val[half], odd.val[half]);
        words[2 * half + 1] = vzip2q_s32(even.val[half], odd.val[half]);
    }
}

INLINE VMask mask_and(VMask a, VMask b) { return vandq_u32(a, b); }
INLINE uint32_t mask_bits(VMask m) {
    static const uint32_t bits[LANES] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(m, vld1q_u32(bits)));
}

INLINE VFloat float_load(const float *from) { return vld1q_f32(from); }
INLINE void float_store(float *to, VFloat a) { vst1q_f32(to, a); }
INLINE VFloat float_splat(float value) { return vdupq_n_f32(value); }
INLINE VFloat float_of_int(VInt a) { return vcvtq_f32_s32(a); }
INLINE VFloat float_of_bits(VInt a) { return vreinterpretq_f32_s32(a); }
INLINE VInt float_bits(VFloat a) { return vreinterpretq_s32_f32(a); }
INLINE VFloat float_add(VFloat a, VFloat b) { return vaddq_f32(a, b); }
INLINE VFloat float_sub(VFloat a, VFloat b) { return vsubq_f32(a, b); }
INLINE VFloat float_mul(VFloat a, VFloat b) { return vmulq_f32(a, b); }
INLINE VFloat float_div(VFloat a, VFloat b) { return vdivq_f32(a, b); }
INLINE VFloat float_min(VFloat a, VFloat b) { return vminq_f32(a, b); }
INLINE VFloat float_max(VFloat a, VFloat b) { return vmaxq_f32(a, b); }
INLINE float float_highest(VFloat a) { return vmaxvq_f32(a); }
INLINE VMask float_at_least(VFloat a, VFloat b) { return vcgeq_f32(a, b); }
INLINE VFloat float_select(VMask m, VFloat a, VFloat b) { return vbslq_f32(m, a, b); }
