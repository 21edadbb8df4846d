"""Grows batches of a forest's trees on workers, and reckons how many rows a worker has room for."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from distributed import Future, as_completed
from sklearn.base import clone

from dtree.dask.cluster import Cluster, Worker, aligned, aligned_table, worker_threads
from dtree.dask.survey import apportion
from dtree.engine.ranks import table_of_ranked
from dtree.engine.tree import Tree
from dtree.learn.ensemble import BaseForest, Nursery
from dtree.learn.progress import Bar
from dtree.table import Table, TrainingData
from dtree.table.limits import MAX_ROWS

# A value takes this much both while the table is put together from its partitions, and beside its presort.
_BYTES_PER_VALUE = 24
# Per row: a thread's scratch space, and a tree grown to full depth.
_SCRATCH_BYTES, TREE_BYTES = 100, 60


class Job(NamedTuple):
    worker: Worker
    seeds: list[int]
    data: Future
    ranked: list[Future]
    """If the workers have shared the presort: its blocks of columns. Then `data` needs no table."""


def row_bytes(worker: Worker, data: TrainingData) -> int:
    n_values = len(data.schema.columns) + data.y.shape[1] + 1
    return _BYTES_PER_VALUE * n_values + worker.n_threads * (_SCRATCH_BYTES + TREE_BYTES)


def rows_that_fit(worker: Worker, data: TrainingData) -> int:
    return max(1, int(min(worker.room / row_bytes(worker, data), MAX_ROWS)))


def jobs_for(workers: list[Worker], seeds: list[int], data: Future, ranked: list[Future]) -> list[Job]:
    """Shares out the trees in proportion to the workers' threads."""
    stops = apportion(len(seeds), np.array([worker.n_threads for worker in workers])).cumsum().tolist()
    spans = zip(workers, [0, *stops], stops, strict=False)
    return [Job(worker, seeds[start:stop], data, ranked) for worker, start, stop in spans if start < stop]


def grow_in_waves(
    cluster: Cluster, forest: BaseForest, max_samples: Any, waves: Iterable[list[Job]], n_trees: int
) -> list[Tree]:
    """A worker has one job at a time, which bounds its memory. The jobs come in the order of the seeds."""
    recipe = cluster.share(clone(forest).set_params(verbose=0, max_samples=max_samples))
    trees: list[Tree] = []
    with Bar(desc=type(forest).__name__, total=n_trees, unit="tree", disable=not forest.verbose) as bar:
        for jobs in waves:
            grown: dict[Future, list[Tree]] = {
                cluster.run_on(job.worker, _grow, recipe, job.seeds, job.data, job.ranked): [] for job in jobs
            }
            jobs.clear()  # or the samples would outlive their trees
            for done in as_completed(list(grown), loop=cluster.client.loop):
                grown[done] = copy.deepcopy(done.result())  # aligned, and free of the message's buffer
                bar.update(len(grown[done]))
                done.release()
            trees += [tree for of_job in grown.values() for tree in of_job]
    return trees


def stack_tables(tables: Sequence[Table]) -> Table:
    """The rows of all, one after another."""
    columns = [np.concatenate([table.column(at) for table in tables]) for at in range(tables[0].n_columns)]
    return Table(sum(table.n_rows for table in tables), columns)


def stack(pieces: Sequence[TrainingData]) -> TrainingData:
    y, weights = np.concatenate([piece.y for piece in pieces]), None
    if any(piece.weights is not None for piece in pieces):
        weights = np.concatenate([np.ones(len(p.y)) if p.weights is None else p.weights for p in pieces])
    return pieces[0]._replace(table=stack_tables([piece.table for piece in pieces]), y=y, weights=weights)


def _grow(recipe: BaseForest, seeds: list[int], data: TrainingData, ranked: list[Any]) -> list[Tree]:
    forest = copy.copy(recipe).set_params(n_jobs=worker_threads(recipe.n_jobs))
    data = data._replace(table=aligned_table(data.table), y=data.y.copy(), weights=copy.copy(data.weights))
    ranks = None
    if ranked:
        columns = [tuple(map(aligned, column)) for block in ranked for column in block]
        ranks = table_of_ranked(columns, data.schema.n_levels, len(data.y), forest.n_jobs)
    return forest._grow(data, Nursery(forest, data).bags, seeds, ranks)
