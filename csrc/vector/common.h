/* Scalar helpers that every vector layer builds on. */
#ifndef DTREE_VECTOR_COMMON_H
#define DTREE_VECTOR_COMMON_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch(address)
/* Leaves the loop that holds it as written: neither vectorised nor merged into an inner loop. */
#define KEEP_LOOP() __asm__ volatile("")
#else
#define PREFETCH(address) ((void)0)
#define KEEP_LOOP() ((void)0)
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

INLINE int32_t load_unaligned(const uint8_t *from) {
    int32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE int bit_length(uint32_t number) {
#if defined(__GNUC__)
    return 63 - __builtin_clzll(2 * (uint64_t)number + 1);
#else
    int length = 0;
    for (; number; number >>= 1) length++;
    return length;
#endif
}

/* The number of set bits among the lowest sixteen. */
INLINE int count_bits(uint32_t bits) {
#if defined(HAS_POPCNT)
    return _mm_popcnt_u32(bits);
#else
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    return (bits + (bits >> 8)) & 0x1f;
#endif
}

#endif
