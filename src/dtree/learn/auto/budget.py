"""What one fit may spend: rounds, seconds and threads."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from dtree.engine.threads import map_in_threads
from dtree.learn.auto.task import Task

Item = TypeVar("Item")
Result = TypeVar("Result")

# The rounds fall with the fourth root of what one costs: rows times columns times scores.
_USUAL_COST = 250_000
_USUAL_ROUNDS = 2400
_ROUND_LIMITS = (300, 4000)
# Scanning a tree's histograms costs as much as counting this many rows.
_ROWS_OF_BINS = 1000
# On smaller tables, threads would mostly wait for the interpreter.
_THREADED_VALUES = 100_000


class Budget:
    """Times are on the clock of `time.monotonic`. If the deadline is infinite, no result depends on them."""

    def __init__(self, task: Task, deadline: float, n_threads: int, on_round: Callable[[], object]) -> None:
        n_columns = task.table.n_columns
        cost = (task.n_rows + _ROWS_OF_BINS) * n_columns * task.loss.n_scores
        # Unlike other powers, square roots have the same bits on every CPU.
        n_rounds = int(_USUAL_ROUNDS * math.sqrt(math.sqrt(_USUAL_COST / cost)))
        n_rounds = min(max(n_rounds, _ROUND_LIMITS[0]), _ROUND_LIMITS[1])
        self.trial_rounds, self.refit_rounds = n_rounds // 8, n_rounds // 2
        self.deadline, self.halftime = deadline, (time.monotonic() + deadline) / 2
        self.n_threads = n_threads if task.n_rows * n_columns >= _THREADED_VALUES else 1
        self.on_round = on_round

    def side_by_side(
        self, work: Callable[[Item, int, threading.Event], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Maps `work(item, n_threads, cancelled)`. Threads take whole items first, which needs no waiting."""
        n_each = max(self.n_threads // len(items), 1)
        return map_in_threads(
            lambda cancelled: lambda item: work(item, n_each, cancelled), items, self.n_threads
        )
