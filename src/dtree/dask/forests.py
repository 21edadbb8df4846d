"""Spreads a forest's trees over the workers. On a table that fits one, that gives the local forest."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from dtree.dask.cluster import Cluster, aligned_table, worker_threads
from dtree.dask.forest_jobs import (
    TREE_BYTES,
    Job,
    grow_in_waves,
    jobs_for,
    row_bytes,
    rows_that_fit,
    stack,
    stack_tables,
)
from dtree.dask.forest_samples import Samples
from dtree.dask.partitions import Partitions, is_lazy
from dtree.dask.survey import Survey, read_partition, take_survey
from dtree.engine.ranks import rank_columns
from dtree.engine.tree import Tree
from dtree.learn.bags import InBag
from dtree.learn.ensemble import BaseForest, Nursery
from dtree.model import Model
from dtree.table import Table, TrainingData

# Rows are turned into columns this many at a time, which stay in the cache meanwhile.
_STRIP_ROWS = 2048


def fit_forest(forest: BaseForest, X: Any, y: Any, sample_weight: Any, cluster: Cluster) -> None:
    forest._check_parameters()
    if not any(map(is_lazy, (X, y, sample_weight))):
        data = forest._read(X, y, sample_weight, forest.categorical_features, forest._earlier)
        forest._fit_in(_of_local_data(forest, data, cluster))
        return
    partitions = Partitions(cluster, X, y, sample_weight)
    survey = take_survey(partitions, forest, forest._earlier)
    capacity = min(rows_that_fit(worker, survey.outline) for worker in cluster.workers())
    if sum(facts.n_rows for facts in survey.facts) > capacity:
        forest._fit_in(Samples(forest, partitions, survey, capacity))
    else:
        forest._fit_in(_of_partitions(forest, partitions, survey))


class _WholeTable(Nursery):
    """Each worker presorts a block of columns, and gets the others' ranks. A tree then needs only a seed."""

    def __init__(
        self, forest: BaseForest, data: TrainingData, cluster: Cluster, rows: Future, blocks: list[Future]
    ) -> None:
        """`rows` is `data` on the cluster. It holds the table only if there are no `blocks`."""
        super().__init__(forest, data)
        self._cluster, self._rows, self._blocks = cluster, rows, blocks

    def grow(self, seeds: list[int]) -> list[Tree]:
        forest = self.forest
        return grow_in_waves(self._cluster, forest, forest.max_samples, self._waves(seeds), len(seeds))

    def out_of_bag(self, model: Model, new_in_bag: Callable[[], InBag]) -> NDArray[np.float64]:
        given = self._cluster.share((model, new_in_bag, self.forest.n_jobs))
        return self._cluster.client.submit(_out_of_bag, given, self._rows, self._blocks).result().copy()

    def _waves(self, seeds: list[int]) -> Iterator[list[Job]]:
        """A job takes as many trees as its worker has room for."""
        n_rows, workers = len(self.data.y), self._cluster.workers()
        ranked = [
            self._cluster.run_on(workers[place % len(workers)], _rank, block, self.forest.n_jobs)
            for place, block in enumerate(self._blocks)
        ]
        while seeds:
            workers = self._cluster.workers()
            spare = min(each.room - n_rows * row_bytes(each, self.data) for each in workers)
            per_job = workers[0].n_threads + int(np.clip(spare / (n_rows * TREE_BYTES), 0, len(seeds)))
            size = math.ceil(len(seeds) / math.ceil(len(seeds) / (per_job * len(workers))))
            yield jobs_for(workers, seeds[:size], self._rows, ranked)
            seeds = seeds[size:]


class _DistantTable:
    """Stands for a table that is on the cluster, where a fit needs only a few of its rows."""

    def __init__(self, cluster: Cluster, blocks: list[Future]) -> None:
        self._client, self._blocks = cluster.client, blocks

    def take(self, rows: NDArray[np.intp]) -> Table:
        taken = [self._client.submit(Table.take, block, rows, pure=False) for block in self._blocks]
        return _side_by_side(self._client.gather(taken))


def _of_local_data(forest: BaseForest, data: TrainingData, cluster: Cluster) -> _WholeTable:
    if data.table.is_sparse:
        return _WholeTable(forest, data, cluster, cluster.share(data), [])
    *blocks, rows = map(cluster.share, _in_blocks(data, len(cluster.workers())))
    return _WholeTable(forest, data, cluster, rows, blocks)


def _of_partitions(forest: BaseForest, partitions: Partitions, survey: Survey) -> _WholeTable:
    cluster = partitions.cluster
    workers, outline = cluster.workers()[: len(survey.outline.schema.columns)], cluster.share(survey.outline)
    read = [partitions.apply(_read_blocks, facts.place, outline, len(workers)) for facts in survey.facts]
    n_parts = len(workers) + 1
    parts = cluster.client.compute([each[part] for each in read for part in range(n_parts)])
    blocks = [cluster.run_on(each, stack_tables, parts[at::n_parts]) for at, each in enumerate(workers)]
    rows = cluster.client.submit(stack, parts[n_parts - 1 :: n_parts], pure=False)
    del parts
    data = copy.deepcopy(rows.result())._replace(
        schema=survey.outline.schema, table=cast(Table, _DistantTable(cluster, blocks))
    )
    return _WholeTable(forest, data, cluster, rows, blocks)


def _read_blocks(X: Any, y: Any, weights: Any, outline: TrainingData, n_blocks: int) -> list[Any]:
    return _in_blocks(read_partition(X, y, weights, outline), n_blocks)


def _in_blocks(data: TrainingData, n_blocks: int) -> list[Any]:
    """Tables of neighbouring columns, and then the data without any."""
    table = data.table
    if isinstance(table.columns, np.ndarray) and not table.columns.flags.f_contiguous:
        by_column = np.empty(table.columns.shape, table.columns.dtype, "F")
        for start in range(0, table.n_rows, _STRIP_ROWS):
            by_column[start : start + _STRIP_ROWS] = table.columns[start : start + _STRIP_ROWS]
        table = Table(table.n_rows, by_column)
    blocks = np.array_split(np.arange(table.n_columns), min(n_blocks, table.n_columns))
    return [*map(table.select, blocks), data._replace(table=Table(table.n_rows, []))]


def _side_by_side(blocks: Sequence[Table]) -> Table:
    return aligned_table(Table(blocks[0].n_rows, [column for block in blocks for column in block.columns]))


def _rank(block: Table, n_jobs: int | None) -> list[Any]:
    return rank_columns(aligned_table(block).columns, worker_threads(n_jobs))


def _out_of_bag(given: tuple[Any, Any, Any], data: TrainingData, blocks: list[Table]) -> NDArray[np.float64]:
    model, new_in_bag, n_jobs = given
    table = _side_by_side(blocks) if blocks else aligned_table(data.table)
    return model.out_of_bag(table, new_in_bag(), worker_threads(n_jobs))
