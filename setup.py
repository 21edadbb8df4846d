"""Builds the Cython engine and its C kernels. Everything else is in pyproject.toml."""

import os
from glob import glob
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Fused multiply-adds round differently, and would make the model depend on the CPU.
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
# For `build --debug`, which the sanitizers use: quick to compile, and with lines in stack traces.
GCC_DEBUG_FLAGS = ["-O1", "-g1", "-fno-omit-frame-pointer"]
MSVC_FLAGS = ["/O2", "/fp:precise", "/std:c11"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}
# One copy of Cython's memoryview code for all modules, which halves their size and build time.
SHARED_MODULE = "dtree.engine._shared"


class BuildEngine(build_ext):
    def build_extensions(self) -> None:
        gcc_flags = GCC_FLAGS + GCC_DEBUG_FLAGS if self.debug else GCC_FLAGS
        flags = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else gcc_flags
        for extension in self.extensions:
            extension.extra_compile_args = flags
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()


def compiled_module(source: Path) -> Extension:
    sources, headers = [source.as_posix()], glob("csrc/*.h")
    if source.stem == "simd":
        sources += sorted(glob("csrc/*.c"))
        headers += glob("csrc/*/*.h")
    name = f"dtree.{source.parent.name}.{source.stem}"
    return Extension(name, sources, include_dirs=["csrc", np.get_include()], depends=headers)


modules = [compiled_module(source) for source in sorted(Path("src/dtree").glob("*/*.pyx"))]
setup(
    ext_modules=cythonize(
        [*modules, Extension(SHARED_MODULE, ["src/dtree/engine/_shared.c"])],
        build_dir="build",
        include_path=["src"],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_MODULE,
    ),
    cmdclass={"build_ext": BuildEngine},
)
