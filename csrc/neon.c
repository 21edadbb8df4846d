/* The kernels for 64-bit Arm. */
#include "kernels.h"

#if defined(DTREE_ARM)
#include "vector/neon.h"

#define KERNELS dtree_neon_kernels
#include "kernels/all.h"
#endif
