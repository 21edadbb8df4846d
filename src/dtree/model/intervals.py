"""Prediction intervals of a regression forest, by conformal calibration on out-of-bag rows.

A row's interval is its prediction, plus or minus a multiple of its scale. The scale is the spread of the
leaves that the row reaches, times a factor from one small tree, which finds the kinds of rows where that
spread misjudges the errors. The multiple is the one that sufficed for the wanted share of out-of-bag rows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.predict import Predictor
from dtree.engine.tree import Impurity, Tree
from dtree.engine.walk_guard import check_tree
from dtree.table import Schema, Table

Floats = NDArray[np.float64]


class Calibration(NamedTuple):
    """What a forest's errors on out-of-bag rows have shown."""

    floor: Floats
    """Per output: what is added to every spread, so that no interval is empty because the trees agree."""
    factors: Tree
    multiples: Floats
    """Rows by outputs: each error over its scale, ascending."""

    def check(self, schema: Schema, n_outputs: int) -> None:
        check_tree(self.factors, schema.n_levels)
        if (
            self.floor.shape != (n_outputs,)
            or self.multiples.shape[1:] != (n_outputs,)
            or not len(self.multiples)
            or self.factors.width != n_outputs
            or self.factors.summaries.classes is not None
        ):
            raise ValueError("The calibration of intervals does not match the model's outputs.")

    def multiple(self, coverage: float) -> Floats:
        n_rows = len(self.multiples)
        rank = math.ceil(round(coverage * (n_rows + 1), 9))
        if rank > n_rows:
            raise ValueError(
                f"coverage={coverage} is more than this forest's {n_rows:,} out-of-bag rows can vouch for. "
                f"Ask for at most {math.floor(1e4 * n_rows / (n_rows + 1)) / 1e4}."
            )
        return self.multiples[max(rank, 1) - 1]


class Calibrator:
    """Calibrates on first use, so that a fit pays nothing for intervals, and then lets go of its rows.

    A pickle or a file gets the result, never the rows.
    """

    def __init__(self, source: Callable[[], Calibration | None] | Calibration | None) -> None:
        self._source = source

    def get(self) -> Calibration | None:
        source = self._source
        if callable(source):
            # Threads that race here all find the same result.
            self._source = source = source()
        return source

    def __reduce__(self) -> tuple[Any, ...]:
        return Calibrator, (self.get(),)


class Moments:
    """Turns trees into trees that predict a mean and a mean square, so that averaging them gives a spread."""

    def __init__(self, first: Tree) -> None:
        values = first.summaries.values.reshape(-1, first.width)
        # Counted from a typical value in a typical step, squares neither overflow nor cancel.
        self._centre = np.sort(values, axis=0)[len(values) // 2]
        reach = abs(values - self._centre).max(axis=0)
        self._unit = np.where(reach > 0, reach, np.where(self._centre != 0, abs(self._centre), 1))

    def trees(self, trees: Sequence[Tree]) -> Iterator[Tree]:
        for tree in trees:
            values = tree.summaries.values.reshape(-1, tree.width)
            steps = (values - self._centre) / self._unit
            squares = steps * steps
            # Several outputs share one impurity, which says nothing about each.
            if tree.width == 1:
                squares += self._variance_within(tree, values)
            summaries = tree.summaries._replace(values=np.concatenate([steps, squares], axis=1).ravel())
            yield tree._replace(summaries=summaries, width=2 * tree.width)

    def _variance_within(self, tree: Tree, means: Floats) -> Floats:
        impurity = tree.summaries.impurity[:, np.newaxis] / self._unit
        if tree.family == Impurity.ABSOLUTE:
            return impurity**2
        variance = (
            impurity * (2 * means / self._unit) if tree.family == Impurity.LOG else impurity / self._unit
        )
        # Squared errors of the very largest numbers are stored as infinity.
        return np.where(variance < np.inf, variance, 0)

    def mean_and_spread(self, averages: Floats) -> tuple[Floats, Floats]:
        steps, squares = np.split(averages, 2, axis=1)
        return self._centre + self._unit * steps, self._unit * np.sqrt(np.maximum(squares - steps**2, 0))


class Intervals:
    """A forest's trees and calibration, laid out for prediction."""

    def __init__(self, trees: Sequence[Tree], calibration: Calibration, schema: Schema) -> None:
        calibration.check(schema, trees[0].width)
        self._moments, self._calibration = Moments(trees[0]), calibration
        self._averages = Predictor(list(self._moments.trees(trees)), schema.n_all_columns)
        self._factors = Predictor([calibration.factors], schema.n_all_columns)

    def margins(self, table: Table, coverage: float, n_jobs: int | None) -> Floats:
        """Rows by outputs: half the width of each interval."""
        multiple = self._calibration.multiple(coverage)
        _, spread = self._moments.mean_and_spread(self._averages.mean(table, n_jobs))
        return (spread + self._calibration.floor) * (self._factors.mean(table, n_jobs) * multiple)
