from libc.stdint cimport int32_t, uint8_t, uint64_t

from dtree.engine.bins cimport BinnedColumn
from dtree.engine.boost_kernels cimport Judge, Totals


cdef struct Cut:
    const BinnedColumn* column  # NULL if there is no cut
    double score, handicap
    int32_t bin  # the last that goes left, for numbers
    bint missing_left
    Totals left
    uint8_t left_levels[32]  # a bit per bin


cdef struct Search:
    # One thread's search of one node.
    Judge judge
    double noise  # the gain that one bin's worth of chance brings
    int32_t most_cuts  # that a column of numbers offers, or 0 for all
    uint64_t seed  # the node's
    Cut best
    # The cuts of the best column so far, or of its levels in order.
    const int32_t* planes
    float direction
    bint skips_missing


cdef void open_search(
    Search* search, const Judge* rules, Totals node, double lowest, double highest
) noexcept nogil
cdef void try_column(
    Search* search, const BinnedColumn* column, const int32_t* planes, float direction
) noexcept nogil
cdef void settle(Search* search) noexcept nogil


cdef inline bint beats(double score, const BinnedColumn* column, const Cut* other) noexcept nogil:
    """Ties go to the first column of the user's table."""
    if score != other.score or other.column == NULL:
        return score > other.score
    return column.source < other.column.source


cdef inline bint level_goes_left(const Cut* cut, int32_t bin) noexcept nogil:
    return cut.left_levels[bin >> 3] >> (bin & 7) & 1


cdef inline double step_of(Totals totals, double l2, double lowest, double highest) noexcept nogil:
    return min(max(totals.pull / max(totals.hessian + l2, 1.0), lowest), highest)
