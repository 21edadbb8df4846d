cimport cython
from libc.stdint cimport int32_t, uint8_t

from dtree.engine.buffer cimport Buffer, extend

cdef enum:
    LEAF = -1

# The splits' `Neighbours`, then the arrays of tree.Splits, then those of tree.Summaries.
cdef enum:
    NEIGHBOURS
    COLUMN
    THRESHOLD
    MISSING_LEFT
    LEVEL_COUNTS
    LEVELS
    N_ROWS
    WEIGHT
    IMPURITY
    VALUES
    CLASS_COUNTS
    CLASSES
    N_ARRAYS


cdef struct Neighbours:
    # The values on either side of a cut. Reading them all at the end lets their cache misses overlap.
    const double* below
    const double* above


cdef struct Mark:
    # The sizes of all arrays at some moment. Two marks enclose what was added in between.
    size_t sizes[<int>N_ARRAYS]


@cython.final
cdef class Draft:
    cdef Buffer arrays[<int>N_ARRAYS]

    cdef inline int add_int(self, int array, int32_t value) except -1 nogil:
        (<int32_t*>extend(&self.arrays[array], sizeof(int32_t)))[0] = value
        return 0

    cdef inline int add_double(self, int array, double value) except -1 nogil:
        (<double*>extend(&self.arrays[array], sizeof(double)))[0] = value
        return 0

    cdef inline int add_split(
        self, int32_t column, Neighbours neighbours, double threshold, bint missing_left
    ) except -1 nogil:
        """A threshold of NaN stands for the midpoint of the neighbours."""
        (<Neighbours*>extend(&self.arrays[<int>NEIGHBOURS], sizeof(Neighbours)))[0] = neighbours
        (<uint8_t*>extend(&self.arrays[<int>MISSING_LEFT], 1))[0] = missing_left
        self.add_int(COLUMN, column)
        return self.add_double(THRESHOLD, threshold)

    cdef inline int add_summary(self, int32_t n_rows, double weight, double impurity) except -1 nogil:
        self.add_int(N_ROWS, n_rows)
        self.add_double(WEIGHT, weight)
        return self.add_double(IMPURITY, impurity)

    cdef Mark mark(self) noexcept nogil
    cdef int copy(self, Draft source, const Mark* start, const Mark* stop, int first, int last) except -1 nogil
    cdef void place_thresholds(self) noexcept nogil
    cdef tuple take(self)
