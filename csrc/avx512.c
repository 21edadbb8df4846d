/* The kernels for AVX-512. The pragmas confine its instructions to this file; MSVC needs none. */
#include "kernels.h"

#if defined(DTREE_X86)
#include <immintrin.h>
#include <math.h>
#include <string.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,bmi,bmi2,popcnt"))), \
                             apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,avx2,bmi,bmi2,popcnt")
#endif

#include "vector/avx512.h"

#define KERNELS dtree_avx512_kernels
#include "kernels/all.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
