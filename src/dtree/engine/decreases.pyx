"""Adds up the gains of splits by column.

Under Gini and squared error a gain needs only the sides' weights and the distance between their predictions,
and that takes far less work than the rest of a node's statistics.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree.engine.arrays cimport NPY_DOUBLE, Doubles, doubles_of
from dtree.engine.buffer cimport Buffer
from dtree.engine.new_arrays cimport new_array
from dtree.engine.nodes cimport FEW_CLASSES, Merger, Results
from dtree.engine.scratch cimport room

# A squared distance that is found by subtraction, and is below this, is rounding.
cdef double LEAST_DISTANCE = 2.0 ** -48

cdef enum:
    NONE = -1


def impurity_decrease(trees, Py_ssize_t n_columns, scales=None):
    """How much each column's splits lower the impurity of these trees, each per unit of its weight.

    With `scales`, each tree's decreases are scaled to add up to its own item, unless it has none.
    """
    cdef double* total_of
    totals = _zeros(n_columns, &total_of)
    cdef Ledger ledger = Ledger()
    ledger.by_column, ledger.n_columns = total_of, n_columns
    if scales is not None:
        ledger.own = _zeros(n_columns, &ledger.by_column)
    for index, tree in enumerate(trees):
        ledger.add(tree)
        if scales is not None:
            _add_scaled(ledger.by_column, total_of, n_columns, scales[index])
            memset(ledger.by_column, 0, n_columns * sizeof(double))
    return totals


def as_shares(amounts):
    """Each amount over their sum, or zeros if that is not positive."""
    cdef Doubles given = doubles_of(amounts)
    cdef double* share_of
    shares = _zeros(given.size, &share_of)
    _add_scaled(given.at, share_of, given.size, 1)
    return shares


cdef _zeros(Py_ssize_t size, double** items):
    zeros = new_array(NPY_DOUBLE, size, items)
    memset(items[0], 0, size * sizeof(double))
    return zeros


cdef void _add_scaled(const double* amounts, double* totals, Py_ssize_t size, double scale) noexcept:
    """Adds `amounts`, scaled to add up to `scale`, to `totals`. In a wide table most are zero."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        if amounts[i] != 0:
            total += amounts[i]
    for i in range(size):
        if amounts[i] != 0:
            totals[i] += scale * (amounts[i] / total) if total > 0 else 0


cdef struct Mean:
    double weight, value


cdef struct Subtree:
    double weight, purity  # the sum of its squared shares
    int32_t start  # its first entry
    int32_t waiting  # a list of the earlier entries whose `following` lies in it


cdef struct Entry:
    # One class of one leaf. A subtree's entries of a class form a chain, whose ends know its total and each other.
    double total
    int32_t other_end, following, next_waiting


