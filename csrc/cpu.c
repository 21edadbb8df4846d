/* Which kernels this CPU can run. */
#include <string.h>

#include "kernels.h"

extern const Kernels dtree_portable_kernels, dtree_avx2_kernels, dtree_avx512_kernels, dtree_neon_kernels;

#if defined(DTREE_X86)
#if defined(_MSC_VER)
#include <intrin.h>
#else
#include <cpuid.h>
#endif

enum { EAX, EBX, ECX, EDX };
#define BIT(n) (1u << (n))

static uint32_t cpuid(int leaf, int which) {
#if defined(_MSC_VER)
    int registers[4];
    __cpuidex(registers, leaf, 0);
#else
    unsigned registers[4];
    __cpuid_count(leaf, 0, registers[EAX], registers[EBX], registers[ECX], registers[EDX]);
#endif
    return (uint32_t)registers[which];
}

/* The register files that the operating system saves on a context switch. */
static uint32_t saved_registers(void) {
#if defined(_MSC_VER)
    return (uint32_t)_xgetbv(0);
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}

static int has_all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

static int has_avx2(void) {
    const uint32_t popcnt_osxsave_avx = BIT(23) | BIT(27) | BIT(28), xmm_ymm = BIT(1) | BIT(2);
    const uint32_t bmi_avx2_bmi2 = BIT(3) | BIT(5) | BIT(8);
    return cpuid(0, EAX) >= 7 && has_all(cpuid(1, ECX), popcnt_osxsave_avx) && has_all(saved_registers(), xmm_ymm) &&
           has_all(cpuid(7, EBX), bmi_avx2_bmi2);
}

static int has_avx512(void) {
    const uint32_t masks_zmm = BIT(5) | BIT(6) | BIT(7), f_dq_bw_vl = BIT(16) | BIT(17) | BIT(30) | BIT(31);
    return has_avx2() && has_all(saved_registers(), masks_zmm) && has_all(cpuid(7, EBX), f_dq_bw_vl);
}
#endif

const Kernels *dtree_kernels(const char *name) {
#if defined(DTREE_X86)
    if (!strcmp(name, "avx512") && has_avx512()) return &dtree_avx512_kernels;
    if (!strcmp(name, "avx2") && has_avx2()) return &dtree_avx2_kernels;
#elif defined(DTREE_ARM)
    if (!strcmp(name, "neon")) return &dtree_neon_kernels;
#endif
    return strcmp(name, "portable") ? NULL : &dtree_portable_kernels;
}
