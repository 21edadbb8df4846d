/* The vector layer for AVX2. portable.h says what each operation means. */
#include "x86.h"

#define LANES 8

typedef __m256i VInt;
typedef __m256 VFloat;
typedef __m256i VMask;

/* Combines all lanes with a 128-bit operation. */
#define REDUCE(combine, a)                                                         \
    __m128i x = combine(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)); \
    x = combine(x, _mm_shuffle_epi32(x, 0x4e));                                    \
    return _mm_cvtsi128_si32(combine(x, _mm_shuffle_epi32(x, 0xb1)))

INLINE VInt int_load(const int32_t *from) { return _mm256_loadu_si256((const __m256i *)from); }
INLINE void int_store(int32_t *to, VInt a) { _mm256_storeu_si256((__m256i *)to, a); }
INLINE VInt int_splat(int32_t value) { return _mm256_set1_epi32(value); }
INLINE VInt int_iota(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }
INLINE VInt int_add(VInt a, VInt b) { return _mm256_add_epi32(a, b); }
INLINE VInt int_sub(VInt a, VInt b) { return _mm256_sub_epi32(a, b); }
INLINE VInt int_mul(VInt a, VInt b) { return _mm256_mullo_epi32(a, b); }
INLINE VInt int_and(VInt a, VInt b) { return _mm256_and_si256(a, b); }
INLINE VInt int_or(VInt a, VInt b) { return _mm256_or_si256(a, b); }
INLINE VInt int_xor(VInt a, VInt b) { return _mm256_xor_si256(a, b); }
INLINE VInt int_shift_left(VInt a, int bits) { return _mm256_slli_epi32(a, bits); }
INLINE VInt int_shift_right(VInt a, int bits) { return _mm256_srai_epi32(a, bits); }
INLINE VInt int_min(VInt a, VInt b) { return _mm256_min_epi32(a, b); }
INLINE VInt int_max(VInt a, VInt b) { return _mm256_max_epi32(a, b); }
INLINE VMask int_greater(VInt a, VInt b) { return _mm256_cmpgt_epi32(a, b); }
INLINE VMask int_equal(VInt a, VInt b) { return _mm256_cmpeq_epi32(a, b); }
INLINE VInt int_select(VMask m, VInt a, VInt b) { /* as floats: GCC compares the mask again before a blend of bytes */
    VFloat blended = _mm256_blendv_ps(_mm256_castsi256_ps(b), _mm256_castsi256_ps(a), _mm256_castsi256_ps(m));
    return _mm256_castps_si256(blended);
}
INLINE VInt int_add_where(VInt sum, VMask m, VInt a) { return int_add(sum, int_and(m, a)); }

INLINE int32_t int_sum(VInt a) { REDUCE(_mm_add_epi32, a); }
INLINE int32_t int_lowest(VInt a) { REDUCE(_mm_min_epi32, a); }
INLINE int32_t int_highest(VInt a) { REDUCE(_mm_max_epi32, a); }
INLINE VInt int_splat_last(VInt a) {
    VInt ends = _mm256_shuffle_epi32(a, 0xff);
    return _mm256_permute2x128_si256(ends, ends, 0x11);
}
INLINE VInt int_running_sum(VInt a) {
    a = int_add(a, _mm256_slli_si256(a, 4));
    a = int_add(a, _mm256_slli_si256(a, 8));
    VInt ends = _mm256_shuffle_epi32(a, 0xff);
    return int_add(a, _mm256_permute2x128_si256(ends, ends, 0x08));
}

/* For each of the 256 masks, the numbers of its set lanes, one per byte. Adding a lane in front of the
 * lanes of `rest` shifts them up by a byte if it is set. */
#define LANE(mask, lane, rest) ((mask) >> (lane) & 1 ? (uint64_t)(rest) << 8 | (lane) : (uint64_t)(rest))
#define HALF(mask, first, rest) LANE(mask, first, LANE(mask, first + 1, LANE(mask, first + 2, LANE(mask, first + 3, rest))))
#define HALF_SIZE(mask) (((mask) & 1) + ((mask) >> 1 & 1) + ((mask) >> 2 & 1) + ((mask) >> 3 & 1))
#define CHOSEN_1(mask) (HALF(mask, 0, 0) | HALF(mask, 4, 0) << 8 * HALF_SIZE(mask))
#define CHOSEN_4(mask) CHOSEN_1(mask), CHOSEN_1(mask + 1), CHOSEN_1(mask + 2), CHOSEN_1(mask + 3)
#define CHOSEN_16(mask) CHOSEN_4(mask), CHOSEN_4(mask + 4), CHOSEN_4(mask + 8), CHOSEN_4(mask + 12)
#define CHOSEN_64(mask) CHOSEN_16(mask), CHOSEN_16(mask + 16), CHOSEN_16(mask + 32), CHOSEN_16(mask + 48)
static const uint64_t CHOSEN_LANES[256] = {CHOSEN_64(0), CHOSEN_64(64), CHOSEN_64(128), CHOSEN_64(192)};

