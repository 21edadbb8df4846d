"""What growing leaves behind: one tree as flat arrays."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAF = -1


class Impurity(IntEnum):
    """The families of impurity. Classes count as one-hot outputs, so two formulas serve four criteria."""

    SQUARE = 0  # Gini and squared error
    LOG = 1  # entropy and Poisson deviance
    ABSOLUTE = 2
    CUSTOM = 3  # a Python function of class shares


class Splits(NamedTuple):
    """The shape of a tree and its questions.

    Nodes come in preorder (a node, its left subtree, its right subtree), which fixes the shape without
    child indices. A node's number is its place in that order.
    """

    column: NDArray[np.int32]
    """Per node: the column it asks about, or `LEAF`."""
    threshold: NDArray[np.float64]
    """Per split: values `<=` this go left. Infinity asks "missing or not"; NaN marks a split on levels."""
    missing_left: NDArray[np.bool_]
    """Per split: whether a missing value goes left."""
    level_counts: NDArray[np.int32]
    """Per split on levels: how many entries of `levels` are its own."""
    levels: NDArray[np.int32]
    """Ascending within each split: the levels that do not go where missing goes."""


class Summaries(NamedTuple):
    """What the training rows looked like, for each leaf in preorder.

    Where inner nodes do not follow from their leaves (absolute error, a custom impurity, monotonic
    constraints), there is an entry for every node instead.
    """

    n_rows: NDArray[np.int32]
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]
    values: NDArray[np.float64]
    """The predictions, end to end: `width` numbers each, or with `class_counts` the non-zero shares."""
    class_counts: NDArray[np.int32] | None
    """Per summary: how many entries of `values` are its own. None unless there is one output of classes."""
    classes: NDArray[np.int32] | None
    """The class of each entry of `values`, ascending within a summary."""

    def with_values(self, values: NDArray[np.float64], lists_classes: bool) -> "Summaries":
        """With other predictions, given as summaries by width. `lists_classes` keeps only non-zero shares."""
        if not lists_classes:
            return self._replace(values=values.ravel(), class_counts=None, classes=None)
        is_present = values > 0
        return self._replace(
            values=values[is_present],
            class_counts=is_present.sum(axis=1, dtype=np.int32),
            classes=is_present.nonzero()[1].astype(np.int32),
        )


class Tree(NamedTuple):
    """A fitted tree."""

    splits: Splits
    summaries: Summaries
    width: int
    """Numbers per prediction: one per output, or one per class of each output, side by side."""
    family: Impurity
    impurity_unit: float
    """What the family's impurity, summed over `width`, was multiplied by (for bits, or a mean of outputs)."""

    @property
    def n_nodes(self) -> int:
        return len(self.splits.column)

    @property
    def n_leaves(self) -> int:
        return (self.n_nodes + 1) // 2

    @property
    def summarises_every_node(self) -> bool:
        return len(self.summaries.weight) > self.n_leaves
