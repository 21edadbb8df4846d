"""Spreads a forest's trees over the workers: on the whole table if it fits one, or else on samples of it."""

import copy
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, cast

import dask
import numpy as np
from distributed import Future, as_completed, get_worker
from numpy.typing import NDArray
from sklearn.base import clone
from tqdm import tqdm

from dtree.dask.cluster import Cluster, Worker
from dtree.dask.partitions import Partitions, is_lazy
from dtree.dask.survey import Survey, apportion, read_partition, take_survey
from dtree.engine.tree import Tree
from dtree.learn.bags import Bags, InBag
from dtree.learn.calibration import calibrator_of
from dtree.learn.ensemble import BaseForest, Nursery
from dtree.model import Model
from dtree.model.intervals import Calibrator
from dtree.parameters import is_integer
from dtree.table import Table, TrainingData
from dtree.table.convert import as_floats
from dtree.table.limits import MAX_ROWS

# A value takes this much both while the table is put together from its partitions, and beside its presort.
_BYTES_PER_VALUE = 24
# Per row: a thread's scratch space, and a tree grown to full depth.
_SCRATCH_BYTES, _TREE_BYTES = 100, 60
# Rows that no tree grows on, so that they can calibrate intervals: at most this many, and this share.
_RESERVED_ROWS, _RESERVED_SHARE = 4000, 0.01

Job = tuple[Worker, Future, list[int]]
"""A worker, the rows that it is to grow trees on, and the trees' seeds."""


def fit_forest(forest: BaseForest, X: Any, y: Any, sample_weight: Any, cluster: Cluster) -> None:
    forest._check_parameters()
    if not any(map(is_lazy, (X, y, sample_weight))):
        data = forest._read(X, y, sample_weight, forest.categorical_features, forest._earlier)
        forest._fit_in(_WholeTable(forest, data, cluster, cluster.share(data)))
        return
    partitions = Partitions(cluster, X, y, sample_weight)
    survey = take_survey(partitions, forest, forest._earlier)
    capacity = min(_rows_that_fit(worker, survey.outline) for worker in cluster.workers())
    if sum(facts.n_rows for facts in survey.facts) > capacity:
        forest._fit_in(_Samples(forest, partitions, survey, capacity))
        return
    outline = cluster.share(survey.outline)
    pieces = [partitions.apply(read_partition, facts.place, outline) for facts in survey.facts]
    rows = cluster.client.compute(dask.delayed(_stack)(pieces))
    y, weights = cluster.client.submit(_targets, rows).result()
    table = cast(Table, _DistantTable(cluster, rows))
    data = survey.outline._replace(table=table, y=y.copy(), weights=copy.copy(weights))
    forest._fit_in(_WholeTable(forest, data, cluster, rows))


class _WholeTable(Nursery):
    """Every worker gets all the rows. A tree depends only on them and on its seed, as in a local fit."""

    def __init__(self, forest: BaseForest, data: TrainingData, cluster: Cluster, rows: Future) -> None:
        super().__init__(forest, data)
        self._cluster, self._rows = cluster, rows

    def grow(self, seeds: list[int]) -> list[Tree]:
        return _grow_in_waves(self._cluster, self.forest, self.forest.max_samples, self._waves(seeds), seeds)

    def out_of_bag(self, model: Model, new_in_bag: Callable[[], InBag]) -> NDArray[np.float64]:
        given = self._cluster.share((_recipe(self.forest, self.forest.max_samples), model, new_in_bag))
        return self._cluster.client.submit(_out_of_bag, given, self._rows).result().copy()

    def _waves(self, seeds: list[int]) -> Iterator[list[Job]]:
        """Each job presorts anew, so it takes as many trees as its worker has room for."""
        n_rows = len(self.data.y)
        while seeds:
            workers = self._cluster.workers()
            spare = min(each.room - n_rows * _row_bytes(each, self.data) for each in workers)
            per_job = workers[0].n_threads + int(np.clip(spare / (n_rows * _TREE_BYTES), 0, len(seeds)))
            size = math.ceil(len(seeds) / math.ceil(len(seeds) / (per_job * len(workers))))
            yield _shared_among(workers, self._rows, seeds[:size])
            seeds = seeds[size:]


class _DistantTable:
    """Stands for a table that is on the cluster, where a fit needs only a few of its rows."""

    def __init__(self, cluster: Cluster, rows: Future) -> None:
        self._client, self._rows = cluster.client, rows

    def take(self, rows: NDArray[np.intp]) -> Table:
        return _aligned(self._client.submit(_take, self._rows, rows).result())


