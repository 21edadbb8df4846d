"""Lines up X, y and the weights, partition by partition, and runs functions on them."""

import numbers
from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dtree.dask.cluster import Cluster
from dtree.table.sources import open_per_row, open_table

# Local data is cut into partitions of about this many values, whatever the number of workers.
_VALUES_PER_PARTITION = 2**22
_FEWEST_ROWS = 10_000
_MERGED_AT_ONCE = 16


class Misaligned(Exception):
    """The partitions of y or of the weights are not as long as those of X."""


class Partitions:
    """The recipe for each partition's rows. Nothing is kept, so a table may outgrow the cluster's memory."""

    def __init__(self, cluster: Cluster, X: Any, y: Any, sample_weight: Any) -> None:
        self.cluster = cluster
        self._lengths: list[int] | None = None
        if is_lazy(X):
            self._X = _pieces(X, "X")
        else:
            n_rows, n_columns = open_table(X).shape
            step = max(_VALUES_PER_PARTITION // n_columns, _FEWEST_ROWS)
            self._lengths = np.diff([*range(0, n_rows, step), n_rows]).tolist()
            self._X = self._cut_local(X, self._lengths)
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        self._given = {"y": y, "sample_weight": sample_weight}
        self._beside = [self._as_given(name) or self._lined_up(name) for name in self._given]

    def __len__(self) -> int:
        return len(self._X)

    def line_up(self) -> None:
        """Cuts y and the weights where X is cut. That takes a pass to count rows, so it waits for a need."""
        for place, (name, values) in enumerate(self._given.items()):
            if is_lazy(values):
                self._beside[place] = self._lined_up(name)

    def apply(self, function: Callable[..., Any], index: int, *arguments: Any) -> Any:
        """`function(X, y, sample_weight, *arguments)` on one partition, delayed."""
        y, weights = (pieces[index] for pieces in self._beside)
        task = dask.delayed(_apply, name=f"dtree-{function.__name__.strip('_')}")
        return task(function, index, self._X[index], y, weights, *arguments)

    def gather(self, tasks: Iterable[Delayed]) -> list[Any]:
        return self.cluster.client.gather(self.cluster.client.compute(list(tasks)))

    def _as_given(self, name: str) -> list[Any] | None:
        values = self._given[name]
        if values is None or (name == "sample_weight" and isinstance(values, numbers.Real)):
            return [values] * len(self)
        return pieces if is_lazy(values) and len(pieces := _pieces(values, name)) == len(self) else None

    def _lined_up(self, name: str) -> list[Any]:
        if self._lengths is None:
            self._lengths = self.gather(map(dask.delayed(len), self._X))
        values, n_rows = self._given[name], sum(self._lengths)
        if not is_lazy(values):
            open_per_row(values, name, n_rows)
            return self._cut_local(values, self._lengths)
        pieces = _pieces(values, name)
        starts = list(accumulate(self.gather(map(dask.delayed(len), pieces)), initial=0))
        if starts[-1] != n_rows:
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: X has {n_rows:,} rows, "
                f"but {name} has {starts[-1]:,}."
            )
        lined_up = []
        for start, stop in pairwise(accumulate(self._lengths, initial=0)):
            first = min(int(np.searchsorted(starts, start, "right")), len(pieces)) - 1
            covering = range(first, max(int(np.searchsorted(starts, stop)), first + 1))
            cuts = [
                dask.delayed(_rows)(pieces[at], max(start - starts[at], 0), stop - starts[at])
                for at in covering
            ]
            lined_up.append(dask.delayed(_join)(cuts))
        return lined_up

    def _cut_local(self, values: Any, lengths: list[int]) -> list[Any]:
        spans = pairwise(accumulate(lengths, initial=0))
        return [self.cluster.share(_rows(values, start, stop)) for start, stop in spans]


def merged(tasks: list[Delayed], merge: Callable[[list[Any]], Any]) -> Delayed:
    """Merges neighbouring results on the workers, a few at a time and always in the same order."""
    while len(tasks) > 1:
        starts = range(0, len(tasks), _MERGED_AT_ONCE)
        tasks = [dask.delayed(merge)(tasks[start : start + _MERGED_AT_ONCE]) for start in starts]
    return tasks[0]


def is_lazy(values: Any) -> bool:
    return dask.is_dask_collection(values)


def whole_rows(array: da.Array) -> da.Array:
    """The array with all its columns in each chunk."""
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def _pieces(collection: Any, name: str) -> list[Delayed]:
    # Optimised one by one, X and y would each repeat a shuffle that they share, and in different orders.
    if isinstance(collection, dd.DataFrame | dd.Series):
        return collection.to_delayed(optimize_graph=False)
    if isinstance(collection, da.Array):
        return whole_rows(collection).to_delayed(optimize_graph=False).ravel().tolist()
    raise TypeError(f"{name} is a Dask {type(collection).__name__}. Pass a Dask frame or a Dask array.")


def _apply(function: Callable[..., Any], index: int, X: Any, y: Any, weights: Any, *arguments: Any) -> Any:
    if any(len(values) != len(X) for values in (y, weights) if hasattr(values, "__len__")):
        raise Misaligned(f"Partition {index} changed its number of rows. X must be the same at each reading.")
    try:
        return function(X, y, weights, *arguments)
    except (ValueError, TypeError) as error:
        if type(error) not in (ValueError, TypeError):
            raise
        raise type(error)(f"In partition {index}: {error}") from error


def _rows(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _join(pieces: list[Any]) -> Any:
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pd.concat(pieces)
