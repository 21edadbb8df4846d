"""Runs GIL-free work on threads that live no longer than the call, so that `fork` stays safe."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.1
# Each thread has scratch space for the whole table, and results do not depend on how many there are.
_MOST_THREADS = 256


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for: None is every usable core, capped by OMP_NUM_THREADS."""
    if n_jobs is not None:
        return (
            min(int(n_jobs), _MOST_THREADS)
            if n_jobs > 0
            else max(1, _usable_cores(os.getpid()) + 1 + int(n_jobs))
        )
    cores = _usable_cores(os.getpid())
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


@cache
def _usable_cores(process: int) -> int:
    """Asked once per process: it reads several files, and a forked child may have other limits."""
    from joblib import cpu_count

    return cpu_count()


def run_workers(work: Callable[[threading.Event], None], n_threads: int) -> None:
    """Runs `work(cancelled)` once on each thread. An error or Ctrl-C sets `cancelled` and is raised here."""
    cancelled = threading.Event()
    if n_threads <= 1:
        work(cancelled)
        return
    with ThreadPoolExecutor(n_threads, "dtree") as pool:
        try:
            running = {pool.submit(work, cancelled) for _ in range(n_threads)}
            while running:
                finished, running = wait(running, _WAIT_SECONDS, "FIRST_EXCEPTION")
                for worker in finished:
                    worker.result()
        finally:
            cancelled.set()


def map_in_threads(
    new_worker: Callable[[threading.Event], Callable[[Item], Result]], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Maps `items` in order. Each thread calls `new_worker(cancelled)` once, for a function of its own."""
    todo = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}

    def work(cancelled: threading.Event) -> None:
        worker = new_worker(cancelled)
        while not cancelled.is_set():
            try:
                index, item = todo.pop()
            except IndexError:
                return
            results[index] = worker(item)

    run_workers(work, min(n_threads, len(todo)))
    return [results[index] for index in range(len(results))]
