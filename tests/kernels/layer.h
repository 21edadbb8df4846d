/* Includes the vector layer that a -D option names. With EMULATED, SIMDe stands in for the CPU. */
#include "kernels.h"

#define SIMDE_ENABLE_NATIVE_ALIASES

#if defined(AVX512) && defined(EMULATED)
#include "emulated_avx512.h"
#elif defined(AVX512) || defined(AVX2)
#include <immintrin.h>
#endif

#if defined(AVX512)
#include "vector/avx512.h"
#elif defined(AVX2)
#include "vector/avx2.h"
#elif defined(NEON)
#include "vector/neon.h"
#else
#include "vector/portable.h"
#endif
