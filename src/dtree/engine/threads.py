"""Runs GIL-free work on threads that live no longer than the call, so that `fork` stays safe."""

import mmap
import os
import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar, cast

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.1
# Each thread has scratch space for the whole table, and results do not depend on how many there are.
_MOST_THREADS = 256
# Address space for a stack, and for the heap of 128 MB that glibc may reserve beside it.
_ROOM_FOR_A_THREAD = 1 << 28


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


def start_threads(task: Callable[[int], None], count: int, threads: list[threading.Thread]) -> None:
    """Runs `task(index)` on up to `count` new threads, which it adds to `threads` for the caller to join.

    It stops early if the system has no room for another. A thread that finds no memory for its own set-up
    hangs Python or aborts the process, so no task begins, and takes memory, until all are past that.
    """
    is_set_up, may_begin = threading.Semaphore(0), threading.Event()

    def run(index: int) -> None:
        try:
            np.zeros(1).sum()  # NumPy's thread-local data is allocated on first use
        finally:
            is_set_up.release()
        may_begin.wait()
        task(index)

    try:
        for index in range(count):
            thread = threading.Thread(target=run, args=(index,), name="dtree", daemon=True)
            try:
                if sys.platform != "win32":
                    mmap.mmap(-1, _ROOM_FOR_A_THREAD, mmap.MAP_PRIVATE, prot=0).close()
                thread.start()
            except (OSError, RuntimeError):
                return
            threads.append(thread)
            is_set_up.acquire()
    finally:
        may_begin.set()


def run_workers(work: Callable[[threading.Event], None], n_threads: int) -> None:
    """Runs `work(cancelled)` once on each of up to `n_threads` threads, of which any one could do it all.

    An error or Ctrl-C sets `cancelled` and is raised here.
    """
    cancelled = threading.Event()
    if n_threads <= 1:
        work(cancelled)
        return
    threads: list[threading.Thread] = []
    errors: list[BaseException | None] = [None]  # the first, in a place that needs no new memory
    # Ctrl-C during `join` would make Python take a running thread for finished.
    at_work = [threading.Lock() for _ in range(n_threads)]
    for lock in at_work:
        lock.acquire()

    def attempt(index: int) -> None:
        try:
            work(cancelled)
        except BaseException as error:
            if errors[0] is None:
                errors[0] = error
            cancelled.set()
        finally:
            at_work[index].release()

    try:
        start_threads(attempt, n_threads, threads)
        if not threads:
            work(cancelled)
        for lock in at_work[: len(threads)]:
            while not lock.acquire(timeout=_WAIT_SECONDS):
                pass
    finally:
        cancelled.set()
        for thread in threads:
            thread.join()
    if errors[0] is not None:
        raise cast(BaseException, errors.pop())  # left in the list, it would keep its own frames alive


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
