"""The ranks once more, row by row and in as few bits as each needs.

The rows of a small node lie far apart. Here each of them takes one cache line, or a few.
"""

import numpy as np

cimport cython
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from dtree.engine.kernels cimport PADDING
from dtree.engine.sorting cimport bit_length

from dtree.engine.threads import map_in_threads

cdef enum:
    WORD_BITS = 32
    BLOCK_ROWS = 256
    # Starting a thread costs about as much as packing this many ranks.
    RANKS_PER_THREAD = 1 << 19

ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t


@cython.final
cdef class PackedRows:
    """Set `by_row`, add the dense columns in order, and then `fill` it."""

    def __cinit__(self, int32_t n_rows, int32_t n_columns):
        self.n_rows, self.n_columns = n_rows, n_columns

    cdef void add_column(self, int32_t column, int32_t n_ranks, bint has_missing) noexcept:
        cdef int bits = max(bit_length(n_ranks - 1), 1)
        if bits > self.free_bits:
            self.n_words, self.free_bits = self.n_words + 1, WORD_BITS
        cdef int shift = WORD_BITS - self.free_bits
        self.by_row[column] = RankSource(NULL, 1, shift, (1LL << bits) - 1, self.n_words - 1, has_missing)
        self.free_bits -= bits

    cdef int fill(self, const RankSource* by_column, int n_threads) except -1:
        cdef size_t n_rows = self.n_rows
        cdef size_t n_parts = min(<size_t>n_threads, 1 + n_rows * self.n_columns // RANKS_PER_THREAD)
        self.words = np.empty(n_rows * self.n_words + PADDING, np.uint32)
        cdef Py_ssize_t c
        for c in range(self.n_columns):
            self.by_row[c].base = <uint8_t*>&self.words[self.by_row[c].word]

        def pack_part(size_t part):
            with nogil:
                self.pack(by_column, n_rows * part // n_parts, n_rows * (part + 1) // n_parts)

        map_in_threads(lambda _: pack_part, range(n_parts), n_parts)
        return 0

    cdef void pack(self, const RankSource* by_column, size_t start, size_t stop) noexcept nogil:
        cdef uint32_t block[BLOCK_ROWS]
        cdef uint32_t* out
        cdef size_t row, count, n_words = self.n_words
        cdef int32_t c, word
        while start < stop:
            c, count = 0, min(stop - start, <size_t>BLOCK_ROWS)
            for word in range(self.n_words):
                memset(block, 0, sizeof(block))
                while c < self.n_columns and self.by_row[c].word <= word:
                    if by_column[c].scale == 1:
                        _add_ranks(block, <uint8_t*>by_column[c].base + start, count, self.by_row[c].shift)
                    elif by_column[c].scale == 2:
                        _add_ranks(block, <uint16_t*>by_column[c].base + start, count, self.by_row[c].shift)
                    elif by_column[c].scale == 4:
                        _add_ranks(block, <uint32_t*>by_column[c].base + start, count, self.by_row[c].shift)
                    c += 1
                out = &self.words[start * n_words + word]
                for row in range(count):
                    out[row * n_words] = block[row]
            start += count


cdef inline void _add_ranks(uint32_t* block, rank_t* ranks, size_t count, int shift) noexcept nogil:
    cdef size_t row
    for row in range(count):
        block[row] |= <uint32_t>ranks[row] << shift
