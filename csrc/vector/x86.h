/* What the layers for AVX2 and AVX-512 share. */
#define HAS_POPCNT
#include "common.h"

#define LOAD_FOUR(lane) _mm_loadu_si128((const __m128i *)(base + places[lane]))

/* Transposes each square of four lanes by four vectors. `width` is the prefix of the intrinsics. */
#define TRANSPOSE_FOURS(width, in, out)                                                                             \
    VInt low_first = width##_unpacklo_epi32(in[0], in[1]), low_second = width##_unpacklo_epi32(in[2], in[3]);       \
    VInt high_first = width##_unpackhi_epi32(in[0], in[1]), high_second = width##_unpackhi_epi32(in[2], in[3]);     \
    out[0] = width##_unpacklo_epi64(low_first, low_second), out[1] = width##_unpackhi_epi64(low_first, low_second); \
    out[2] = width##_unpacklo_epi64(high_first, high_second), out[3] = width##_unpackhi_epi64(high_first, high_second)
