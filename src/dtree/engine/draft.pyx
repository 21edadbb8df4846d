"""Node storage while a tree grows."""

import numpy as np

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree.engine.new_arrays cimport claim_pages, new_frozen_array
from dtree.engine.thresholds cimport threshold_between

cdef dict DTYPES = {
    COLUMN: np.int32, THRESHOLD: float, MISSING_LEFT: bool, LEVEL_COUNTS: np.int32, LEVELS: np.int32,
    N_ROWS: np.int32, WEIGHT: float, IMPURITY: float, VALUES: float, CLASS_COUNTS: np.int32, CLASSES: np.int32,
}
cdef list EMPTY = [np.frombuffer(b"", dtype) for dtype in DTYPES.values()]  # read-only, so all share them


@cython.final
cdef class Draft:
    """The arrays of a tree, which nodes are appended to. Its memory serves one tree after another."""

    def __dealloc__(self):
        for array in range(N_ARRAYS):
            free(self.arrays[array].data)

    cdef Mark mark(self) noexcept nogil:
        cdef Mark mark
        cdef int array
        for array in range(N_ARRAYS):
            mark.sizes[array] = self.arrays[array].size
        return mark

    cdef int copy(self, Draft source, const Mark* start, const Mark* stop, int first, int last) except -1 nogil:
        """Appends what `source` holds between two marks, for the arrays from `first` to `last`."""
        cdef int array
        cdef size_t size
        for array in range(first, last + 1):
            size = stop.sizes[array] - start.sizes[array]
            if size:
                memcpy(extend(&self.arrays[array], size), source.arrays[array].data + start.sizes[array], size)
        return 0

    cdef void place_thresholds(self) noexcept nogil:
        cdef Buffer* buffer = &self.arrays[<int>NEIGHBOURS]
        cdef const Neighbours* neighbours = <Neighbours*>buffer.data
        cdef double* thresholds = <double*>self.arrays[<int>THRESHOLD].data
        cdef double below, above, threshold
        cdef size_t split
        for split in range(buffer.size // sizeof(Neighbours)):
            below, above, threshold = neighbours[split].below[0], neighbours[split].above[0], thresholds[split]
            if threshold != threshold:
                thresholds[split] = threshold_between(below, above)
            elif not below <= threshold < above:  # a random one, after rounding
                thresholds[split] = below
        buffer.size = 0

    cdef tuple take(self):
        """Empties the draft into NumPy arrays of exactly the right size."""
        cdef void* items[<int>N_ARRAYS]
        cdef size_t size
        cdef int array
        cdef list taken = []
        for array in range(COLUMN, N_ARRAYS):
            size, empty = self.arrays[array].size, EMPTY[array - COLUMN]
            taken.append(new_frozen_array(empty, size, &items[array]) if size else empty)
        with nogil:
            self.place_thresholds()
            for array in range(COLUMN, N_ARRAYS):
                size, self.arrays[array].size = self.arrays[array].size, 0
                if size:
                    claim_pages(items[array], size)
                    memcpy(items[array], self.arrays[array].data, size)
        return tuple(taken)
