"""The vector layers that this CPU may not have, and compilers for other platforms."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dtree.engine import simd

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SOURCES = ROOT / "csrc"
FLAGS = ["-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-Wno-psabi", f"-I{SOURCES}"]
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
LAYERS = {
    "plain C": ["-DDTREE_PLAIN_C"],
    "avx2": ["-DAVX2", *AVX2],
    "avx512": ["-DAVX512", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", *AVX2],
    "emulated avx512": ["-DAVX512", "-DEMULATED"],
}

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs the compilers of x86-64 Linux"
)


def run(*command, cwd=ROOT):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Builds:
    """Compiles each file once. The portable kernels are the reference of every layer."""

    def __init__(self, folder):
        self.folder = folder

    def compiled(self, source, layer="", compiler="gcc"):
        if layer.startswith("avx") and layer not in simd.AVAILABLE:
            pytest.skip(f"this CPU lacks {layer}")
        if "emulated" in layer and not Path("/usr/include/simde").exists():
            pytest.skip("SIMDe is not installed")
        target = self.folder / f"{source.stem} {layer} {compiler}.o"
        options = ["-O3", "-DNEON"] if layer == "neon" else ["-O1", *LAYERS.get(layer, [])]
        if not target.exists():
            run(compiler, *FLAGS, *options, "-fPIC", "-c", source, "-o", target)
        return target

    def driver(self, layer, compiler="gcc"):
        over_layer = [HERE / "table.c", HERE / "operations.c"]
        others = {SOURCES / "portable.c", *HERE.glob("*.c")}.difference(over_layer)
        objects = [self.compiled(source, layer, compiler) for source in over_layer]
        objects += [self.compiled(source, "", compiler) for source in others]
        run(compiler, *objects, "-static", "-lm", "-o", program := self.folder / layer)
        return program


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return Builds(tmp_path_factory.mktemp("kernels"))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_agrees_with_arithmetic_and_the_portable_kernels(builds, layer):
    assert run(builds.driver(layer)).startswith("digest")


def test_neon_gives_the_bits_of_x86(builds):
    on_arm = run("qemu-aarch64", builds.driver("neon", "aarch64-linux-gnu-gcc"))
    assert on_arm == run(builds.driver("plain C"))


def test_split_search_is_exact_on_emulated_avx512(builds):
    library = builds.folder / "kernels.so"
    run("gcc", "-shared", builds.compiled(HERE / "table.c", "emulated avx512"), "-o", library)
    command = sys.executable, "-m", "tests.kernels.swapped", library
    assert " passed" in run(
        *command, "-q", "-x", "tests/engine/test_splitter.py", "tests/engine/test_twigs.py"
    )


def test_the_kernels_compile_for_windows(tmp_path):
    sources = sorted(SOURCES.glob("*.c"))
    options = ["-O1", "-std=c11", "-Wall", "-Werror", "-shared"]  # GCC 12 crashes here at -O0.
    run("x86_64-w64-mingw32-gcc", *options, *FLAGS, *sources, cwd=tmp_path)
    assert (tmp_path / "a.exe").stat().st_size > 0
