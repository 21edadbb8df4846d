/* The innermost loops of the engine: written once in kernels/, compiled once per instruction set. */
#ifndef DTREE_KERNELS_H
#define DTREE_KERNELS_H

#include "boost.h"
#include "search.h"
#include "shallow.h"
#include "shapley.h"
#include "tops.h"
#include "twig.h"
#include "walk.h"

#if defined(__x86_64__) || defined(_M_X64)
#define DTREE_X86
#elif defined(__aarch64__) || defined(_M_ARM64)
#define DTREE_ARM
#endif

typedef struct {
    SearchKernels search;
    TwigKernels twigs;
    WalkKernels walk;
    TopKernels tops;
    ShallowKernels shallow;
    BoostKernels boost;
    ShapleyKernels shapley;
} Kernels;

/* The kernels for "portable", "avx2", "avx512" or "neon", or NULL if this CPU cannot run them. */
const Kernels *dtree_kernels(const char *name);

#endif
