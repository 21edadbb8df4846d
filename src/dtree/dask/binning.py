"""Chooses the bins of a partitioned table, from the same sample of rows as a local fit."""

from functools import reduce
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from dtree.dask.partitions import Partitions, merged
from dtree.dask.shards import Place, Reading
from dtree.engine.binning import ColumnBins, LevelTotals, level_bins, level_totals, number_bins, sample_places
from dtree.engine.losses import Floats, mean
from dtree.learn.weights import are_copies

# The sample is put together this many columns at a time, so that a wide one is never in one place.
_BLOCK_COLUMNS = 16
# Twice the bins: a column with no more distinct values than bins is then known in full.
_MOST_RARE_VALUES = 512


class _Numbers(NamedTuple):
    sampled: NDArray[np.floating]
    rare: NDArray[np.floating]
    """Distinct values, from the partitions whose sample has too few to fill the bins."""

    def plus(self, other: "_Numbers") -> "_Numbers":
        return _Numbers(np.append(self.sampled, other.sampled), _spaced(np.append(self.rare, other.rare)))


class Fitted(NamedTuple):
    """A few targets and their weights, whose mean is that of the fitted rows."""

    targets: Floats
    weights: Floats
    are_copies: bool
    """Whether the rows' own weights are all whole."""


Block = list[_Numbers | LevelTotals]


def choose_bins(
    partitions: Partitions, reading: Reading, places: list[Place], held: list[Any], max_bins: int
) -> tuple[list[ColumnBins], Fitted]:
    """Each column's bins, and what else the same pass finds out about the fitted rows."""
    starts = np.cumsum([0, *(place.n_fitted for place in places)])
    sampled = sample_places(int(starts[-1]))
    by_place = np.split(sampled, np.searchsorted(sampled, starts[1:-1]))
    shared = partitions.cluster.share(reading)
    tasks = [
        partitions.apply(_sample, place.partition, shared, place, held[place.number], rows - start, max_bins)
        for place, rows, start in zip(places, by_place, starts, strict=False)
        if place.n_fitted
    ]
    n_blocks = -(-len(reading.outline.schema.columns) // _BLOCK_COLUMNS)
    blocks = [merged([task[block] for task in tasks], _merge) for block in range(n_blocks)]
    bins = [dask.delayed(_bins)(block, max_bins) for block in blocks]
    *found, fitted = partitions.gather([*bins, dask.delayed(_joined)([task[-1] for task in tasks])])
    return [bins for block in found for bins in block], fitted


def _sample(
    X: Any,
    y: Any,
    weights: Any,
    reading: Reading,
    place: Place,
    held: Any,
    sampled: NDArray[np.intp],
    max_bins: int,
) -> list[Any]:
    """A Block for each few columns, and then a Fitted."""
    table, rows = reading.read(X, y, weights, place, held)
    fitted: Any = slice(None) if rows.weights is None else np.flatnonzero(rows.weights)
    y, weights = rows.y[fitted], None if rows.weights is None else rows.weights[fitted]
    sample = table.take(sampled if rows.weights is None else fitted[sampled])
    columns: Block = []
    for index, n_levels in enumerate(reading.outline.schema.n_levels):
        if n_levels:
            columns.append(level_totals(table.column(index)[fitted], n_levels, y, max_bins))
            continue
        values = sample.column(index).copy()
        may_lack = len(values) < place.n_fitted and len(np.unique(values)) <= max_bins
        columns.append(_Numbers(values, _spaced(table.column(index)[fitted]) if may_lack else values[:0]))
    if reading.outline.classes is None:
        typical = np.clip(mean(y, weights), y.min(), y.max())  # equal targets give that very number
        targets, totals = np.array([typical]), np.array([len(y) if weights is None else weights.cumsum()[-1]])
    else:
        totals = np.bincount(y.astype(np.intp), weights)
        targets = np.arange(len(totals))
    blocks = [columns[start : start + _BLOCK_COLUMNS] for start in range(0, len(columns), _BLOCK_COLUMNS)]
    return [*blocks, Fitted(targets.astype(np.float64), totals.astype(np.float64), are_copies(weights))]


def _spaced(values: NDArray[np.floating]) -> NDArray[np.floating]:
    distinct, most = np.unique(values), _MOST_RARE_VALUES
    return (
        distinct if len(distinct) <= most else distinct[np.arange(most) * (len(distinct) - 1) // (most - 1)]
    )


def _merge(blocks: list[Block]) -> Block:
    return [reduce(lambda so_far, part: so_far.plus(part), parts) for parts in zip(*blocks, strict=True)]


def _joined(parts: list[Fitted]) -> Fitted:
    targets, weights, flags = zip(*parts, strict=True)
    return Fitted(np.concatenate(targets), np.concatenate(weights), all(flags))


def _bins(block: Block, max_bins: int) -> list[ColumnBins]:
    return [
        level_bins(column, max_bins) if isinstance(column, LevelTotals) else _number_bins(column, max_bins)
        for column in block
    ]


def _number_bins(numbers: _Numbers, max_bins: int) -> ColumnBins:
    return number_bins(numbers.sampled, lambda: np.append(numbers.sampled, numbers.rare), max_bins)
