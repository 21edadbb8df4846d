"""The passes over all rows that each boosted tree needs: derivatives before it, and its steps after."""

import numpy as np

cimport cython
from libc.math cimport frexp, isfinite, ldexp
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.arrays cimport Doubles, Ints, doubles_of, ints_of
from dtree.engine.boost_kernels cimport LossKind
from dtree.engine.buffer cimport extend
from dtree.engine.memory cimport address
from dtree.engine.simd cimport active_kernels
from dtree.engine.team cimport Task

cdef enum:
    SUM_BITS = 62
    # Successive rows add to different copies of the sums, so that they need not wait for each other.
    COPIES = 4
    # Keeps two threads' sums off one cache line.
    SPARE_SUMS = 3
    N_MEASURES = 5  # the fields of Magnitudes


@cython.final
cdef class Gradients:
    """Each row's pull (its negative gradient) and hessian for one tree. Threads change no result."""

    def __cinit__(self, Py_ssize_t n_rows, Team team):
        self.n_rows, self.team = n_rows, team
        self.pulls, self.hessians = np.empty(n_rows), np.empty(n_rows)
        self.pull_of, self.hessian_of = <double*>address(self.pulls), <double*>address(self.hessians)
        self.by_chunk = np.empty(((n_rows - 1) // CHUNK_ROWS + 1, N_MEASURES))

    def __dealloc__(self):
        free(self.sums.data)

    def softmax(self, const double[:, ::1] scores, double[:, ::1] shares):
        """Both are classes by rows."""
        _require_rows(self, scores.shape[1])
        _require_rows(self, shares.shape[1] * (shares.shape[0] == scores.shape[0]))
        self.all_scores, self.shares = scores, shares
        with nogil:
            self.team.run(<Task>_softmax, <void*>self)

    def derive(self, LossKind kind, double parameter, int label, targets, scores):
        """Fills `pulls` and `hessians`, without weights."""
        self.loss = LossRows(kind, parameter, label, _per_row(self, targets), _per_row(self, scores), 0)
        with nogil:
            self.team.run(<Task>_derive, <void*>self)

    def weigh(self, weights, double total_weight):
        """Multiplies `pulls` and `hessians` by the rows' weights, if any. Zero leaves a row out."""
        self.weight_of = _per_row(self, weights) if weights is not None else <const double*>NULL
        self.weights, self.total_weight = weights, total_weight
        with nogil:
            self.team.run(<Task>_weigh, <void*>self)
        self.magnitudes = total_magnitudes(self.by_chunk)

    @property
    def measures(self):
        """The magnitudes that `weigh` found, as floats. A shard of a table is given those of the whole."""
        return measures_of(self.magnitudes)

    @measures.setter
    def measures(self, const double[::1] measures):
        self.magnitudes = total_magnitudes(np.reshape(measures, (1, N_MEASURES)))

    def newton_steps(self, leaves, Py_ssize_t n_nodes, double l2):
        """Each node's step and weight, given each row's leaf.

        Without weights there is nothing to add up, and the second result is None.
        """
        steps, weights = steps_of(self.add_up(leaves, n_nodes), n_nodes, self.scales, l2)
        return steps, None if self.weight_of == NULL else weights

    def leaf_sums(self, leaves, Py_ssize_t n_nodes):
        """Nodes by sums, which the shards of a table can add up for a `Scout`."""
        cdef const char* sums = <const char*>self.add_up(leaves, n_nodes)
        return np.frombuffer(sums[:n_nodes * sizeof(Sums)], np.int64).reshape(n_nodes, N_SUMS)

    cdef const Sums* add_up(self, leaves, Py_ssize_t n_nodes) except NULL:
        """Each leaf's sums, until the next call. They are of integers, so their order is free."""
        self.leaf_of = _leaf_per_row(self, leaves)
        self.sums.size, self.pitch = 0, n_nodes + SPARE_SUMS
        cdef Py_ssize_t node, copy, n_copies = self.team.size * COPIES
        cdef Sums* sums = <Sums*>extend(&self.sums, n_copies * self.pitch * sizeof(Sums))
        choose_scales(self.magnitudes, self.total_weight, self.scales)
        with nogil:
            memset(sums, 0, self.sums.size)
            self.team.run(<Task>_sum_leaves, <void*>self)
            for copy in range(1, n_copies):
                for node in range(n_nodes):
                    sums[node].pull += sums[copy * self.pitch + node].pull
                    sums[node].hessian += sums[copy * self.pitch + node].hessian
                    sums[node].weight += sums[copy * self.pitch + node].weight
        return sums

    def add_steps(self, leaves, steps, scores):
        """Adds the step of each row's leaf to its score."""
        _require_rows(self, doubles_of(scores).size)
        self.leaf_of, self.steps = _leaf_per_row(self, leaves), doubles_of(steps).at
        self.scores = <double*>address(scores)
        with nogil:
            self.team.run(<Task>_add_steps, <void*>self)


cdef Magnitudes total_magnitudes(const double[:, ::1] by_chunk) except *:
    cdef Magnitudes total = Magnitudes(0, 0, 0, 0, 0), chunk
    cdef Py_ssize_t index
    for index in range(by_chunk.shape[0]):
        chunk = (<const Magnitudes*>&by_chunk[index, 0])[0]
        total = Magnitudes(
            total.pull + chunk.pull, max(total.largest_pull, chunk.largest_pull),
            total.squared_pull + chunk.squared_pull,
            total.hessian + chunk.hessian, max(total.largest_hessian, chunk.largest_hessian),
        )
    if not (isfinite(total.pull) and isfinite(total.hessian)):
        raise ValueError("The gradients of the loss are no longer finite. Lower learning_rate, or rescale y.")
    return total


cdef object measures_of(Magnitudes sizes):
    return np.array([sizes.pull, sizes.largest_pull, sizes.squared_pull, sizes.hessian, sizes.largest_hessian])


cdef void choose_scales(Magnitudes magnitudes, double total_weight, double* scales) noexcept:
    """The units in which pulls, hessians and weights are summed by leaf."""
    cdef double[3] totals = [magnitudes.pull, magnitudes.hessian, total_weight]
    cdef int field, exponent
    for field in range(3):
        frexp(totals[field], &exponent)
        scales[field] = ldexp(1, min(SUM_BITS - exponent, 1000))


cdef tuple steps_of(const Sums* sums, Py_ssize_t n_nodes, const double* scales, double l2):
    """Each node's Newton step and weight."""
    step_array, weight_array = np.empty(n_nodes), np.empty(n_nodes)
    cdef double* steps = <double*>address(step_array)
    cdef double* weights = <double*>address(weight_array)
    cdef Py_ssize_t node
    cdef double hessian
    for node in range(n_nodes):
        hessian = sums[node].hessian / scales[1] + l2
        steps[node] = sums[node].pull / scales[0] / hessian if hessian > 0 else 0
        weights[node] = max(sums[node].weight, 1) / scales[2]
    return step_array, weight_array


cdef int _require_rows(Gradients self, Py_ssize_t size) except -1:
    if size != self.n_rows:
        raise ValueError("Every array needs one entry per row.")
    return 0


cdef const double* _per_row(Gradients self, array) except NULL:
    cdef Doubles values = doubles_of(array)
    _require_rows(self, values.size)
    return values.at


cdef const int32_t* _leaf_per_row(Gradients self, array) except NULL:
    cdef Ints leaves = ints_of(array)
    _require_rows(self, leaves.size)
    return leaves.at


cdef void _softmax(Gradients self, int part) noexcept nogil:
    cdef Py_ssize_t first = self.first(part)
    active_kernels().boost.softmax(
        &self.all_scores[0, first], self.shares.shape[0], self.n_rows,
        self.first(part + 1) - first, &self.shares[0, first],
    )


cdef void _derive(Gradients self, int part) noexcept nogil:
    cdef Py_ssize_t first = self.first(part), stop = self.first(part + 1)
    cdef LossRows rows
    while first < stop:
        rows = self.loss
        rows.targets += first
        rows.scores += first
        rows.n_rows = min(stop - first, CHUNK_ROWS // 4)  # its several passes stay in the first-level cache
        active_kernels().boost.derive(&rows, self.pull_of + first, self.hessian_of + first)
        first += rows.n_rows


cdef void _weigh(Gradients self, int part) noexcept nogil:
    cdef Py_ssize_t first = self.first(part), stop = self.first(part + 1)
    cdef const double* weights = self.weight_of
    while first < stop:
        (<Magnitudes*>&self.by_chunk[first // CHUNK_ROWS, 0])[0] = active_kernels().boost.weigh(
            weights + first if weights else NULL, min(stop - first, CHUNK_ROWS),
            self.pull_of + first, self.hessian_of + first,
        )
        first += CHUNK_ROWS


cdef void _sum_leaves(Gradients self, int part) noexcept nogil:
    cdef Py_ssize_t row, first = self.first(part), stop = self.first(part + 1)
    cdef const int32_t* leaf_of = self.leaf_of
    cdef const double* pulls = self.pull_of
    cdef const double* hessians = self.hessian_of
    cdef const double* weights = self.weight_of
    cdef double[3] scales = self.scales
    cdef size_t pitch = self.pitch
    cdef Sums* sums = <Sums*>self.sums.data + part * COPIES * pitch
    cdef Sums* leaf
    for row in range(first, stop):
        leaf = sums + <size_t>row % COPIES * pitch + <size_t>leaf_of[row]
        leaf.pull += <int64_t>(pulls[row] * scales[0])
        leaf.hessian += <int64_t>(hessians[row] * scales[1])
        if weights:
            leaf.weight += <int64_t>(weights[row] * scales[2])


cdef void _add_steps(Gradients self, int part) noexcept nogil:
    cdef const int32_t* leaf_of = self.leaf_of
    cdef const double* steps = self.steps
    cdef double* scores = self.scores
    cdef Py_ssize_t row, first = self.first(part), stop = self.first(part + 1)
    for row in range(first, stop):
        scores[row] += steps[leaf_of[row]]
