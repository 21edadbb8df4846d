/* The vector layer for AVX-512. portable.h says what each operation means. */
#include "x86.h"

#define LANES 16

typedef __m512i VInt;
typedef __m512 VFloat;
typedef __mmask16 VMask;

INLINE VInt int_load(const int32_t *from) { return _mm512_loadu_si512(from); }
INLINE void int_store(int32_t *to, VInt a) { _mm512_storeu_si512(to, a); }
INLINE VInt int_splat(int32_t value) { return _mm512_set1_epi32(value); }
INLINE VInt int_iota(void) { return _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0); }
INLINE VInt int_add(VInt a, VInt b) { return _mm512_add_epi32(a, b); }
INLINE VInt int_sub(VInt a, VInt b) { return _mm512_sub_epi32(a, b); }
INLINE VInt int_mul(VInt a, VInt b) { return _mm512_mullo_epi32(a, b); }
INLINE VInt int_and(VInt a, VInt b) { return _mm512_and_si512(a, b); }
INLINE VInt int_or(VInt a, VInt b) { return _mm512_or_si512(a, b); }
INLINE VInt int_xor(VInt a, VInt b) { return _mm512_xor_si512(a, b); }
INLINE VInt int_shift_left(VInt a, int bits) { return _mm512_sll_epi32(a, _mm_cvtsi32_si128(bits)); }
INLINE VInt int_shift_right(VInt a, int bits) { return _mm512_sra_epi32(a, _mm_cvtsi32_si128(bits)); }
INLINE VInt int_min(VInt a, VInt b) { return _mm512_min_epi32(a, b); }
INLINE VInt int_max(VInt a, VInt b) { return _mm512_max_epi32(a, b); }
INLINE VMask int_greater(VInt a, VInt b) { return _mm512_cmpgt_epi32_mask(a, b); }
INLINE VMask int_equal(VInt a, VInt b) { return _mm512_cmpeq_epi32_mask(a, b); }
INLINE VInt int_select(VMask m, VInt a, VInt b) { return _mm512_mask_blend_epi32(m, b, a); }
INLINE VInt int_add_where(VInt sum, VMask m, VInt a) { return _mm512_mask_add_epi32(sum, m, sum, a); }

INLINE int32_t int_sum(VInt a) { return _mm512_reduce_add_epi32(a); }
INLINE int32_t int_lowest(VInt a) { return _mm512_reduce_min_epi32(a); }
INLINE int32_t int_highest(VInt a) { return _mm512_reduce_max_epi32(a); }
INLINE VInt int_splat_last(VInt a) { return _mm512_permutexvar_epi32(int_splat(LANES - 1), a); }
INLINE VInt int_running_sum(VInt a) {
    VInt zero = int_splat(0);
    a = int_add(a, _mm512_alignr_epi32(a, zero, LANES - 1));
    a = int_add(a, _mm512_alignr_epi32(a, zero, LANES - 2));
    a = int_add(a, _mm512_alignr_epi32(a, zero, LANES - 4));
    return int_add(a, _mm512_alignr_epi32(a, zero, LANES - 8));
}
/* Compresses in a register, because compressing straight to memory is very slow on Zen 4. */
INLINE void int_store_chosen(int32_t *to, uint32_t bits, VInt a) { int_store(to, _mm512_maskz_compress_epi32((VMask)bits, a)); }

INLINE VInt load_halves(const uint64_t *from, int which) {
    VInt lanes = int_add(int_add(int_iota(), int_iota()), int_splat(which));
    return _mm512_permutex2var_epi32(_mm512_loadu_si512(from), lanes, _mm512_loadu_si512(from + LANES / 2));
}
INLINE VInt int_load_low_halves(const uint64_t *from) { return load_halves(from, 0); }
INLINE VInt int_load_high_halves(const uint64_t *from) { return load_halves(from, 1); }

INLINE VInt int_gather(const uint8_t *base, const uint32_t *places, size_t scale) {
    VInt at = _mm512_loadu_si512(places);
    if (scale == 1) return _mm512_i32gather_epi32(at, base, 1);
    if (scale >= 8) return _mm512_i32gather_epi32(int_mul(at, int_splat((int32_t)scale / 8)), base, 8);
    return scale == 2 ? _mm512_i32gather_epi32(at, base, 2) : _mm512_i32gather_epi32(at, base, 4);
}
INLINE void int_gather_four(const uint8_t *base, const uint32_t *places, VInt *words) {
    VInt rows[4];
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm512_inserti32x4(_mm512_broadcast_i32x4(LOAD_FOUR(i)), LOAD_FOUR(i + 4), 1);
        rows[i] = _mm512_inserti32x4(_mm512_inserti32x4(rows[i], LOAD_FOUR(i + 8), 2), LOAD_FOUR(i + 12), 3);
    }
    TRANSPOSE_FOURS(_mm512, rows, words);
}

INLINE VMask mask_and(VMask a, VMask b) { return (VMask)(a & b); }
INLINE uint32_t mask_bits(VMask m) { return m; }

INLINE VFloat float_load(const float *from) { return _mm512_loadu_ps(from); }
INLINE void float_store(float *to, VFloat a) { _mm512_storeu_ps(to, a); }
INLINE VFloat float_splat(float value) { return _mm512_set1_ps(value); }
INLINE VFloat float_of_int(VInt a) { return _mm512_cvtepi32_ps(a); }
INLINE VFloat float_of_bits(VInt a) { return _mm512_castsi512_ps(a); }
INLINE VInt float_bits(VFloat a) { return _mm512_castps_si512(a); }
INLINE VFloat float_add(VFloat a, VFloat b) { return _mm512_add_ps(a, b); }
INLINE VFloat float_sub(VFloat a, VFloat b) { return _mm512_sub_ps(a, b); }
INLINE VFloat float_mul(VFloat a, VFloat b) { return _mm512_mul_ps(a, b); }
INLINE VFloat float_div(VFloat a, VFloat b) { return _mm512_div_ps(a, b); }
INLINE VFloat float_min(VFloat a, VFloat b) { return _mm512_min_ps(a, b); }
INLINE VFloat float_max(VFloat a, VFloat b) { return _mm512_max_ps(a, b); }
INLINE float float_highest(VFloat a) { return _mm512_reduce_max_ps(a); }
INLINE VMask float_at_least(VFloat a, VFloat b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
INLINE VFloat float_select(VMask m, VFloat a, VFloat b) { return _mm512_mask_blend_ps(m, b, a); }
