"""Leads one round of boosting. It runs on a worker, so that no histogram has to reach the client."""

from collections.abc import Awaitable, Callable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.dask.shards import Reading, Route, Settled
from dtree.engine.binning import ColumnBins
from dtree.engine.bins import BinnedTable, encode_tables
from dtree.engine.boosting import Pace, least_hessian, stepped_tree, tree_seed
from dtree.engine.losses import Floats, Loss
from dtree.engine.scout import Scout
from dtree.engine.shapers import HistogramRules, shape_of
from dtree.engine.tree import Tree
from dtree.table import Table

# A node is fetched on a guess if it gains this share of the weakest split of the tree before.
_LIKELY_SHARE = 0.7
_N_MEASURES, _N_SUMS = 5, 3

Ask = Callable[..., Awaitable[NDArray[Any]]]
"""One trip: `ask(method, shape, dtype, *arguments)` returns the total of that method over all shards."""


class Plan(NamedTuple):
    """What stays the same throughout a fit."""

    reading: Reading
    column_bins: list[ColumnBins]
    rules: HistogramRules
    pace: Pace
    loss: Loss
    base: Floats
    n_shards: int
    n_rows: int
    n_fitted: int
    total_weight: float
    is_watched: bool
    """Whether early stopping follows the loss."""

    def layout(self) -> BinnedTable:
        """A shard of one row, which tells where each column lies in a histogram."""
        row = Table(1, np.full((1, len(self.column_bins)), np.nan))
        return BinnedTable(encode_tables([row], self.column_bins, 1), self.column_bins, 1, is_shard=True)


class Lessons(NamedTuple):
    """What a round passes on to the next."""

    min_hessian: float
    least_gains: list[float]


class Foreman:
    def __init__(self, plan: Plan, layout: BinnedTable, ask: Ask) -> None:
        self._plan, self._layout, self._ask = plan, layout, ask

    async def mean_losses(self) -> Floats:
        """Of the fitted rows, and of those held out."""
        by_shard = await self._ask("losses", (self._plan.n_shards, 2, 2), np.float64)
        losses, weights = by_shard.cumsum(axis=0)[-1].T
        return losses / np.where(weights > 0, weights, 1)

    async def grow_round(self, seed: int, lessons: Lessons | None) -> tuple[list[Tree], Settled, Lessons]:
        """Grows the trees of all classes side by side, so that they share their trips."""
        plan, n_trees = self._plan, len(self._plan.base)
        shape = n_trees, plan.n_shards, _N_MEASURES + 1
        found = await self._ask("measure", shape, np.float64, seed, lessons is None)
        if lessons is None:
            typical = found[0, :, -1].cumsum()[-1] / plan.total_weight
            least = least_hessian(typical, plan.total_weight, plan.n_fitted, plan.rules.counts_copies)
            lessons = Lessons(least, [0.0] * n_trees)
        scouts = [
            Scout(
                self._layout,
                plan.rules,
                plan.n_rows,
                plan.total_weight,
                found[output, :, :-1].copy(),
                tree_seed(seed, output),
                lessons.min_hessian,
                _LIKELY_SHARE * least_gain,
            )
            for output, least_gain in enumerate(lessons.least_gains)
        ]
        await self._fetch_histograms(scouts)
        trees, settled = await self._take_steps(scouts)
        return trees, settled, lessons._replace(least_gains=[scout.least_gain for scout in scouts])

    async def _fetch_histograms(self, scouts: list[Scout]) -> None:
        size, starts = self._layout.histogram_size, list(range(len(scouts) + 1))
        units = [scout.units for scout in scouts]
        histograms = await self._ask("count_roots", (len(scouts), size), np.int32, units)
        while True:
            orders = [b""] * len(scouts)
            for output, scout in enumerate(scouts):
                if scout.n_awaited:
                    scout.receive(histograms[starts[output] : starts[output + 1]])
                    orders[output] = scout.orders()
            if not any(orders):
                return
            starts = list(accumulate((scout.n_awaited for scout in scouts), initial=0))
            histograms = await self._ask("count", (starts[-1], size), np.int32, orders, starts)

    async def _take_steps(self, scouts: list[Scout]) -> tuple[list[Tree], Settled]:
        """Steps come from sums of the gradients themselves, which are finer than the histograms."""
        plan, finished = self._plan, [scout.finish() for scout in scouts]
        shapes = [shape_of(arrays, np.empty(0, np.int32)) for arrays, _, _ in finished]
        routes = [Route(orders, leaves) for _, orders, leaves in finished]
        size = len(scouts), max(len(shape.n_rows) for shape in shapes), _N_SUMS
        sums = await self._ask("sum_leaves", size, np.int64, routes, [scout.measures for scout in scouts])
        has_weights = plan.reading.is_weighted or plan.pace.subsample < 1
        trees = []
        for scout, shape, own in zip(scouts, shapes, sums, strict=True):
            steps, weights = scout.newton_steps(own[: len(shape.n_rows)])
            trees.append(stepped_tree(shape, steps, weights if has_weights else None, plan.pace))
        return trees, [(route, tree.summaries.values) for route, tree in zip(routes, trees, strict=True)]
