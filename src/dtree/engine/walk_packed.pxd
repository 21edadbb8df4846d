from libc.stdint cimport int64_t, uint8_t, uint32_t

from dtree.engine.arrays cimport Ints
from dtree.engine.walk cimport Layout
from dtree.engine.walk_kernels cimport Detour, Packed, PackedNode, PlainNode
from dtree.engine.walk_plain cimport PlainLayout
from dtree.engine.walk_slots cimport Slots


cdef struct Unplaced:
    # What is known of a plain node before it is placed.
    int64_t n_rows
    uint32_t n_below  # nodes
    uint32_t place, children  # where it will lie, and the first of those below it


cdef class PackedLayout(Layout):
    cdef Packed packed
    cdef Slots slots
    cdef PackedNode* nodes
    cdef Detour* detours
    cdef uint32_t[::1] origins  # each node's place in the plain layout
    cdef uint8_t[::1] rarity  # by node: one training row in this many reaches it; zero at a leaf
    cdef const Py_ssize_t* pool_starts  # of each tree, and lastly the end
    cdef Py_ssize_t[::1] first_detours  # likewise
    cdef readonly Py_ssize_t n_detours

    cdef void place(self, PlainLayout plain, Py_ssize_t tree, Ints n_rows, Unplaced* drafts) noexcept
    cdef PackedNode pack(self, PlainLayout plain, const PlainNode* split, Unplaced draft) noexcept
    cdef Py_ssize_t rows_per_block(self, Py_ssize_t more_bytes_per_row) noexcept
    cdef size_t place_of_tile(self, size_t row) noexcept nogil
