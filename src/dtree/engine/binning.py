"""Chooses each column's bins. Bin 0 holds missing values; up to 255 more hold numbers or levels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.bin_search import equal_count_edges
from dtree.engine.threads import map_in_threads
from dtree.table import Table

# Edges from a sample of this size miss their quantiles by a fraction of a bin.
SAMPLE_ROWS = 200_000
_VALUES_PER_THREAD = 1 << 16
# A pooled level with fewer rows says too little about its mean target.
_MIN_POOLED_ROWS = 3
# Pooled levels are told apart only if their means differ this many times more than noise would make them.
_MIN_VARIANCE_RATIO = 3


class ColumnBins(NamedTuple):
    """How one column's values become bins."""

    n_bins: int
    edges: NDArray[np.float64] | None = None
    """For numbers: the highest value of each bin from 1 on. The last is infinity."""
    bin_of_level: NDArray[np.uint8] | None = None


class LevelTotals(NamedTuple):
    """What pooling needs to know of each level. All zeros where there are bins enough."""

    counts: NDArray[np.intp]
    means: NDArray[np.float64]
    squares: NDArray[np.float64]
    """Of the targets' distances from their level's mean."""
    unit: float = 0.0
    """What the targets were divided by: the largest, so that no square overflows."""
    has_missing: bool = False

    def plus(self, other: "LevelTotals") -> "LevelTotals":
        """The totals of both sets of rows."""
        unit, counts = max(self.unit, other.unit), self.counts + other.counts
        own, others = self.unit / (unit or 1), other.unit / (unit or 1)
        gaps, share = other.means * others - self.means * own, other.counts / np.maximum(counts, 1)
        squares = self.squares * own**2 + other.squares * others**2 + gaps**2 * self.counts * share
        means = self.means * own + gaps * share
        return LevelTotals(counts, means, squares, unit, self.has_missing or other.has_missing)


def choose_bins(
    table: Table,
    n_levels: NDArray[np.int32],
    rows: NDArray[np.intp] | None,
    targets: NDArray[np.float64],
    max_bins: int,
    n_threads: int,
) -> list[ColumnBins]:
    """Bins that suit the given rows, or all of them."""
    fitted = slice(table.n_rows) if rows is None else rows
    n_rows = table.n_rows if rows is None else len(rows)
    sampled = fitted
    if n_rows > SAMPLE_ROWS:
        places = sample_places(n_rows)
        sampled = places if rows is None else rows[places]

    def bins_of(index: int) -> ColumnBins:
        values = table.column(index)
        if n_levels[index]:
            totals = level_totals(values[fitted], n_levels[index], targets[fitted], max_bins)
            return level_bins(totals, max_bins)
        return number_bins(values[sampled], None if sampled is fitted else lambda: values[fitted], max_bins)

    n_threads = min(n_threads, 1 + n_rows * table.n_columns // _VALUES_PER_THREAD)
    return map_in_threads(lambda _: bins_of, range(table.n_columns), n_threads)


def sample_places(n_rows: int) -> NDArray[np.intp]:
    """The rows that set the edges: one from each stretch, so that no sorted or periodic data misleads."""
    if n_rows <= SAMPLE_ROWS:
        return np.arange(n_rows)
    offsets = np.random.PCG64(0).random_raw(SAMPLE_ROWS) % (n_rows // SAMPLE_ROWS)
    return np.arange(SAMPLE_ROWS) * n_rows // SAMPLE_ROWS + offsets.astype(np.intp)


def number_bins(
    sample: NDArray[np.floating], more_values: Callable[[], NDArray[np.floating]] | None, max_bins: int
) -> ColumnBins:
    """If the sample leaves bins unused, it may have missed a rare value, and `more_values` decide."""
    edges = equal_count_edges(np.sort(sample), max_bins)
    if len(edges) < max_bins and more_values:
        edges = equal_count_edges(np.sort(more_values()), max_bins)
    return ColumnBins(len(edges) + 1, edges=edges)


def level_totals(
    values: NDArray[np.floating], n_levels: int, targets: NDArray[np.float64], max_bins: int
) -> LevelTotals:
    if n_levels <= max_bins:
        return LevelTotals(np.zeros(n_levels, np.intp), *np.zeros((2, n_levels)))
    is_known = ~np.isnan(values)
    codes, targets = values[is_known].astype(np.intp), targets[is_known]
    unit = float(np.abs(targets).max(initial=0))
    counts, targets = np.bincount(codes, minlength=n_levels), targets / (unit or 1)
    means = np.bincount(codes, targets, n_levels) / np.maximum(counts, 1)
    squares = np.asarray(np.bincount(codes, (targets - means[codes]) ** 2, n_levels), np.float64)
    return LevelTotals(counts, means, squares, unit, not is_known.all())


def level_bins(totals: LevelTotals, max_bins: int) -> ColumnBins:
    """A bin per level. If there are too many, the commonest keep theirs and the others are pooled."""
    counts, n_levels = totals.counts, len(totals.counts)
    if n_levels <= max_bins:
        return ColumnBins(n_levels + 1, bin_of_level=np.arange(1, n_levels + 1).astype(np.uint8))
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    own, pooled = commonest[: max_bins // 2], commonest[max_bins // 2 :]
    pools: Sequence[NDArray[np.intp]] = []
    if len(commonest) <= max_bins:
        own = commonest
    elif (in_order := _by_mean_target(pooled, totals)) is not None:
        pools = np.array_split(in_order, max_bins - len(own))
    elif totals.has_missing:  # otherwise they can share the bin of missing values
        pools = [pooled]

    bin_of_level = np.zeros(n_levels, np.uint8)
    bin_of_level[own] = np.arange(1, len(own) + 1)
    for place, levels in enumerate(pools, len(own) + 1):
        bin_of_level[levels] = place
    return ColumnBins(1 + len(own) + len(pools), bin_of_level=bin_of_level)


def _by_mean_target(levels: NDArray[np.intp], totals: LevelTotals) -> NDArray[np.intp] | None:
    """The levels in the order of their mean targets, or None if that order would mostly be noise."""
    levels = levels[totals.counts[levels] >= _MIN_POOLED_ROWS]
    if len(levels) < 2:
        return None
    sizes, means = totals.counts[levels], totals.means[levels]
    within = totals.squares[levels].sum() / (sizes.sum() - len(levels))
    between = (sizes * (means - np.average(means, weights=sizes)) ** 2).sum() / (len(levels) - 1)
    return levels[np.argsort(means, kind="stable")] if between > _MIN_VARIANCE_RATIO * within else None
