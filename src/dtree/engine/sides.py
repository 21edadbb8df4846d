"""The impurity of a set of rows, and of each side of every cut.

The search needs only gains. The sides' own impurities are coaxed out of the same code.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dtree.engine.candidates import list_cuts
from dtree.engine.grow import grow_tree
from dtree.engine.job import Rules, Sample, Targets
from dtree.engine.nodes import expand
from dtree.engine.ranks import RankTable, presort
from dtree.engine.tree import LEAF, Impurity, Splits, Summaries, Tree


def impurity_of(targets: Targets, sample: Sample) -> float:
    """The impurity of a tree that is only a root."""
    root = grow_tree(_one_column(np.zeros(targets.n_rows)), targets, Rules(max_depth=0), sample, 0, 1)
    return float(root.summaries.impurity[0])


def leading_impurities(
    targets: Targets, order: NDArray[np.int32], sizes: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The impurity of the first rows of `order`, for each of `sizes`."""
    if targets.function is not None:
        assert targets.labels is not None
        counts = np.cumsum(targets.labels[order, None] == np.arange(targets.width), axis=0)
        return np.asarray(targets.function(counts[sizes - 1] / sizes[:, None]), np.float64)
    if targets.family == Impurity.ABSOLUTE:
        return _leading_absolute_errors(targets, order)[sizes - 1]
    return expand(_chain(targets, order), with_values=False).impurity[len(order) - sizes]


def _chain(targets: Targets, order: NDArray[np.int32]) -> Tree:
    """A tree with a leaf for each row, in which node i holds all but the last i rows."""
    size = len(order)
    column = np.repeat(np.array([0, LEAF], np.int32), [size - 1, size])
    none, ones = np.empty(0, np.int32), np.ones(size, np.int32)
    splits = Splits(column, np.zeros(size - 1), np.zeros(size - 1, bool), none, none)
    summaries = Summaries(ones, np.ones(size), np.zeros(size), np.ones(size), None, None)
    if targets.values is not None:
        values = targets.values.T[order]
        if targets.family == Impurity.SQUARE:
            values = values - values[0]  # means near zero keep more digits
        summaries = summaries._replace(values=values.ravel())
    elif targets.labels is not None:
        summaries = summaries._replace(class_counts=ones, classes=targets.labels[order])
    return Tree(splits, summaries, targets.width, targets.family, targets.impurity_unit)


def _leading_absolute_errors(targets: Targets, order: NDArray[np.int32]) -> NDArray[np.float64]:
    """Medians do not merge. But an anchor row that outweighs all others pins the median of any side that it
    is on, so with one at the end, a cut's gain depends on nothing unknown but the loss on its left."""
    assert targets.values is not None
    size = len(order)
    gaps = targets.values[:, order] - targets.values[:, order[:1]]
    anchored = replace(targets, values=np.ascontiguousarray(np.pad(gaps, [(0, 0), (0, 1)])))
    counts = np.append(np.ones(size), size + 1).astype(np.int32)
    cuts = list_cuts(_one_column(np.arange(size + 1.0)), anchored, Rules(), Sample(counts))
    saved = cuts[0].gain * counts.sum() if cuts else 0
    return np.maximum(abs(gaps).mean(axis=0).cumsum() - saved, 0) / np.arange(1, size + 1)


def _one_column(values: NDArray[np.float64]) -> RankTable:
    return presort([values], np.zeros(1, np.int32), 1)
