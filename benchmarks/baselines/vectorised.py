"""The search of `pure_python` in NumPy: all cuts of all tried columns at once, with no Python loop."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmarks.baselines.cart import TIE, Split, midpoint

Rows = NDArray[np.intp]


class NumpySearch:
    """`X` is rows by columns. `y` holds numbers, or classes numbered from zero."""

    def __init__(self, X: ArrayLike, y: ArrayLike, classify: bool) -> None:
        self.columns = np.ascontiguousarray(np.transpose(X))
        self.n_columns, self.n_rows = self.columns.shape
        self.y = np.asarray(y)
        self.classify = classify
        # Outputs by rows. With classes as one-hot outputs, Gini impurity is squared error.
        self.outputs = np.eye(self.y.max() + 1)[:, self.y] if classify else self.y[None].astype(np.float64)

    def weigh(self, sample: Sequence[int]) -> Rows:
        self.weights = np.bincount(sample, minlength=self.n_rows).astype(np.float64)
        return np.flatnonzero(self.weights)

    def mean(self, rows: Rows) -> list[float]:
        weights = self.weights[rows]
        return (self.outputs.take(rows, axis=1) @ weights / weights.sum()).tolist()

    def best_split(self, rows: Rows, columns: Sequence[int], n_tried: int) -> Split | None:
        y = self.y[rows]
        if (y == y[0]).all():
            return None
        tried, values = self.first_varying(rows, np.array(columns), n_tried)
        if len(tried) == 0:
            return None
        order = values.argsort(axis=1)
        values = values[np.arange(len(tried))[:, None], order]

        # Around the node's mean, the right totals are minus the left ones.
        weights, outputs = self.weights[rows], self.outputs.take(rows, axis=1)
        weight = weights.sum()
        centred = (outputs - (outputs @ weights / weight)[:, None]) * weights
        left = centred.take(order[:, :-1], axis=1).cumsum(axis=2)
        left_weight = weights[order[:, :-1]].cumsum(axis=1)
        scores = (left * left).sum(axis=0) / (left_weight * (weight - left_weight))
        scores[values[:, :-1] == values[:, 1:]] = -1

        first_best = (scores >= scores.max() * (1 - TIE)).argmax()
        place, cut = divmod(int(first_best), len(rows) - 1)
        return Split(int(tried[place]), midpoint(*values[place, cut : cut + 2].tolist()))

    def first_varying(self, rows: Rows, columns: NDArray, n_wanted: int) -> tuple[NDArray, NDArray]:
        """Those columns and their values. The later columns are read only if an early one is constant."""
        values = self.columns[columns[:n_wanted, None], rows]
        if (values != values[:, :1]).any(axis=1).all():
            return columns[:n_wanted], values
        values = self.columns[columns[:, None], rows]
        varying = np.flatnonzero((values != values[:, :1]).any(axis=1))[:n_wanted]
        return columns[varying], values[varying]

    def partition(self, rows: Rows, split: Split) -> tuple[Rows, Rows]:
        goes_left = self.columns[split.column][rows] <= np.float64(split.threshold)
        return rows[goes_left], rows[~goes_left]
