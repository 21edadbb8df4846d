"""Checks every length and index in a stored tree, so that nothing which follows them has to."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t

from dtree.engine.tree import Impurity


def check_tree(tree, const int32_t[::1] n_levels):
    """Raises ValueError unless `tree` is well formed for columns with these numbers of levels."""
    _require(tree.width > 0, "its predictions are empty")
    Impurity(tree.family)
    _check_shape(tree.splits.column, n_levels.shape[0])
    _check_questions(tree.splits, n_levels)
    _check_summaries(tree.summaries, len(tree.splits.column), tree.width)


cdef inline int _require(bint holds, str fault) except -1:
    if not holds:
        raise ValueError(f"A tree is damaged: {fault}.")
    return 0


cdef int _check_shape(const int32_t[::1] column, Py_ssize_t n_columns) except -1:
    cdef Py_ssize_t node, n_owed = 1  # nodes that the splits so far have promised
    cdef bint is_known = True, is_owed = True
    for node in range(column.shape[0]):
        is_known &= (column[node] >= -1) & (column[node] < n_columns)
        is_owed &= n_owed > 0
        n_owed += 2 * (column[node] >= 0) - 1
    _require(is_known, "a split asks about a column that does not exist")
    return _require(is_owed and n_owed == 0, "its nodes do not form a tree")


cdef int _check_questions(splits, const int32_t[::1] n_levels) except -1:
    cdef const int32_t[::1] column = splits.column, counts = splits.level_counts, levels = splits.levels
    cdef const double[::1] threshold = splits.threshold
    cdef const uint8_t[::1] missing_left = splits.missing_left
    cdef Py_ssize_t n_splits = column.shape[0] // 2, node = 0, split = 0, n_sets = 0, start = 0
    _require(threshold.shape[0] == missing_left.shape[0] == n_splits, "not every split has one question")
    while split < n_splits:
        if isnan(threshold[split]) & (column[node] >= 0):
            _require(n_sets < counts.shape[0], "a split on levels has no levels")
            _require(_is_run(levels, start, counts[n_sets], n_levels[column[node]]), "impossible levels")
            start += counts[n_sets]
            n_sets += 1
        split += column[node] >= 0
        node += 1
    return _require(n_sets == counts.shape[0] and start == levels.shape[0], "it has levels of no split")


cdef int _check_summaries(summaries, Py_ssize_t n_nodes, Py_ssize_t width) except -1:
    cdef const int32_t[::1] n_rows = summaries.n_rows, counts, classes
    cdef const double[::1] weight = summaries.weight, impurity = summaries.impurity, values = summaries.values
    cdef Py_ssize_t size = n_rows.shape[0], summary, start = 0
    _require(size == n_nodes or size == (n_nodes + 1) // 2, "not every leaf has one summary")
    _require(weight.shape[0] == impurity.shape[0] == size, "its summaries are incomplete")
    if summaries.class_counts is None and summaries.classes is None:
        return _require(divmod(values.shape[0], size) == (width, 0), "not every leaf has one prediction")

    _require(summaries.class_counts is not None and summaries.classes is not None, "incomplete classes")
    counts, classes = summaries.class_counts, summaries.classes
    _require(counts.shape[0] == size, "not every leaf has one prediction")
    for summary in range(size):
        _require(counts[summary] > 0, "a leaf has no class")
        _require(_is_run(classes, start, counts[summary], width), "impossible classes")
        start += counts[summary]
    return _require(start == classes.shape[0] == values.shape[0], "it has classes of no leaf")


cdef inline bint _is_run(
    const int32_t[::1] items, Py_ssize_t start, Py_ssize_t size, Py_ssize_t limit
) noexcept:
    """Whether `size` items follow `start`, and rise strictly from at least 0 to below `limit`."""
    cdef Py_ssize_t index, previous = -1
    if size < 0 or size > items.shape[0] - start:
        return False
    for index in range(start, start + size):
        if items[index] <= previous:
            return False
        previous = items[index]
    return previous < limit
