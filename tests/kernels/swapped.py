"""Runs pytest with the engine's kernels replaced by those of a shared library built from table.c.

Usage: python -m tests.kernels.swapped LIBRARY [pytest's arguments]
"""

import ctypes
import sys

import pytest

from dtree.engine import simd


def swap_kernels(library):
    """The other modules fetch `active_kernels` from this capsule when they are imported."""
    assert not {"dtree.engine.splitter", "dtree.engine.walk"} & set(sys.modules)
    name_of, new_capsule = ctypes.pythonapi.PyCapsule_GetName, ctypes.pythonapi.PyCapsule_New
    name_of.argtypes, name_of.restype = [ctypes.py_object], ctypes.c_void_p
    new_capsule.argtypes, new_capsule.restype = [ctypes.c_void_p] * 3, ctypes.py_object
    signature = name_of(simd.__pyx_capi__["active_kernels"])
    simd.__pyx_capi__["active_kernels"] = new_capsule(library.tested, signature, None)
    simd.AVAILABLE = simd.AVAILABLE[:1]  # Every name now means the same kernels.


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    swap_kernels(library)
    status = pytest.main(sys.argv[2:])
    sys.exit(status or not ctypes.c_int.in_dll(library, "was_used").value)