class _SampledBags(Bags):
    """Those of trees that grew on samples. They only tell one table from another."""

    def sampler(self) -> NoReturn:
        raise AttributeError(
            "This forest grew on samples of a table larger than a worker, so it does not know each "
            "tree's rows."
        )


class _Samples(Nursery):
    """Each group of trees gets a sample of its own, to which every partition gives its share."""

    def __init__(self, forest: BaseForest, partitions: Partitions, survey: Survey, capacity: int) -> None:
        self._partitions, self._cluster = partitions, partitions.cluster
        self._facts = [facts for facts in survey.facts if facts.counts.any()]
        self._outline = self._cluster.share(survey.outline)
        counts = np.array([facts.counts.sum() for facts in self._facts])
        self._n_rows = int(counts.sum())
        is_calibrated = survey.outline.classes is None and forest.bootstrap
        n_reserved = min(_RESERVED_ROWS, int(_RESERVED_SHARE * self._n_rows)) if is_calibrated else 0
        self._reserved = apportion(n_reserved, counts)
        self._counts = counts - self._reserved
        super().__init__(forest, survey.outline)

        if forest.oob_score:
            raise ValueError(
                f"oob_score needs the whole table on one worker, which has room for {capacity:,} of its "
                f"{self._n_rows:,} rows. Set oob_score=False, and score the forest on held-out rows."
            )
        self._group_size = math.ceil(math.sqrt(forest.n_estimators))
        self._n_sampled, self._n_draws = min(capacity, self._n_rows - n_reserved), None
        if (wanted := forest.max_samples) is not None:
            self._n_draws = int(wanted) if is_integer(wanted) else max(1, int(wanted * self._n_rows))
            if self._n_draws > capacity:
                raise ValueError(
                    f"max_samples={wanted} asks for {self._n_draws:,} rows per tree, but a worker has room "
                    f"for {capacity:,}. Lower it, set it to None, or give the workers more memory."
                )
            # The trees of a group differ most if each can draw rows of its own.
            self._n_sampled = min(self._n_sampled, self._n_draws * self._group_size)

    def grow(self, seeds: list[int]) -> list[Tree]:
        return _grow_in_waves(self._cluster, self.forest, self._n_draws, self._waves(seeds), seeds)

    def calibrator(self, model: Model, new_in_bag: Callable[[], InBag]) -> Calibrator:
        pieces = [
            self._partitions.apply(_reserved_rows, facts.place, self._outline, facts.place, n_reserved)
            for facts, n_reserved in zip(self._facts, self._reserved.tolist(), strict=True)
            if n_reserved
        ]
        if not pieces:
            return Calibrator(None)
        data = _stack(self._partitions.gather(pieces))
        return calibrator_of(model.trees, data, lambda: lambda tree: np.zeros(len(data.y), np.int32))

    def _new_bags(self) -> Bags:
        summary = np.array([[*facts.weights, *facts.targets] for facts in self._facts])
        return _SampledBags(self._n_rows, None, None, zlib.crc32(summary.tobytes()))

    def _waves(self, seeds: list[int]) -> Iterator[list[Job]]:
        """One pass over the table draws a sample for each worker."""
        groups = [seeds[start : start + self._group_size] for start in range(0, len(seeds), self._group_size)]
        while groups:
            workers = self._cluster.workers()
            wave, groups = groups[: len(workers)], groups[len(workers) :]
            yield self._jobs(wave, workers)

    def _jobs(self, groups: list[list[int]], workers: list[Worker]) -> list[Job]:
        seeds = [group[0] for group in groups]
        sizes = np.array([apportion(self._n_sampled, self._counts, seed / 2**32) for seed in seeds]).T
        drawn = [
            self._partitions.apply(_draw, facts.place, self._outline, facts.place, n_reserved, seeds, wanted)
            for facts, n_reserved, wanted in zip(
                self._facts, self._reserved.tolist(), sizes.tolist(), strict=True
            )
        ]
        pieces = self._cluster.client.compute([each[group] for each in drawn for group in range(len(groups))])
        jobs = []
        for place, group in enumerate(groups):
            sample = self._cluster.run_on(workers[place], _stack, pieces[place :: len(groups)])
            jobs += _shared_among(workers[place :: len(groups)], sample, group)
        return jobs


def _row_bytes(worker: Worker, data: TrainingData) -> int:
    n_values = len(data.schema.columns) + data.y.shape[1] + 1
    return _BYTES_PER_VALUE * n_values + worker.n_threads * (_SCRATCH_BYTES + _TREE_BYTES)


def _rows_that_fit(worker: Worker, data: TrainingData) -> int:
    return max(1, int(min(worker.room / _row_bytes(worker, data), MAX_ROWS)))


