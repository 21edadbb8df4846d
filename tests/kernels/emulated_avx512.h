/* AVX-512 through SIMDe, and plain loops for the instructions that SIMDe 0.7 lacks. */
#include <simde/x86/avx512.h>
#include <string.h>

typedef union {
    simde__m512i vector;
    simde__m512 float_vector;
    int32_t ints[16];
    float floats[16];
} Lanes;

#define OF(a) ((Lanes){.vector = (a)}.ints)
#define EMULATE(result, lanes, expression)                          \
    ({                                                              \
        Lanes out;                                                  \
        for (int at_ = 0; at_ < 16; at_++) out.lanes[at_] = (expression); \
        out.result;                                                 \
    })
#define FOLD(input, member, lanes, expression)            \
    ({                                                    \
        Lanes in = {.member = (input)};                   \
        __typeof__(in.lanes[0]) so_far = in.lanes[0], next; \
        for (int at_ = 1; at_ < 16; at_++) next = in.lanes[at_], so_far = (expression); \
        so_far;                                           \
    })

static inline int32_t read_int(const void *base, int64_t offset) {
    int32_t value;
    memcpy(&value, (const char *)base + offset, sizeof value);
    return value;
}

#define __mmask16 simde__mmask16
#define _mm_popcnt_u32 __builtin_popcount
#ifndef _mm512_alignr_epi32
#define _mm512_alignr_epi32(a, b, n) EMULATE(vector, ints, at_ + (n) < 16 ? OF(b)[(at_ + (n)) % 16] : OF(a)[(at_ + (n)) % 16])
#endif
#ifndef _mm512_cvtepi32_ps
#define _mm512_cvtepi32_ps(a) EMULATE(float_vector, floats, (float)OF(a)[at_])
#endif
#ifndef _mm512_i32gather_epi32
#define _mm512_i32gather_epi32(places, base, scale) EMULATE(vector, ints, read_int(base, (int64_t)OF(places)[at_] * (scale)))
#endif
#ifndef _mm512_sra_epi32
#define _mm512_sra_epi32(a, count) EMULATE(vector, ints, OF(a)[at_] >> simde_mm_cvtsi128_si32(count))
#endif
#ifndef _mm512_reduce_add_epi32
#define _mm512_reduce_add_epi32(a) FOLD(a, vector, ints, (int32_t)((uint32_t)so_far + (uint32_t)next))
#define _mm512_reduce_min_epi32(a) FOLD(a, vector, ints, next < so_far ? next : so_far)
#define _mm512_reduce_max_epi32(a) FOLD(a, vector, ints, next > so_far ? next : so_far)
#define _mm512_reduce_max_ps(a) FOLD(a, float_vector, floats, next > so_far ? next : so_far)
#endif
