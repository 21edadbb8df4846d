"""csrc/shapley.h as Cython sees it."""

from libc.stdint cimport int32_t, uint32_t

from dtree.engine.walk_kernels cimport PlainNode


cdef extern from "shapley.h" nogil:
    enum:
        SHAPLEY_ROWS
        SHAPLEY_PADDING

    ctypedef struct Edge:
        double share, reach, before, value
        int32_t parent, depth, earlier, stop

    ctypedef struct Game:
        const PlainNode* nodes
        const uint32_t* level_pool
        const Edge* edges
        size_t n_points
        const double* points
        const double* weights
        size_t pitch
        double* scratch

    ctypedef struct ShapleyKernels:
        void add_shapley(const Game*, const double*, size_t, double*) noexcept nogil

    size_t shapley_scratch_size(size_t, size_t, size_t)
