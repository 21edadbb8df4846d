"""Threads that share steps of a few microseconds, far too short to hand out through Python."""

import threading

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
)

from dtree.engine.threads import start_threads


cdef extern from "atomics.h" nogil:
    long shared_read(long* word)
    long shared_swap(long* word, long value)
    void give_way()

cdef enum:
    # A waiting thread offers its core to others after a microsecond or two, and sleeps after some hundreds.
    LOOKS_PER_YIELD = 1 << 12
    LOOKS_BEFORE_SLEEP = 1 << 19


@cython.final
cdef class _Job:
    cdef object work, cancelled, error

    def __cinit__(self, work):
        self.work, self.cancelled = work, threading.Event()


cdef void _work_on(_Job job, int part) noexcept with gil:
    try:
        job.work(part, job.cancelled)
    except BaseException as error:
        if job.error is None:
            job.error = error
        job.cancelled.set()


@cython.final
cdef class Team:
    """Runs each step in `size` parts. Its helpers live as long as a `with` block.

    The calling thread takes any part whose helper has not begun it, so a busy machine slows a fit but little,
    and a team with no helpers at all (in a forked child, say) gives the same result.
    """

    def __cinit__(self, int size):
        self.threads = []
        self.seats = <Seat*>PyMem_Calloc(size, sizeof(Seat))
        if self.seats == NULL:
            raise MemoryError()
        for part in range(size):
            self.seats[part].alarm = PyThread_allocate_lock()
            if self.seats[part].alarm == NULL:
                raise MemoryError()
            PyThread_acquire_lock(self.seats[part].alarm, WAIT_LOCK)
            self.size += 1

    def __dealloc__(self):
        for part in range(self.size):
            PyThread_free_lock(self.seats[part].alarm)
        PyMem_Free(self.seats)

    def __enter__(self):
        try:
            start_threads(self._help, self.size - 1, self.threads)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        shared_swap(&self.is_dismissed, True)
        for part in range(1, self.size):
            self.wake(part)
        while self.threads:
            self.threads.pop().join()

    def share(self, work):
        """Calls `work(part, cancelled)` for every part. An error or Ctrl-C sets that event, and is raised here."""
        cdef _Job job = _Job(work)
        with nogil:
            self.run(<Task>_work_on, <void*>job)
        error, job.error = job.error, None
        try:
            if error is not None:
                raise error
        finally:
            error = None  # or it would keep its own frames alive

    def _help(self, int helper):
        with nogil:
            self.attend(helper + 1)

    cdef void run(self, Task task, void* owner) noexcept nogil:
        """Returns when `task(owner, part)` has run for every part."""
        cdef int part
        cdef unsigned n_looks = 0
        self.task, self.owner = task, owner
        for part in range(1, self.size):
            shared_swap(&self.seats[part].is_offered, True)
            self.wake(part)
        task(owner, 0)
        for part in range(1, self.size):
            self.attempt(part)
        for part in range(1, self.size):
            while not shared_read(&self.seats[part].is_done):
                n_looks += 1
                if n_looks % LOOKS_PER_YIELD == 0:
                    give_way()
            self.seats[part].is_done = False

    cdef void attempt(self, int part) noexcept nogil:
        if shared_swap(&self.seats[part].is_offered, False):
            self.task(self.owner, part)
            shared_swap(&self.seats[part].is_done, True)

    cdef void wake(self, int part) noexcept nogil:
        if shared_swap(&self.seats[part].is_asleep, False):
            PyThread_release_lock(self.seats[part].alarm)

    cdef void attend(self, int part) noexcept nogil:
        cdef Seat* seat = self.seats + part
        cdef unsigned n_looks = 0
        while not shared_read(&self.is_dismissed):
            n_looks += 1
            if shared_read(&seat.is_offered):
                self.attempt(part)
                n_looks = 0
            elif n_looks == LOOKS_BEFORE_SLEEP:
                shared_swap(&seat.is_asleep, True)
                if shared_read(&seat.is_offered) or shared_read(&self.is_dismissed):
                    self.wake(part)  # the call came just before the flag went up
                PyThread_acquire_lock(seat.alarm, WAIT_LOCK)
                n_looks = 0
            elif n_looks % LOOKS_PER_YIELD == 0:
                give_way()