def _shared_among(workers: list[Worker], rows: Future, seeds: list[int]) -> list[Job]:
    stops = apportion(len(seeds), np.array([worker.n_threads for worker in workers])).cumsum().tolist()
    spans = zip(workers, [0, *stops], stops, strict=False)
    return [(worker, rows, seeds[start:stop]) for worker, start, stop in spans if start < stop]


def _grow_in_waves(
    cluster: Cluster, forest: BaseForest, max_samples: Any, waves: Iterable[list[Job]], seeds: list[int]
) -> list[Tree]:
    """A worker has one job at a time, which bounds its memory. The jobs come in the order of the seeds."""
    recipe = cluster.share(_recipe(forest, max_samples))
    trees: list[Tree] = []
    with tqdm(desc=type(forest).__name__, total=len(seeds), unit="tree", disable=not forest.verbose) as bar:
        for jobs in waves:
            grown: dict[Future, list[Tree]] = {
                cluster.run_on(worker, _grow, recipe, rows, own): [] for worker, rows, own in jobs
            }
            jobs.clear()  # or the samples would outlive their trees
            for job in as_completed(list(grown), loop=cluster.client.loop):
                grown[job] = copy.deepcopy(job.result())  # arrays arrive unaligned
                bar.update(len(grown[job]))
                job.release()
            trees += [tree for of_job in grown.values() for tree in of_job]
    return trees


def _recipe(forest: BaseForest, max_samples: Any) -> BaseForest:
    return clone(forest).set_params(verbose=0, max_samples=max_samples)


def _nursery(recipe: BaseForest, data: TrainingData) -> Nursery:
    """On a worker, `n_jobs=None` means its own threads and not all of its machine's."""
    forest = copy.copy(recipe).set_params(n_jobs=recipe.n_jobs or get_worker().state.nthreads)
    aligned = data._replace(table=_aligned(data.table), y=data.y.copy(), weights=copy.copy(data.weights))
    return Nursery(forest, aligned)


def _grow(recipe: BaseForest, data: TrainingData, seeds: list[int]) -> list[Tree]:
    return _nursery(recipe, data).grow(seeds)


def _out_of_bag(given: tuple[Any, Any, Any], data: TrainingData) -> NDArray[np.float64]:
    recipe, model, new_in_bag = given
    return _nursery(recipe, data).out_of_bag(model, new_in_bag)


def _targets(data: TrainingData) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
    return data.y, data.weights


def _take(data: TrainingData, rows: NDArray[np.intp]) -> Table:
    return data.table.take(rows)


def _aligned(table: Table) -> Table:
    if table.is_sparse:
        return table
    return Table(table.n_rows, [as_floats(table.column(index)) for index in range(table.n_columns)])


def _stack(pieces: Sequence[TrainingData]) -> TrainingData:
    """The rows of all pieces, one after another."""
    y, weights = np.concatenate([piece.y for piece in pieces]), None
    if any(piece.weights is not None for piece in pieces):
        weights = np.concatenate([np.ones(len(p.y)) if p.weights is None else p.weights for p in pieces])
    columns = [
        np.concatenate([piece.table.column(index) for piece in pieces])
        for index in range(pieces[0].table.n_columns)
    ]
    return pieces[0]._replace(table=Table(len(y), columns), y=y, weights=weights)


def _divide(data: TrainingData, index: int, n_reserved: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A partition's rows with weight: those reserved, and the others."""
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    reserved = np.random.default_rng(index).choice(len(rows), n_reserved, replace=False)
    return rows[reserved], np.delete(rows, reserved)


def _only(data: TrainingData, rows: NDArray[np.intp]) -> TrainingData:
    weights = None if data.weights is None else data.weights[rows]
    return data._replace(table=data.table.take(rows), y=data.y[rows], weights=weights)


def _reserved_rows(
    X: Any, y: Any, weights: Any, outline: TrainingData, index: int, n_reserved: int
) -> TrainingData:
    data = read_partition(X, y, weights, outline)
    return _only(data, _divide(data, index, n_reserved)[0])


def _draw(
    X: Any,
    y: Any,
    weights: Any,
    outline: TrainingData,
    index: int,
    n_reserved: int,
    seeds: list[int],
    sizes: list[int],
) -> list[TrainingData]:
    data = read_partition(X, y, weights, outline)
    rows = _divide(data, index, n_reserved)[1]
    return [
        _only(data, np.sort(np.random.default_rng([seed, index]).choice(rows, size, replace=False)))
        for seed, size in zip(seeds, sizes, strict=True)
    ]
