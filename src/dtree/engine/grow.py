"""Grows trees on threads: many trees side by side, or the subtrees of one."""

import queue
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.branch import Branch, Planter
from dtree.engine.grower import Grower
from dtree.engine.job import UNLIMITED, Rules, Sample, Targets
from dtree.engine.ranks import RankTable
from dtree.engine.threads import map_in_threads, run_workers
from dtree.engine.tree import Splits, Summaries, Tree

Arrays = Sequence[NDArray[Any]]
Path = tuple[int, ...]  # the turns from the root to a node, 0 for left; paths sort in preorder

# Below this many rows times columns, a subtree is grown before another thread could take it over.
_VALUES_PER_TASK = 1 << 15
# Enough subtrees that the threads finish at about the same time.
_TASKS_PER_THREAD = 16
# Forking copies the rows, which is wasted on a tree that peels off a few rows at a time.
_MAX_FORK_DEPTH = 24
# Trees with fewer rows times columns spend so much of their time holding the GIL that threads slow them.
_VALUES_PER_THREADED_TREE = 1 << 11
# Where these fields begin among the arrays of a draft.
_SUMMARIES = len(Splits._fields)
_CLASSES = _SUMMARIES + Summaries._fields.index("class_counts")
# On the calling thread, Ctrl-C raises by itself.
_NEVER_CANCELLED = threading.Event()


def grow_tree(
    ranks: RankTable, targets: Targets, rules: Rules, sample: Sample, seed: int, n_threads: int
) -> Tree:
    """Grows one tree. Every node has its own random stream, so threads change nothing."""
    _check(ranks, targets, rules)
    root = Planter(ranks.n_rows, targets).plant(sample, seed)
    task_rows = max(root.n_rows // (_TASKS_PER_THREAD * n_threads), _VALUES_PER_TASK // ranks.n_columns)
    subtrees_are_independent = rules.max_leaves >= UNLIMITED and not rules.in_ensemble
    if n_threads == 1 or root.n_rows <= 2 * task_rows or not subtrees_are_independent:
        return _as_tree(Grower(ranks, targets, rules, _NEVER_CANCELLED).grow(root), targets)
    return _grow_in_threads(partial(Grower, ranks, targets, rules), root, task_rows, n_threads, targets)


def _grow_in_threads(
    new_grower: Callable[[threading.Event], Grower],
    root: Branch,
    task_rows: int,
    n_threads: int,
    targets: Targets,
) -> Tree:
    """Splits the top nodes one by one, and hands out each subtree of up to `task_rows` rows."""
    todo: queue.Queue[tuple[Path, Branch]] = queue.Queue()
    todo.put(((), root))
    parts: dict[Path, Arrays] = {}

    def work(cancelled: threading.Event) -> None:
        grower = new_grower(cancelled)
        while todo.unfinished_tasks and not cancelled.is_set():
            try:
                path, branch = todo.get(timeout=0.001)
            except queue.Empty:
                continue
            if branch.n_rows <= task_rows or len(path) >= _MAX_FORK_DEPTH:
                parts[path] = grower.grow(branch)
            else:
                parts[path], children = grower.fork(branch)
                for turn, child in enumerate(children):
                    todo.put(((*path, turn), child))
            todo.task_done()

    run_workers(work, n_threads)
    in_preorder = [parts[path] for path in sorted(parts)]
    return _as_tree([np.concatenate(pieces) for pieces in zip(*in_preorder, strict=True)], targets)


class Regrower:
    """Grows one tree after another in the same scratch space, as boosting does.

    The values of the targets may be overwritten between trees, within a factor of 2^32 in size.
    """

    def __init__(self, ranks: RankTable, targets: Targets, rules: Rules, n_threads: int) -> None:
        _check(ranks, targets, rules)
        self._job, self._n_threads = (ranks, targets, rules), n_threads
        self._planter = Planter(ranks.n_rows, targets)
        self._grower = Grower(ranks, targets, rules, _NEVER_CANCELLED)

    def grow(self, sample: Sample, seed: int) -> Tree:
        ranks, targets, rules = self._job
        is_large = ranks.n_rows * ranks.n_columns > _TASKS_PER_THREAD * _VALUES_PER_TASK
        if self._n_threads > 1 and rules.max_depth > 1 and is_large:
            return grow_tree(ranks, targets, rules, sample, seed, self._n_threads)
        return _as_tree(self._grower.grow(self._planter.plant(sample, seed)), targets)


def grow_trees(
    ranks: RankTable,
    targets: Targets,
    rules: Rules,
    seeds: Sequence[int],
    sample_of: Callable[[int], Sample],
    n_threads: int,
    finish: Callable[[Tree], Tree] | None = None,
) -> list[Tree]:
    """Grows a tree per seed. `sample_of(seed)` and `finish(tree)` run on the worker threads."""
    _check(ranks, targets, rules)
    planter = Planter(ranks.n_rows, targets)

    def new_worker(cancelled: threading.Event) -> Callable[[int], Tree]:
        grower = Grower(ranks, targets, rules, cancelled)

        def grow(seed: int) -> Tree:
            tree = _as_tree(grower.grow(planter.plant(sample_of(seed), seed)), targets)
            return finish(tree) if finish else tree

        return grow

    is_worth_threads = ranks.n_rows * ranks.n_columns >= _VALUES_PER_THREADED_TREE
    return map_in_threads(new_worker, seeds, n_threads if is_worth_threads else 1)


def _as_tree(arrays: Sequence[Any], targets: Targets) -> Tree:
    classes = (None, None) if targets.labels is None else arrays[_CLASSES:]
    splits, summaries = Splits(*arrays[:_SUMMARIES]), Summaries(*arrays[_SUMMARIES:_CLASSES], *classes)
    return Tree(splits, summaries, targets.width, targets.family, targets.impurity_unit)


def _check(ranks: RankTable, targets: Targets, rules: Rules) -> None:
    """The compiled code trusts these sizes."""
    if targets.n_rows != ranks.n_rows:
        raise ValueError(f"There are {ranks.n_rows} rows but {targets.n_rows} targets.")
    if rules.monotonic is not None and (len(rules.monotonic) != ranks.n_columns or targets.width > 2):
        raise ValueError("Monotonic constraints need one entry per column, and one output or two classes.")
    if rules.columns is not None and not np.isin(rules.columns, np.arange(ranks.n_columns)).all():
        raise ValueError("The rules name a column that the table does not have.")
