cimport cython
from libc.stdint cimport int32_t

from dtree.engine.kernels cimport Skim, SkimmedCut
from dtree.engine.keys cimport KeyReader


@cython.final
cdef class Skimmer:
    cdef KeyReader reader
    cdef Skim skim
    cdef int32_t[:, ::1] fields, per_cut
    cdef int32_t[::1] positions, cut_memory
    cdef SkimmedCut* cuts

    cdef float estimate(self, const int32_t* columns, int32_t n_columns) noexcept nogil

    cdef inline int32_t list_cuts(self, float bar) noexcept nogil:
        """Fills `cuts` with the first cut of each way to part the rows that reaches the bar. Returns their number."""
        return self.reader.kernels.open_skimmed(&self.skim, self.reader.node.n_rows, bar, self.cuts)
