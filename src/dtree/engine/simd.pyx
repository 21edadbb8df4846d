"""Chooses the instruction set: the widest that this CPU runs, unless DTREE_SIMD names another."""

import os

from dtree.engine.kernels cimport dtree_kernels

cdef const Kernels* kernels
cdef str name_in_use

AVAILABLE = tuple(name for name in ("avx512", "avx2", "neon", "portable") if dtree_kernels(name.encode()))


cdef const Kernels* active_kernels() noexcept nogil:
    return kernels


def active():
    """The name of the instruction set in use."""
    return name_in_use


def use(str name):
    """Switches to another instruction set. Results stay the same to the bit."""
    global kernels, name_in_use
    if name not in AVAILABLE:
        raise ValueError(
            f"DTREE_SIMD={name!r} is not an instruction set that this CPU runs. "
            f"Unset it, or choose one of: {', '.join(AVAILABLE)}."
        )
    kernels = dtree_kernels(name.encode())
    name_in_use = name


use(os.environ.get("DTREE_SIMD", "").strip().lower() or AVAILABLE[0])
