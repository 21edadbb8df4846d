"""Draws rows for each tree and columns for each node."""

import numpy as np

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memset

from dtree.engine.new_arrays cimport NPY_INT32, new_array
from dtree.engine.stream cimport next_below, next_fraction, next_word, stream_of_rows

from dtree.engine.job import Sample

cdef enum:
    DRAWS_PER_BLOCK = 256

# However much a few rows outweigh the rest, a sample keeps this share of its draws, and this many.
cdef double LEAST_SHARE = 0.25, FEWEST_DRAWS = 16
# A row whose share of the weight underflows must still weigh something.
cdef double LEAST_WANTED = 2.0 ** -900


cdef class Bootstrap:
    """Draws rows with replacement, in proportion to their weights.

    No row is drawn more often than an average one would be in a full bootstrap, which leaves each row out of
    at least a third of the samples. A heavier row carries the rest of its weight into the tree instead.
    Where that leaves few draws, light rows are drawn more often than they deserve, and carry less.
    """

    cdef Py_ssize_t n_rows, n_draws
    cdef const int32_t[::1] candidates
    cdef const double[::1] acceptance
    cdef object carried

    def __cinit__(self, Py_ssize_t n_rows, weights, Py_ssize_t n_draws):
        self.n_rows, self.n_draws = n_rows, n_draws
        candidates = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        self.candidates, self.acceptance = candidates.astype(np.int32), None
        if not len(candidates) or n_draws < 1:
            raise ValueError("A bootstrap needs a row of positive weight, and at least one draw.")
        if weights is None or np.ptp(weights[candidates]) == 0:
            return
        relative = weights[candidates] / weights.max()
        # cumsum adds in a fixed order; sum's order may depend on the CPU.
        wanted = np.maximum(relative * (n_draws / relative.cumsum()[len(relative) - 1]), LEAST_WANTED)
        cap = max(1.0, <double>n_draws / len(candidates))
        rates = np.minimum(wanted, cap)
        fewest = max(LEAST_SHARE * n_draws, min(FEWEST_DRAWS, <double>n_draws))
        if wanted.max() > cap and rates.cumsum()[len(rates) - 1] < fewest:
            rates = np.maximum(rates, fewest / len(candidates))
        self.acceptance = rates / rates.max()
        self.n_draws = max(1, round(rates.cumsum()[len(rates) - 1]))
        if wanted.max() > cap:
            self.carried = np.zeros(n_rows)
            self.carried[candidates] = wanted / rates

    def sample(self, uint64_t seed):
        """The `Sample` of the tree with this seed."""
        cdef int32_t* counts
        count_array = new_array(NPY_INT32, self.n_rows, &counts)
        cdef uint64_t stream = stream_of_rows(seed)
        with nogil:
            memset(counts, 0, self.n_rows * sizeof(int32_t))
            self.count_draws(stream, counts)
        return Sample(count_array, self.carried)

    cdef void count_draws(self, uint64_t stream, int32_t* counts) noexcept nogil:
        """Draws a block of rows before it counts them, so that their cache misses overlap."""
        cdef uint32_t drawn[DRAWS_PER_BLOCK + 1]
        cdef Py_ssize_t i, size, n_candidates = self.candidates.shape[0], n_left = self.n_draws
        cdef bint is_uniform = self.acceptance is None
        cdef uint64_t word, product
        cdef int half
        # Of all 32-bit numbers, this many are rejected, so that every row has the same chance (Lemire's method).
        cdef uint32_t surplus = (1ULL << 32) % <uint64_t>n_candidates
        while n_left:
            i, size = 0, min(n_left, <Py_ssize_t>DRAWS_PER_BLOCK)
            while i < size:
                word = next_word(&stream)
                for half in range(2):
                    product = <uint32_t>(word >> (32 * half)) * <uint64_t>n_candidates
                    drawn[i] = product >> 32
                    if <uint32_t>product >= surplus:
                        i += is_uniform or next_fraction(&stream) < self.acceptance[drawn[i]]
            if n_candidates < self.n_rows:
                for i in range(size):
                    drawn[i] = self.candidates[drawn[i]]
            for i in range(size):
                counts[drawn[i]] += 1
            n_left -= size


@cython.final
cdef class ColumnDeck:
    """Deals the columns that a node tries, in the order that also breaks ties."""

    def __cinit__(self, columns, Py_ssize_t n_tried, bint in_ensemble):
        self.given = given = np.array(columns, np.int32)
        self.order, self.swaps = np.concatenate([given, given]), given.copy()  # twice, to deal from any start
        self.size, self.in_ensemble = len(columns), in_ensemble
        self.shuffles = n_tried < self.size
        # Where all are tried, a shuffle per tree and a random start per node is as fair, and much cheaper.
        self.rotates = in_ensemble and not self.shuffles

    cdef void start_tree(self, uint64_t* stream) noexcept nogil:
        cdef int32_t i, place
        if self.in_ensemble:
            for i in range(self.size):
                place = next_below(stream, i + 1)
                self.order[i] = self.order[place]
                self.order[place] = self.given[i]
            for i in range(self.size):
                self.order[self.size + i] = self.order[i]
