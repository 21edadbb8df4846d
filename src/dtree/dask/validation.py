"""Chooses the rows that early stopping watches, in stretches of partitions.

Each stretch is treated as a local fit treats its table, so a table of one stretch gets the very same rows.
"""

from itertools import groupby
from typing import Any

import dask
import numpy as np
from distributed import Future
from numpy.typing import NDArray

from dtree.dask.partitions import Partitions
from dtree.dask.shards import Reading
from dtree.dask.survey import apportion
from dtree.learn.boosting import Problem, hold_out
from dtree.parameters import is_integer

# The classes of about this many rows meet on one worker.
_STRETCH_ROWS = 2**20


def hold_out_rows(
    partitions: Partitions, reading: Reading, problem: Problem, sizes: dict[int, int], share_or_count: float
) -> tuple[list[Future], list[int]]:
    """For each partition that `sizes` gives a number of rows with weight: those held out, and how many."""
    counts = np.array(list(sizes.values()))
    n_rows, n_stretches = int(counts.sum()), -(-int(counts.sum()) // _STRETCH_ROWS)
    stretch_of = dict(zip(sizes, (counts.cumsum() - 1) * n_stretches // n_rows, strict=True))
    stretches = [list(members) for _, members in groupby(sizes, stretch_of.get)]
    n_held = share_or_count if is_integer(share_or_count) else np.ceil(share_or_count * n_rows)
    shares = apportion(int(n_held), np.array([sum(map(sizes.__getitem__, each)) for each in stretches]), 0.5)

    shared = partitions.cluster.share(reading)
    blank = partitions.cluster.share(problem._replace(earlier=None))
    tasks = []
    for number, (stretch, share) in enumerate(zip(stretches, shares.tolist(), strict=True)):
        marks = [partitions.apply(_marks, partition, shared) for partition in stretch]
        chosen = dask.delayed(_choose)(marks, blank, number, share, len(stretches) == 1)
        tasks += [chosen[place] for place in range(len(stretch))]
    client = partitions.cluster.client
    held = client.compute(tasks)
    lengths = client.gather(client.map(len, held))
    if not any(lengths):
        raise ValueError(
            f"Early stopping cannot hold out {int(n_held):,} of {n_rows:,} rows. Lower validation_fraction, "
            "or turn early stopping off."
        )
    return held, lengths


def _marks(X: Any, y: Any, sample_weight: Any, reading: Reading) -> NDArray[np.int32]:
    """Each row's class, or zero for values; but -1 if it has no weight."""
    data, weights = reading.weigh(X, y, sample_weight)
    return np.where(weights > 0, data.y[:, 0] if data.classes else 0, -1).astype(np.int32)


def _choose(
    marks: list[NDArray[np.int32]], blank: Problem, number: int, n_held: int, is_whole: bool
) -> list[NDArray[np.intp]]:
    codes = np.concatenate(marks)
    weights, y = (codes >= 0).astype(np.float64), np.maximum(codes, 0)
    problem = blank._replace(
        data=blank.data._replace(y=y[:, np.newaxis]),
        y=y.astype(np.float64),
        weights=weights,
        seed=blank.seed + number,
    )
    n_spare = np.count_nonzero(weights) - np.count_nonzero(np.bincount(y, weights))
    may_hold = is_whole or (n_spare and 0 < n_held < np.count_nonzero(weights))
    held = hold_out(problem, n_held)[1] if may_hold else np.empty(0, np.intp)
    starts = np.cumsum([0, *map(len, marks)])
    pieces = np.split(held, np.searchsorted(held, starts[1:-1]))
    return [rows - start for rows, start in zip(pieces, starts, strict=False)]
