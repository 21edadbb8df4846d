from libc.stdint cimport int32_t, uint16_t, uint32_t

from dtree.engine.buffer cimport Buffer
from dtree.engine.top_kernels cimport TopGroup, TopSplit
from dtree.engine.walk_kernels cimport LevelSet, Question
from dtree.engine.walk_slots cimport Slots


cdef class Bitmaps:
    cdef Slots slots
    cdef Py_ssize_t size
    cdef Buffer slicings, recipes
    cdef list tables
    cdef int32_t[::1] slicing_of, n_sets  # by slot
    cdef uint32_t[:, :, ::1] known  # by slot, digit and condition: its bitmap, or zero

    cdef int ask(self, Question question, TopSplit* split) except -1
    cdef int look_up(self, Question question, LevelSet levels, const uint32_t* pool, TopSplit* split) except -1
    cdef void describe(self, TopGroup* group) noexcept

    cdef int slice(self, Py_ssize_t slot, int n_bits, uint16_t* answers) except -1
    cdef uint32_t at_least(self, uint32_t* known, uint32_t bits, int n_bits, uint32_t value) except? 0
    cdef uint32_t any_of(self, uint32_t* known, uint32_t bits, uint32_t mask) except? 0
    cdef uint32_t combine(self, uint32_t a, uint32_t b, uint32_t c) except? 0


cdef bint can_look_up(Slots slots, Question question, LevelSet levels) noexcept
