"""Checks every length and index in a stored tree, so that nothing which follows them has to."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t

from dtree.engine.arrays cimport Doubles, Flags, Ints, doubles_of, flags_of, ints_of

from dtree.engine.tree import Impurity

cdef frozenset FAMILIES = frozenset(Impurity)


def check_tree(tree, n_levels):
    """Raises ValueError unless `tree` is well formed for columns with these numbers of levels."""
    splits, summaries, width, family, _ = tree
    _require(width > 0, "its predictions are empty")
    _require(family in FAMILIES, "its impurity is of no known family")
    cdef Ints column = ints_of(splits.column), sizes = ints_of(n_levels)
    _check_shape(column, sizes.size)
    _check_questions(splits, column, sizes)
    _check_summaries(summaries, column.size, width)


def check_amounts(trees, double lowest, double highest):
    """Raises ValueError unless the predictions lie in this range, and weights and counts could be real."""
    cdef Ints n_rows
    cdef int32_t count, signs = 0
    for tree in trees:
        summaries = tree.summaries
        _require_possible(_are_within(doubles_of(summaries.values), lowest, highest), "a prediction")
        _require_possible(_are_within(doubles_of(summaries.weight), 0, DBL_MAX), "a weight")
        n_rows = ints_of(summaries.n_rows)
        for count in n_rows.at[:n_rows.size]:
            signs |= count
        _require_possible(signs >= 0, "a count of rows")


cdef inline bint _are_within(Doubles numbers, double lowest, double highest) noexcept:
    cdef double number
    for number in numbers.at[:numbers.size]:
        if not lowest <= number <= highest:
            return False
    return True


cdef inline int _require_possible(bint holds, str name) except -1:
    if not holds:
        raise ValueError(f"The model holds {name} that is impossible.")
    return 0


cdef inline int _require(bint holds, str fault) except -1:
    if not holds:
        raise ValueError(f"A tree is damaged: {fault}.")
    return 0


cdef int _check_shape(Ints column, Py_ssize_t n_columns) except -1:
    cdef Py_ssize_t node, n_owed = 1  # nodes that the splits so far have promised
    cdef bint is_known = True, is_owed = True
    for node in range(column.size):
        is_known &= (column.at[node] >= -1) & (column.at[node] < n_columns)
        is_owed &= n_owed > 0
        n_owed += 2 * (column.at[node] >= 0) - 1
    _require(is_known, "a split asks about a column that does not exist")
    return _require(is_owed and n_owed == 0, "its nodes do not form a tree")


cdef int _check_questions(splits, Ints column, Ints n_levels) except -1:
    cdef Ints counts = ints_of(splits.level_counts), levels = ints_of(splits.levels)
    cdef Doubles threshold = doubles_of(splits.threshold)
    cdef Flags missing_left = flags_of(splits.missing_left)
    cdef Py_ssize_t n_splits = column.size // 2, node = 0, split = 0, n_sets = 0, start = 0
    _require(threshold.size == missing_left.size == n_splits, "not every split has one question")
    cdef bint has_sets = not _are_within(threshold, -INFINITY, INFINITY)
    while has_sets and split < n_splits:
        if isnan(threshold.at[split]) & (column.at[node] >= 0):
            _require(n_sets < counts.size, "a split on levels has no levels")
            _require(_is_run(levels, start, counts.at[n_sets], n_levels.at[column.at[node]]), "impossible levels")
            start += counts.at[n_sets]
            n_sets += 1
        split += column.at[node] >= 0
        node += 1
    return _require(n_sets == counts.size and start == levels.size, "it has levels of no split")


cdef int _check_summaries(summaries, Py_ssize_t n_nodes, Py_ssize_t width) except -1:
    cdef Ints n_rows = ints_of(summaries.n_rows), counts, classes
    cdef Doubles weight = doubles_of(summaries.weight), impurity = doubles_of(summaries.impurity)
    cdef Doubles values = doubles_of(summaries.values)
    cdef Py_ssize_t size = n_rows.size, summary, start = 0
    _require(size == n_nodes or size == (n_nodes + 1) // 2, "not every leaf has one summary")
    _require(weight.size == impurity.size == size, "its summaries are incomplete")
    if summaries.class_counts is None and summaries.classes is None:
        return _require(divmod(values.size, size) == (width, 0), "not every leaf has one prediction")

    _require(summaries.class_counts is not None and summaries.classes is not None, "incomplete classes")
    counts, classes = ints_of(summaries.class_counts), ints_of(summaries.classes)
    _require(counts.size == size, "not every leaf has one prediction")
    for summary in range(size):
        _require(counts.at[summary] > 0, "a leaf has no class")
        _require(_is_run(classes, start, counts.at[summary], width), "impossible classes")
        start += counts.at[summary]
    return _require(start == classes.size == values.size, "it has classes of no leaf")


cdef inline bint _is_run(Ints items, Py_ssize_t start, Py_ssize_t size, Py_ssize_t limit) noexcept:
    """Whether `size` items follow `start`, and rise strictly from at least 0 to below `limit`."""
    cdef Py_ssize_t index, previous = -1
    if size < 0 or size > items.size - start:
        return False
    for index in range(start, start + size):
        if items.at[index] <= previous:
            return False
        previous = items.at[index]
    return previous < limit
