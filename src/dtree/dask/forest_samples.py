"""Grows a forest on samples of a table that is larger than a worker."""

import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dtree.dask.cluster import Worker
from dtree.dask.forest_jobs import Job, grow_in_waves, jobs_for, stack
from dtree.dask.partitions import Partitions
from dtree.dask.survey import Survey, apportion, read_partition
from dtree.engine.tree import Tree
from dtree.learn.bags import Bags, InBag
from dtree.learn.calibration import calibrator_of
from dtree.learn.ensemble import BaseForest, Nursery
from dtree.model import Model
from dtree.model.intervals import Calibrator
from dtree.parameters import is_integer
from dtree.table import TrainingData

# Rows that no tree grows on, so that they can calibrate intervals: at most this many, and this share.
_RESERVED_ROWS, _RESERVED_SHARE = 4000, 0.01


class _SampledBags(Bags):
    """Those of trees that grew on samples. They only tell one table from another."""

    def sampler(self) -> NoReturn:
        raise AttributeError(
            "This forest grew on samples of a table larger than a worker, so it does not know each "
            "tree's rows."
        )


class Samples(Nursery):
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
        return grow_in_waves(self._cluster, self.forest, self._n_draws, self._waves(seeds), len(seeds))

    def calibrator(self, model: Model, new_in_bag: Callable[[], InBag]) -> Calibrator:
        pieces = [
            self._partitions.apply(_reserved_rows, facts.place, self._outline, facts.place, n_reserved)
            for facts, n_reserved in zip(self._facts, self._reserved.tolist(), strict=True)
            if n_reserved
        ]
        if not pieces:
            return Calibrator(None)
        data = stack(self._partitions.gather(pieces))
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
            sample = self._cluster.run_on(workers[place], stack, pieces[place :: len(groups)])
            jobs += jobs_for(workers[place :: len(groups)], group, sample, [])
        return jobs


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
