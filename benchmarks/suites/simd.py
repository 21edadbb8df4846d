"""Instruction sets

Default forests, with `DTREE_SIMD` forcing each instruction set that this CPU runs.
"""

from benchmarks.bench import Bench
from benchmarks.fit import Fit
from benchmarks.report import mean_target, seconds_table, speedups
from benchmarks.suites import Output
from dtree.engine.simd import AVAILABLE


def run(bench: Bench) -> Output:
    works = {name: Fit("dtree", params=bench.trees(), simd=name) for name in AVAILABLE}
    grid = bench.compare({**works, "sklearn": Fit("sklearn", params=bench.trees())}, bench.tables)
    speeds = {name: speedups(grid, "sklearn", ours=name) for name in AVAILABLE}
    yield seconds_table(grid, {f"{name} vs scikit-learn": speeds[name] for name in AVAILABLE})
    over_avx512 = speedups(grid, "avx512", ours="avx2") if "avx512" in AVAILABLE else {}
    yield mean_target("AVX2 forced: speed against AVX-512", 0.6, over_avx512)
    yield mean_target("Portable forced: speed against scikit-learn", 3, speeds["portable"])
