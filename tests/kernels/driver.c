/* Checks one vector layer without Python, so that it runs under an emulator: each operation against plain
 * arithmetic, and each kernel against the portable one. Prints what disagrees. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

enum { N_SEEDS = 150, MAX_RECORDS = 4096 };

extern const Kernels dtree_portable_kernels, tested_kernels;

static uint64_t state, hashes[MAX_RECORDS];
static int seed, n_records, is_reference, n_checks;

uint32_t draw_bits(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32 ^ state >> 47);
}

void expect(const char *name, int holds) {
    n_checks++;
    if (holds) return;
    printf("%s is wrong for seed %d\n", name, seed);
    exit(1);
}

void record(const char *name, const void *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3u;
    if (n_records == MAX_RECORDS) abort();
    if (is_reference) hashes[n_records++] = hash;
    else expect(name, hashes[n_records++] == hash);
}

int main(void) {
    uint64_t digest = 0;
    for (seed = 0; seed < N_SEEDS; seed++) {
        for (is_reference = 1; is_reference >= 0; is_reference--) {
            const Kernels *kernels = is_reference ? &dtree_portable_kernels : &tested_kernels;
            state = (uint64_t)seed * 0x9e3779b97f4a7c15u, n_records = 0;
            run_search(&kernels->search);
            run_twigs(&kernels->twigs);
            run_walks(&kernels->walk);
            run_tops(&kernels->tops);
            run_shapley(&kernels->shapley);
            run_boosting(&kernels->boost);
            run_shallow(&kernels->shallow);
        }
        for (int i = 0; i < n_records; i++) digest = digest * 31 + hashes[i];
        check_operations();
    }
    /* The same on every CPU. */
    printf("digest %016llx\n", (unsigned long long)digest);
    return n_checks == 0;
}
