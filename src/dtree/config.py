"""Describes the installation, for bug reports and benchmarks."""

import platform
from importlib.metadata import version

import dtree
from dtree.engine import simd
from dtree.engine.threads import thread_count


def show_config() -> None:
    """Prints the active instruction set, the default number of threads, and versions.

    The environment variable `DTREE_SIMD`, read at import, forces `portable`, `avx2`, `avx512` or `neon`.
    """
    print(f"dtree: {dtree.__version__}")
    print(f"instruction set: {simd.active()}")
    print(f"threads: {thread_count(None)}")
    print(f"Python: {platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in ("numpy", "scikit-learn", "narwhals"):
        print(f"{package}: {version(package)}")
