"""Target statistics: the typical target of each level, or of each pair of levels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.arithmetic import total
from dtree.engine.losses import Floats, mean
from dtree.learn.auto.task import Task
from dtree.table.derived import Lookup, keys_of

_N_PARTS = 10
# Rarer keys share the default, which bounds the size of a model.
_MOST_KEYS = 100_000
# With more classes, only the commonest get a lookup.
_MOST_LABELS = 3
# A level's mean is shrunk towards the table's as if by this many more rows.
_SMOOTHING_ROWS = (1.0, 100.0)


def lookups(task: Task, sources: tuple[int, ...]) -> Iterator[tuple[Lookup, Floats]]:
    """Each comes with the values to train on, in which no row sees its own target."""
    n_levels = tuple(len(task.schema.columns[source].levels) for source in sources)
    keys, places, counts = np.unique(
        keys_of(task.table, sources, n_levels), return_inverse=True, return_counts=True
    )
    listed = np.sort(np.argsort(-counts, kind="stable")[:_MOST_KEYS])
    is_listed = np.isin(np.arange(len(keys)), listed, kind="table")
    weights = is_listed[places] * (1.0 if task.weights is None else task.weights)
    parts = np.random.RandomState(task.seed % 2**32).randint(_N_PARTS, size=task.n_rows)
    cells = places * _N_PARTS + parts

    sizes, own_sizes = np.bincount(places, weights), np.bincount(cells, weights)[cells]
    for label, targets in _targets(task):
        default = mean(targets, task.weights)
        deviations = targets - default
        weighted = weights * deviations
        sums, own_sums = np.bincount(places, weighted), np.bincount(cells, weighted)[cells]
        smoothing = _smoothing(sizes[listed], sums[listed], total(weighted * deviations))
        entries = default + sums / (sizes + smoothing)
        values = default + (sums[places] - own_sums) / (sizes[places] - own_sizes + smoothing)
        yield Lookup(sources, n_levels, keys[listed], entries[listed], default, label), values


def _targets(task: Task) -> Iterator[tuple[int | None, Floats]]:
    if not task.n_classes:
        yield None, task.y
        return
    commonest: NDArray[np.intp] = np.argsort(-np.bincount(task.y.astype(np.intp)), kind="stable")
    for label in [1] if task.n_classes == 2 else commonest[:_MOST_LABELS].tolist():
        yield label, (task.y == label).astype(np.float64)


def _smoothing(sizes: NDArray[Any], sums: NDArray[Any], squares: float) -> float:
    """The variance within levels over that of their true means, by one-way analysis of variance."""
    least, most = _SMOOTHING_ROWS
    weight, explained = total(sizes), total(sums / sizes * sums)
    within = (squares - explained) / max(weight - len(sizes), 1)
    between = (explained - (len(sizes) - 1) * within) / max(weight - total(sizes * sizes) / weight, 1)
    return min(max(within / between, least), most) if between > 0 else most
