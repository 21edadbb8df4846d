"""Node storage while a tree grows."""

import numpy as np

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree.engine.thresholds cimport threshold_between

cdef object INTS = np.dtype(np.int32), FLOATS = np.dtype(np.float64)
cdef dict DTYPES = {
    COLUMN: INTS, THRESHOLD: FLOATS, MISSING_LEFT: np.dtype(bool), LEVEL_COUNTS: INTS, LEVELS: INTS,
    N_ROWS: INTS, WEIGHT: FLOATS, IMPURITY: FLOATS, VALUES: FLOATS, CLASS_COUNTS: INTS, CLASSES: INTS,
}
cdef dict EMPTY = {array: np.frombuffer(b"", dtype) for array, dtype in DTYPES.items()}  # read-only, so all share them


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
        cdef Buffer* buffer
        with nogil:
            self.place_thresholds()
        taken = []
        for array, dtype in DTYPES.items():
            buffer = &self.arrays[<int>array]
            taken.append(np.frombuffer(buffer.data[:buffer.size], dtype) if buffer.size else EMPTY[array])
            buffer.size = 0
        return tuple(taken)
