"""The two ways to find a boosted tree's splits: on bins, and exactly."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dtree.engine.binning import ColumnBins
from dtree.engine.bins import BinnedTable, encode_tables
from dtree.engine.boosting import Shape, Shaper
from dtree.engine.gradients import Gradients
from dtree.engine.grow import Regrower
from dtree.engine.histogram_grower import HistogramGrower
from dtree.engine.job import UNLIMITED, Rules, Sample, Targets
from dtree.engine.losses import Floats, Leaves
from dtree.engine.nodes import statistics
from dtree.engine.predict import Predictor
from dtree.engine.pruning import prune
from dtree.engine.ranks import RankTable, presort
from dtree.engine.routing import route_rows
from dtree.engine.team import Team
from dtree.engine.tree import Splits, Tree
from dtree.table import Table

# A thread pays for its share of the waiting once the table has this many values for it. A bin, which every
# node scans, counts as several.
_VALUES_PER_THREAD = 100_000
_VALUES_PER_BIN = 30
# Shards of rows pay once each has this many rows per bin, since each needs a histogram of its own.
_SHARD_ROWS_PER_BIN = 4
# Threads inside a tree meet at every split, and seldom wait only if each has this many values per leaf.
_VALUES_PER_THREAD_AND_LEAF = 250_000
# Up to here, asking all rows every question is quicker than walking each.
_MOST_ROUTED_LEAVES = 32
_N_SPLIT_ARRAYS = len(Splits._fields)


@dataclass(frozen=True)
class HistogramRules:
    """When a node of a histogram tree may split, and on what."""

    max_leaves: int = UNLIMITED
    max_depth: int = UNLIMITED
    min_rows_leaf: int = 1
    l2: float = 0.0
    share_tried: float = 1.0
    """Of the columns that a node may use."""
    most_cuts: int = 0
    """How many cuts, placed at random, a column of numbers offers in a node. 0 offers all."""
    monotonic: NDArray[np.int8] | None = None
    groups: NDArray[np.uint8] | None = None
    """Groups by columns. The columns on the way to a leaf must all be in one group."""
    most_interacting: int = UNLIMITED
    """The most distinct columns on the way to a leaf."""
    counts_copies: bool = False
    """Whether all weights are whole, and a row is to stand for that many copies of itself."""
    histogram_bytes: int = 2**28
    """Leaves whose histograms would need more than this are counted again when they split."""

    def most_leaves(self, n_rows: int) -> int:
        """That a tree on so many rows can have."""
        return max(min(self.max_leaves, 2 ** min(self.max_depth, 31), n_rows // self.min_rows_leaf), 1)


class HistogramShaper(Shaper):
    """Best-first trees on bins. The tables' rows follow one another. Enter `team` to put threads to work."""

    def __init__(
        self,
        tables: Sequence[Table],
        column_bins: list[ColumnBins],
        rules: HistogramRules,
        n_threads: int,
        n_scores: int = 1,
    ) -> None:
        n_rows, n_bins = sum(table.n_rows for table in tables), sum(bins.n_bins for bins in column_bins)
        sizes = n_rows, len(column_bins), n_bins
        n_abreast = trees_abreast(*sizes, rules, n_scores, n_threads)
        size, shards_rows = plan_threads(*sizes, 1 if n_abreast > 1 else n_threads)
        bins = encode_tables(tables, column_bins, n_threads)
        table = BinnedTable(bins, column_bins, 1 if shards_rows else size)
        self.counts_copies = rules.counts_copies
        if n_abreast == 1:
            self._equip(table, rules, size, shards_rows)
            return
        self.twins = [copy.copy(self)._equip(table, rules, 1, False) for _ in range(n_abreast)]
        self.team = Team(n_abreast)
        self.gradients = Gradients(n_rows, self.team)  # for what a round does before its trees

    def _equip(self, table: BinnedTable, rules: HistogramRules, n_threads: int, shards_rows: bool) -> Self:
        self.team = Team(n_threads)
        self.gradients = Gradients(table.n_rows, self.team)
        self._grower = HistogramGrower(table, self.gradients, rules, shards_rows)
        return self

    def heed(self, cancelled: threading.Event) -> None:
        self._grower.cancelled = cancelled

    def shape(self, weights: Floats | None, total_weight: float, min_hessian: float, seed: int) -> Shape:
        self.gradients.weigh(weights, total_weight)
        return shape_of(self._grower.grow(seed, min_hessian), self._grower.leaves)


