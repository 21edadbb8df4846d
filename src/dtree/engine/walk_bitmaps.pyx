"""Plans the bitmaps that answer the questions of some tops. Each is made once, and only if it is asked for."""

import numpy as np

cimport cython
from libc.stdint cimport uint16_t, uint32_t
from libc.stdlib cimport abs, free

from dtree.engine.buffer cimport extend
from dtree.engine.memory cimport address
from dtree.engine.top_kernels cimport (
    ALL_ROWS, BITMAP_CELLS, CELL_BITS, N_BOUNDS, NO_ROWS, Recipe, Slicing,
)
from dtree.engine.walk_kernels cimport LEVEL_BITS, MISSING_RANK, SLOT_STEP
from dtree.engine.walk_plain cimport flip_levels

cdef enum:
    # A slot is two digits of at most this many bits.
    DIGIT_BITS = 8
    # A look-up has an entry for every level, which must stay in proportion to the words of its sets.
    LEVELS_PER_WORD = 512


@cython.final
cdef class Bitmaps:
    def __init__(self, Slots slots):
        self.slots, self.size, self.tables = slots, N_BOUNDS, []
        self.slicing_of, self.n_sets = np.full(slots.size, -1, np.int32), np.zeros(slots.size, np.int32)
        self.known = np.zeros((slots.size, 2, 2 << DIGIT_BITS), np.uint32)  # untouched pages take no memory

    def __dealloc__(self):
        free(self.slicings.data)
        free(self.recipes.data)

    cdef int ask(self, Question question, TopSplit* split) except -1:
        """Sets the bitmaps of a split on a threshold, or on a mask of levels."""
        cdef Py_ssize_t slot = question.slot // SLOT_STEP
        cdef bint is_mask = self.slots.each[slot].kind == LEVEL_BITS
        cdef int n_bits = 0
        while self.slots.each[slot].n_thresholds >> n_bits:
            n_bits += 1
        if self.slicing_of[slot] < 0:
            self.slice(slot, CELL_BITS if is_mask else n_bits + 1, NULL)
        cdef uint32_t bits = (<Slicing*>self.slicings.data)[self.slicing_of[slot]].first_bitmap
        cdef int n_low = DIGIT_BITS if is_mask else (n_bits + 1) // 2
        cdef uint32_t high_bits = bits + n_low * BITMAP_CELLS, value = question.mask if is_mask else question.bar + 1
        cdef uint32_t high = value >> n_low, low = value - (high << n_low)
        cdef uint32_t* known_low = &self.known[slot, 0, 0]
        cdef uint32_t* known_high = &self.known[slot, 1, 0]
        if is_mask:
            split.a = split.b = NO_ROWS
            split.c, split.d = self.any_of(known_low, bits, low), self.any_of(known_high, high_bits, high)
        else:
            split.a = self.at_least(known_low, bits, n_low, low)
            split.b = self.at_least(known_high, high_bits, n_bits - n_low, high)
            split.c = self.at_least(known_high, high_bits, n_bits - n_low, high + 1)
            split.d = bits + n_bits * BITMAP_CELLS if question.mask & MISSING_RANK else NO_ROWS
        return 0

    cdef int look_up(self, Question question, LevelSet levels, const uint32_t* pool, TopSplit* split) except -1:
        """Sets the bitmaps of a split on a larger set of levels. One look-up serves CELL_BITS such splits."""
        cdef Py_ssize_t slot = question.slot // SLOT_STEP, bit = self.n_sets[slot] % CELL_BITS
        if bit == 0:
            self.tables.append(np.zeros(self.slots.highest_levels[self.slots.each[slot].column] + 2, np.uint16))
            self.slice(slot, CELL_BITS, <uint16_t*>address(self.tables[len(self.tables) - 1]))
        self.n_sets[slot] += 1
        cdef Slicing* slicing = <Slicing*>self.slicings.data + self.slicing_of[slot]
        flip_levels[uint16_t](<uint16_t*>slicing.answers, 1 << bit, levels, pool)
        split.a = split.b = split.c = NO_ROWS
        split.d = slicing.first_bitmap + bit * BITMAP_CELLS
        return 0

    cdef void describe(self, TopGroup* group) noexcept:
        """Ends the planning. The group points into this object."""
        group.slicings, group.n_slicings = <Slicing*>self.slicings.data, self.slicings.size // sizeof(Slicing)
        group.recipes, group.n_recipes = <Recipe*>self.recipes.data, self.recipes.size // sizeof(Recipe)
        self.known = None

    cdef int slice(self, Py_ssize_t slot, int n_bits, uint16_t* answers) except -1:
        cdef uint16_t last_level = self.slots.highest_levels[self.slots.each[slot].column] + 1
        self.slicing_of[slot] = self.slicings.size // sizeof(Slicing)
        (<Slicing*>extend(&self.slicings, sizeof(Slicing)))[0] = Slicing(
            slot * SLOT_STEP, self.size * BITMAP_CELLS, n_bits, last_level, answers
        )
        self.size += n_bits
        return 0

    cdef uint32_t at_least(self, uint32_t* known, uint32_t bits, int n_bits, uint32_t value) except? 0:
        """The rows in which the number spelled by `n_bits` bitmaps, from `bits` up, is at least `value`."""
        if value == 0 or value >> n_bits:
            return NO_ROWS if value else ALL_ROWS
        cdef uint32_t half = 1 << (n_bits - 1), highest = bits + (n_bits - 1) * BITMAP_CELLS, rest
        if value == half:
            return highest
        if not known[2 * half + value]:
            rest = self.at_least(known, bits, n_bits - 1, value % half)
            known[2 * half + value] = (
                self.combine(highest, rest, NO_ROWS) if value > half else self.combine(highest, highest, rest)
            )
        return known[2 * half + value]

    cdef uint32_t any_of(self, uint32_t* known, uint32_t bits, uint32_t mask) except? 0:
        """The rows in any of the bitmaps, from `bits` up, that `mask` names."""
        if mask == 0:
            return NO_ROWS
        cdef uint32_t lowest = bits, rest = mask & (mask - 1), bit = mask ^ rest
        while bit > 1:
            lowest, bit = lowest + BITMAP_CELLS, bit >> 1
        if not known[mask]:
            known[mask] = self.combine(lowest, lowest, self.any_of(known, bits, rest)) if rest else lowest
        return known[mask]

    cdef uint32_t combine(self, uint32_t a, uint32_t b, uint32_t c) except? 0:
        cdef uint32_t target = self.size * BITMAP_CELLS
        (<Recipe*>extend(&self.recipes, sizeof(Recipe)))[0] = Recipe(target, a, b, c)
        self.size += 1
        return target


cdef bint can_look_up(Slots slots, Question question, LevelSet levels) noexcept:
    cdef Py_ssize_t highest_level = slots.highest_levels[slots.each[question.slot // SLOT_STEP].column]
    return highest_level // LEVELS_PER_WORD < abs(levels.size)
