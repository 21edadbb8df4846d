"""What the engine is asked to grow: the targets, the rules, and each tree's sample of rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dtree.engine.tree import Impurity

ImpurityFunction = Callable[[NDArray[np.float64]], ArrayLike]

CLASS_CRITERIA = {"gini": Impurity.SQUARE, "entropy": Impurity.LOG, "log_loss": Impurity.LOG}
VALUE_CRITERIA = {
    "squared_error": Impurity.SQUARE,
    "absolute_error": Impurity.ABSOLUTE,
    "poisson": Impurity.LOG,
}
UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class Targets:
    """What to predict, and the impurity that judges it. Build one with `of_classes` or `of_values`."""

    family: Impurity
    impurity_unit: float
    width: int
    labels: NDArray[np.int32] | None = None
    """Each row's class, for one output of classes."""
    values: NDArray[np.float64] | None = None
    """Outputs by rows, for everything else."""
    positive_leaves: bool = False
    """Whether a leaf must predict more than zero."""
    function: ImpurityFunction | None = None
    is_one_hot: bool = False
    """Whether `values` marks the classes of several outputs."""
    is_in_pairs: bool = False
    """Whether each of those outputs has two classes."""

    @property
    def n_rows(self) -> int:
        return next(array.shape[-1] for array in (self.labels, self.values) if array is not None)

    @classmethod
    def of_classes(
        cls, labels: NDArray[np.integer], n_classes: list[int], criterion: str | ImpurityFunction
    ) -> "Targets":
        """`labels` is rows by outputs, and numbers each output's classes from zero."""
        if isinstance(criterion, str):
            family, function = CLASS_CRITERIA[criterion], None
        else:
            family, function = Impurity.CUSTOM, criterion
        unit = (1 / math.log(2) if family == Impurity.LOG else 1) / len(n_classes)
        if len(n_classes) == 1:
            only_output = np.ascontiguousarray(labels[:, 0], np.int32)
            return cls(family, unit, n_classes[0], labels=only_output, function=function)
        if function is not None:
            raise ValueError("A function as criterion takes one output. Use 'gini' or 'entropy' for several.")
        one_hot = np.zeros((sum(n_classes), len(labels)))
        first_classes = np.cumsum([0, *n_classes[:-1]])
        one_hot[labels + first_classes, np.arange(len(labels))[:, None]] = 1
        return cls(
            family, unit, len(one_hot), values=one_hot, is_one_hot=True, is_in_pairs=set(n_classes) == {2}
        )

    @classmethod
    def of_values(cls, y: NDArray[np.float64], criterion: str) -> "Targets":
        """`y` is rows by outputs and finite; for Poisson it is not negative."""
        values = np.ascontiguousarray(y.T, np.float64)
        family = VALUE_CRITERIA[criterion]
        return cls(
            family, 1 / len(values), len(values), values=values, positive_leaves=family == Impurity.LOG
        )


class Strategy(IntEnum):
    """How a node's cuts are searched. All find the same split; tests force each in turn."""

    AUTOMATIC = 0
    ALL_PAIRS = 1  # only where the node is small enough
    BUCKETS = 2
    SORT = 3


@dataclass(frozen=True)
class Rules:
    """When a node may split, and how its split is chosen. Rows are counted once however often drawn."""

    max_depth: int = UNLIMITED
    max_leaves: int = UNLIMITED
    """Below `UNLIMITED`, the tree grows best first."""
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    columns: NDArray[np.int32] | None = None
    """The columns that may be split on; None for all."""
    columns_tried: int = UNLIMITED
    random_cuts: bool = False
    """Try one random cut per column, as extra trees do."""
    in_ensemble: bool = False
    """Break ties between columns at random even when all are tried, so that the trees differ."""
    monotonic: NDArray[np.int8] | None = None
    """Per column: 1 if the prediction (of the second class) may only rise with it, -1 only fall, or 0."""
    strategy: Strategy = Strategy.AUTOMATIC


class Sample(NamedTuple):
    """The rows that one tree grows on. A row weighs its count times its weight; zero leaves it out."""

    counts: NDArray[np.int32] | None = None
    weights: NDArray[np.float64] | None = None