def shape_of(arrays: Sequence[NDArray[Any]], leaves: Leaves) -> Shape:
    """Takes the draft of a `Planner`."""
    n_rows, _, loss, bounds, _, _ = arrays[_N_SPLIT_ARRAYS:]
    return Shape(Splits(*arrays[:_N_SPLIT_ARRAYS]), n_rows, loss, leaves, bounds if len(bounds) else None)


def trees_abreast(
    n_rows: int, n_columns: int, n_bins: int, rules: HistogramRules, n_scores: int, n_threads: int
) -> int:
    """How many of a round's trees to grow at once, on a thread each. With one, threads work inside it."""
    n_abreast, n_values = min(n_scores, n_threads), n_rows * n_columns + _VALUES_PER_BIN * n_bins
    if n_values < _VALUES_PER_THREAD:
        return 1
    n_busy_inside = n_values // (_VALUES_PER_THREAD_AND_LEAF * rules.most_leaves(n_rows))
    return n_abreast if n_abreast > n_busy_inside else 1


def plan_threads(n_rows: int, n_columns: int, n_bins: int, n_threads: int) -> tuple[int, bool]:
    """How many threads to use inside a tree, and whether they share out the rows or else the columns."""
    size = max(1, min(n_threads, (n_rows * n_columns + _VALUES_PER_BIN * n_bins) // _VALUES_PER_THREAD))
    n_shards = min(size, n_rows // (_SHARD_ROWS_PER_BIN * n_bins))
    return (n_shards, True) if 2 * n_shards > min(size, n_columns) else (min(size, n_columns), False)


class ExactShaper(Shaper):
    """Least-squares trees on the gradients, with exact splits on one presort."""

    def __init__(
        self, table: Table, n_levels: NDArray[np.int32], rules: Rules, ccp_alpha: float, n_threads: int
    ) -> None:
        self._table, self._rules, self._ccp_alpha, self._n_threads = table, rules, ccp_alpha, n_threads
        self._ranks = presort(table.columns, n_levels, n_threads)
        self._grower: Regrower | None = None
        self._pulls, self._size = np.empty((table.n_rows, 1)), 0.0
        self.team = Team(1)
        self.gradients = Gradients(table.n_rows, self.team)

    def shape(self, weights: Floats | None, total_weight: float, min_hessian: float, seed: int) -> Shape:
        self._pulls[:, 0] = self.gradients.pulls
        self.gradients.weigh(weights, total_weight)
        size = max(self._pulls.max(), -self._pulls.min())
        if self._grower is None or not self._size / 2**32 <= size <= self._size * 2**32:
            targets = Targets.of_values(self._pulls, "squared_error")  # a view of them
            self._grower, self._size = Regrower(self._ranks, targets, self._rules, self._n_threads), size
        tree = prune(self._grower.grow(Sample(weights=weights), seed), self._ccp_alpha)
        n_rows, weight, impurity, _ = statistics(tree, with_values=False)
        return Shape(tree.splits, n_rows, impurity * weight, leaves_of(tree, self._table, self._ranks))


def leaves_of(tree: Tree, table: Table, ranks: RankTable) -> Leaves:
    """The node that each row of a table reaches, given also its presort."""
    if tree.n_leaves <= _MOST_ROUTED_LEAVES and not table.is_sparse:  # zeros have no stored rank
        return route_rows(tree.splits, ranks)
    return Predictor([tree], table.n_columns).leaves(table, 1)[:, 0].astype(np.int32)