INLINE void int_store_chosen(int32_t *to, uint32_t bits, VInt a) {
    VInt lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(CHOSEN_LANES + bits)));
    int_store(to, _mm256_permutevar8x32_epi32(a, lanes));
}

#define LOAD_HALVES(from, which)                                                                     \
    VFloat mixed = _mm256_shuffle_ps(_mm256_loadu_ps((const float *)from), _mm256_loadu_ps((const float *)(from + 4)), which); \
    return _mm256_permute4x64_epi64(_mm256_castps_si256(mixed), 0xd8)
INLINE VInt int_load_low_halves(const uint64_t *from) { LOAD_HALVES(from, 0x88); }
INLINE VInt int_load_high_halves(const uint64_t *from) { LOAD_HALVES(from, 0xdd); }

/* Loads and blends, because the gather instruction is slower on AMD, and on Intel since its Downfall fix. */
INLINE VInt int_gather(const uint8_t *base, const uint32_t *places, size_t scale) {
#define AT(lane) int_splat(load_unaligned(base + places[lane] * scale))
    VInt low = _mm256_blend_epi32(_mm256_blend_epi32(AT(0), AT(1), 0x02), _mm256_blend_epi32(AT(2), AT(3), 0x08), 0x0c);
    VInt high = _mm256_blend_epi32(_mm256_blend_epi32(AT(4), AT(5), 0x20), _mm256_blend_epi32(AT(6), AT(7), 0x80), 0xc0);
#undef AT
    return _mm256_blend_epi32(low, high, 0xf0);
}
INLINE void int_gather_four(const uint8_t *base, const uint32_t *places, VInt *words) {
    VInt rows[4];
    for (int i = 0; i < 4; i++)
        rows[i] = _mm256_inserti128_si256(_mm256_castsi128_si256(LOAD_FOUR(i)), LOAD_FOUR(i + 4), 1);
    TRANSPOSE_FOURS(_mm256, rows, words);
}

INLINE VMask mask_and(VMask a, VMask b) { return int_and(a, b); }
INLINE uint32_t mask_bits(VMask m) { return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(m)); }

INLINE VFloat float_load(const float *from) { return _mm256_loadu_ps(from); }
INLINE void float_store(float *to, VFloat a) { _mm256_storeu_ps(to, a); }
INLINE VFloat float_splat(float value) { return _mm256_set1_ps(value); }
INLINE VFloat float_of_int(VInt a) { return _mm256_cvtepi32_ps(a); }
INLINE VFloat float_of_bits(VInt a) { return _mm256_castsi256_ps(a); }
INLINE VInt float_bits(VFloat a) { return _mm256_castps_si256(a); }
INLINE VFloat float_add(VFloat a, VFloat b) { return _mm256_add_ps(a, b); }
INLINE VFloat float_sub(VFloat a, VFloat b) { return _mm256_sub_ps(a, b); }
INLINE VFloat float_mul(VFloat a, VFloat b) { return _mm256_mul_ps(a, b); }
INLINE VFloat float_div(VFloat a, VFloat b) { return _mm256_div_ps(a, b); }
INLINE VFloat float_min(VFloat a, VFloat b) { return _mm256_min_ps(a, b); }
INLINE VFloat float_max(VFloat a, VFloat b) { return _mm256_max_ps(a, b); }
INLINE float float_highest(VFloat a) {
    __m128 x = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    x = _mm_max_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_max_ss(x, _mm_movehdup_ps(x)));
}
INLINE VMask float_at_least(VFloat a, VFloat b) { return float_bits(_mm256_cmp_ps(a, b, _CMP_GE_OQ)); }
INLINE VFloat float_select(VMask m, VFloat a, VFloat b) { return _mm256_blendv_ps(b, a, float_of_bits(m)); }
