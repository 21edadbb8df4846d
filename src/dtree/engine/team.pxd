cimport cython
from cpython.pythread cimport PyThread_type_lock

ctypedef void (*Task)(void* owner, int part) noexcept nogil


cdef struct Seat:
    long is_offered, is_done, is_asleep
    PyThread_type_lock alarm
    char padding[128]  # keeps seats off each other's cache lines


@cython.final
cdef class Team:
    cdef readonly int size
    cdef Seat* seats
    cdef Task task
    cdef void* owner
    cdef long is_dismissed
    cdef list threads

    cdef void run(self, Task task, void* owner) noexcept nogil
    cdef void attempt(self, int part) noexcept nogil
    cdef void wake(self, int part) noexcept nogil
    cdef void attend(self, int part) noexcept nogil
