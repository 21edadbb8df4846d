/* The kernels for any CPU. */
#include "kernels.h"
#include "vector/portable.h"

#define KERNELS dtree_portable_kernels
#include "kernels/all.h"