@cython.final
cdef class Ledger:
    cdef Merger merger
    cdef object own  # the array behind `by_column`, where that is not the result
    cdef double* by_column
    cdef Py_ssize_t n_columns
    cdef Buffer memory, stack_memory, class_memory

    def __cinit__(self):
        self.merger = Merger()

    def __dealloc__(self):
        free(self.memory.data)
        free(self.stack_memory.data)
        free(self.class_memory.data)

    cdef int add(self, tree) except -1:
        cdef Merger merger = self.merger.of(tree)
        cdef int32_t column, last = min(self.n_columns, INT32_MAX) - 1, is_unknown = 0
        for column in merger.order.column.at[:merger.order.column.size]:
            is_unknown |= column > last
        if is_unknown:
            raise ValueError("A split asks about a column that does not exist.")
        if merger.by_node or merger.is_logarithmic:
            return self.add_any()
        if merger.width == 1 + merger.lists_classes:
            return self.add_one_channel()
        return self.add_many_classes() if merger.lists_classes and merger.width > FEW_CLASSES else self.add_any()

    cdef int add_any(self) except -1:
        cdef Results results = self.merger.in_scratch()
        cdef int32_t node
        for node in self.merger.order.splits[:self.merger.order.n_splits]:
            self.by_column[self.merger.order.column.at[node]] += results.decrease[node]
        return 0

    cdef int add_one_channel(self) except -1:
        """One output; or two classes, of which the second mirrors the first."""
        cdef Merger merger = self.merger
        cdef const int32_t* column = merger.order.column.at
        cdef Mean* means = <Mean*>room(&self.memory, merger.order.column.size * sizeof(Mean))
        cdef Py_ssize_t leaf, split, node, entry = 0
        cdef double root_weight = 0, value, weight, left_share, gap, unit = merger.unit * merger.width
        cdef Mean left, right
        for leaf in range(merger.weight.size):
            if merger.lists_classes:
                value = merger.values.at[entry] * (1 - merger.classes.at[entry])
                entry += merger.class_counts.at[leaf]
            else:
                value = merger.values.at[leaf]
            means[merger.order.leaves[leaf]] = Mean(merger.weight.at[leaf], value)
            root_weight += merger.weight.at[leaf]
        for split in range(merger.order.n_splits - 1, -1, -1):
            node = merger.order.splits[split]
            left, right = means[node + 1], means[merger.order.rights[split]]
            weight, gap = left.weight + right.weight, left.value - right.value
            left_share = left.weight / weight
            means[node] = Mean(weight, right.value + gap * left_share)
            self.by_column[column[node]] += gap * gap * unit * left_share * (right.weight / root_weight)
        return 0

    cdef int add_many_classes(self) except -1:
        """Touches a class only at the splits that have it on both sides, of which there are fewer than entries."""
        cdef Merger merger = self.merger
        cdef const int32_t* column = merger.order.column.at
        cdef Entry* entries = <Entry*>room(&self.memory, merger.values.size * sizeof(Entry))
        cdef Subtree* stack = <Subtree*>room(&self.stack_memory, merger.order.tallest * sizeof(Subtree))
        cdef size_t n_bytes = merger.width * sizeof(int32_t)
        cdef int32_t* first_of = <int32_t*>memset(room(&self.class_memory, n_bytes), NONE, n_bytes)  # by class
        cdef Py_ssize_t node, entry, height = 0, leaf = merger.weight.size, stop = merger.values.size
        cdef double root_weight = 0, weight, share, gain
        cdef Subtree* top
        cdef Subtree* holder
        for weight in merger.weight.at[:merger.weight.size]:
            root_weight += weight
        for node in range(merger.order.column.size - 1, -1, -1):
            if column[node] >= 0:
                height -= 1
                gain = _join(stack + height, stack + height - 1, entries)
                self.by_column[column[node]] += gain / root_weight * merger.unit
                continue
            leaf, top = leaf - 1, stack + height
            top[0] = Subtree(merger.weight.at[leaf], 0, stop - merger.class_counts.at[leaf], NONE)
            for entry in range(top.start, stop):
                share = merger.values.at[entry]
                top.purity += share * share
                entries[entry] = Entry(share * top.weight, entry, first_of[merger.classes.at[entry]], NONE)
                first_of[merger.classes.at[entry]] = entry
                if entries[entry].following != NONE:
                    holder = _holder_of(entries[entry].following, stack, height)
                    entries[entry].next_waiting, holder.waiting = holder.waiting, entry
            height, stop = height + 1, top.start
        return 0


cdef inline Subtree* _holder_of(int32_t entry, Subtree* stack, Py_ssize_t height) noexcept:
    """Bisects the stack, whose starts fall."""
    cdef Py_ssize_t half
    while height > 1:
        half = height // 2
        stack, height = stack + half * (stack[half - 1].start > entry), height - half
    return stack


cdef inline double _join(const Subtree* left, Subtree* right, Entry* entries) noexcept:
    """Overwrites `right` with the parent. Returns the gain."""
    cdef double weight = left.weight + right.weight, overlap = 0, on_left, on_right
    cdef double left_share = left.weight / weight, right_share = right.weight / weight
    cdef int32_t entry = right.waiting, first, last
    while entry != NONE:
        first, last = entries[entry].other_end, entries[entries[entry].following].other_end
        on_left, on_right = entries[first].total, entries[last].total
        if on_left > 0 and on_right > 0:
            overlap += (on_left / left.weight) * (on_right / right.weight)
        entries[first].total = entries[last].total = on_left + on_right
        entries[first].other_end, entries[last].other_end = last, first
        entry = entries[entry].next_waiting
    cdef double distance = left.purity + right.purity - 2 * overlap
    cdef double gain = distance * left_share * right.weight if distance >= LEAST_DISTANCE else 0
    cdef double purity = left_share * left.purity + right_share * right.purity - left_share * right_share * distance
    right[0] = Subtree(weight, purity, left.start, NONE)
    return gain
