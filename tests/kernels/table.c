/* Every kernel over the layer under test. */
#include "layer.h"

#define KERNELS tested_kernels
#include "kernels/all.h"

int was_used;

const Kernels *tested(void) {
    was_used = 1;
    return &tested_kernels;
}
