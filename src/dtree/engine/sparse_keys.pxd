cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from dtree.engine.branch cimport Node
from dtree.engine.kernels cimport NonZeros, SearchKernels, Trial
from dtree.engine.sparse_ranks cimport SparseRanks


cdef struct Link:
    # A non-zero of the open node. `next` leads to another of its column; link 0 ends every chain.
    int32_t column, rank, place, next


@cython.final
cdef class SparseReader:
    cdef const SearchKernels* kernels
    cdef SparseRanks table
    cdef const Node* node
    cdef bint reads_rows
    cdef NonZeros found
    cdef int32_t[:, ::1] found_arrays

    # By column: the open node's rows are marked with `first_mark` plus their place, and all others with less.
    cdef uint32_t[::1] mark_of_row
    cdef uint32_t first_mark, next_mark

    # By row.
    cdef int32_t[:, ::1] link_array
    cdef Link* links
    cdef int32_t n_links, most_links
    cdef int32_t[::1] first_link  # per column
    cdef uint64_t[::1] items, spare

    cdef void open(self, const Node* node) noexcept nogil
    cdef bint link_rows(self) noexcept nogil
    cdef void mark_rows(self) noexcept nogil
    cdef void look_ahead(self, const int32_t* columns, int32_t n_columns) noexcept nogil
    cdef int32_t find_in_column(self, int32_t column) noexcept nogil
    cdef void sort_found(self, int32_t column) noexcept nogil
    cdef void spread(self, Trial* trial, int32_t column) noexcept nogil

    cdef inline int32_t find(self, int32_t column) noexcept nogil:
        """Fills `found` with the places and ranks of a column's non-zeros. Returns how many there are."""
        if not self.reads_rows:
            return self.find_in_column(column)
        cdef int32_t count = 0, link = self.first_link[column]
        while link:
            self.found.rows[count], self.found.keys[count] = self.links[link].place, self.links[link].rank
            count, link = count + 1, self.links[link].next
        self.found.count = count
        return count
