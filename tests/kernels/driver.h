/* Seeded inputs, and a record of what kernels make of them. */
#include <math.h>
#include <string.h>

#include "kernels.h"

uint32_t draw_bits(void);
static inline int32_t draw(int32_t limit) { return (int32_t)(draw_bits() % (uint32_t)limit); }
static inline double draw_real(void) { return (int32_t)draw_bits() * 0x1p-31; }

/* Notes an output. The portable kernels must give the same bytes. */
void record(const char *name, const void *bytes, size_t size);
#define RECORD(name, array, count) record(name, array, (size_t)(count) * sizeof *(array))
#define RECORD_ONE(name, value) RECORD(name, ((double[]){(double)(value)}), 1)

void expect(const char *name, int holds);

void check_operations(void);
void run_search(const SearchKernels *);
void run_twigs(const TwigKernels *);
void run_walks(const WalkKernels *);
void run_tops(const TopKernels *);
void run_boosting(const BoostKernels *);
void run_shallow(const ShallowKernels *);
void run_shapley(const ShapleyKernels *kernels);
