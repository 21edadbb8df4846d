"""One measurement: a piece of work, done in a fresh process.

A process of its own keeps each library clear of the others' heaps and thread pools, lets an instruction
set be forced, and gives the time, the memory and the test loss from a single fit.
"""

import ctypes
import gc
import math
import multiprocessing
import os
import re
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow
from threadpoolctl import threadpool_limits

from benchmarks.data import Parts

WARM_UP_ROWS = 200
MOST_REPEATS = 20
# The least that can be measured. A tiny fit may add no page, and zero has no ratio.
PAGE_MEGABYTES = 0.004


@dataclass(frozen=True)
class Work:
    """Something to time. Subclass it at a module's top level; its `repr` identifies it in saved results."""

    library: str
    """The module it needs, by import name."""
    threads: int = field(default=1, kw_only=True)
    simd: str | None = field(default=None, kw_only=True)
    """The instruction set to force on dtree."""

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        """Do everything that is not timed, and return the call that is."""
        raise NotImplementedError

    def loss(self, outcome: Any, parts: Parts) -> float:
        """The test loss of what the timed call returned, if it has one."""
        return math.nan


@dataclass(frozen=True)
class Measurement:
    """A figure that is not known is NaN, and so is every ratio made from it."""

    seconds: float = math.nan
    cpu_seconds: float = math.nan
    megabytes: float = math.nan
    """The peak of resident memory during the call, above the level before it. Linux only."""
    loss: float = math.nan
    excuse: str = ""
    """Why there are no figures: "absent" or "failed"."""


def new_process() -> ProcessPoolExecutor:
    # No tree library needs BLAS, whose idle threads spin and would count as CPU time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    # Never dtree, which chooses its instruction set on import.
    context.set_forkserver_preload([__name__, "sklearn.ensemble", "sklearn.compose"])
    return ProcessPoolExecutor(1, context)


def measure(
    work: Work, parts: Parts, seed: int, repeat_for: float, process: ProcessPoolExecutor | None = None
) -> Measurement:
    """Time the best of as many calls as start within `repeat_for` seconds, and at least one."""
    with nullcontext(process) if process else new_process() as process:
        return process.submit(_measure_here, work, parts, seed, repeat_for).result()


def _measure_here(work: Work, parts: Parts, seed: int, repeat_for: float) -> Measurement:
    if work.simd:
        if "dtree.engine.simd" in sys.modules:
            raise RuntimeError("Too late to force an instruction set: import dtree inside `prepare`.")
        os.environ["DTREE_SIMD"] = work.simd
    os.environ["POLARS_MAX_THREADS"] = str(work.threads)
    pyarrow.set_cpu_count(work.threads)
    with warnings.catch_warnings(action="ignore"):
        work.prepare(parts.head(WARM_UP_ROWS), seed)()  # pays for lazy imports
    threadpool_limits(work.threads, "openmp")
    call = work.prepare(parts, seed)
    gc.freeze()  # or a collection would walk, and so copy, every object inherited from the parent

    before = _reset_peak_megabytes()
    outcome, times = _timed(call)
    megabytes = max(_peak_megabytes() - before, PAGE_MEGABYTES)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # test rows have unseen levels
        loss = work.loss(outcome, parts)
    del outcome

    repeats = [times]
    while sum(seconds for seconds, _ in repeats) < repeat_for and len(repeats) < MOST_REPEATS:
        repeats.append(_timed(work.prepare(parts, seed))[1])
    seconds, cpu_seconds = min(repeats)
    # The slack covers a coarse CPU clock.
    if repeat_for and cpu_seconds > 1.1 * work.threads * seconds + 0.02:
        raise RuntimeError(f"{cpu_seconds:.2f} s of CPU in {seconds:.2f} s is over {work.threads} thread(s).")
    return Measurement(seconds, cpu_seconds, megabytes, loss)


def _timed(call: Callable[[], Any]) -> tuple[Any, tuple[float, float]]:
    began, cpu_began = time.perf_counter(), time.process_time()
    outcome = call()
    return outcome, (time.perf_counter() - began, time.process_time() - cpu_began)


def _reset_peak_megabytes() -> float:
    if sys.platform == "linux":
        # glibc keeps freed memory, which the call could then use unseen.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _peak_megabytes()


def _peak_megabytes() -> float:
    if sys.platform != "linux":
        return math.nan
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
