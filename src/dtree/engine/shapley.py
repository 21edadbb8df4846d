"""Shapley values of a sum of trees: cuts the rows into blocks, and gives those to threads."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.shapley_tree import PADDING, ShapleyTrees, TreeGames
from dtree.engine.threads import map_in_threads, thread_count
from dtree.engine.tree import Tree
from dtree.table import Table

Floats = NDArray[np.float64]

# Each block prepares every tree anew, which costs as much as a few rows do.
_BLOCK_ROWS = 512
# Starting a thread takes about as long as this many rows times nodes.
_STEPS_PER_THREAD = 200_000


class ShapleySum:
    """Takes trees that have passed `check_tree`. Any thread count and instruction set gives the same bits."""

    def __init__(self, trees: Sequence[Tree], n_columns: int) -> None:
        self._trees, self.width = ShapleyTrees(trees, n_columns), trees[0].width

    def values(
        self, table: Table, outputs: range, n_jobs: int | None, turns: int = 1
    ) -> tuple[Floats, Floats]:
        """For some outputs: the mean, and rows by columns by outputs.

        With `turns`, the trees feed that many sets of outputs in rotation, as a booster's do its classes.
        """
        n_rows = table.n_rows
        # Stored output by output, because interleaving them takes longer than explaining small trees.
        values = np.zeros((turns * len(outputs), n_rows, table.n_columns))
        if n_rows <= PADDING:
            base = TreeGames(self._trees, outputs, turns).explain(table, 0, n_rows, values)
            return base, values.transpose(1, 2, 0)

        useful_threads = min(n_rows // PADDING, n_rows * self._trees.layout.n_nodes // _STEPS_PER_THREAD)
        n_threads = min(useful_threads, thread_count(n_jobs)) if useful_threads > 1 else 1
        n_blocks = _steps(n_rows, _BLOCK_ROWS * n_threads) * n_threads  # as many for each thread
        block_rows = _steps(n_rows, n_blocks * PADDING) * PADDING

        def new_worker(cancelled: threading.Event) -> Callable[[int], Floats]:
            explain = TreeGames(self._trees, outputs, turns).explain
            return lambda start: explain(
                table, start, min(start + block_rows, n_rows), values, cancelled.is_set
            )

        base = map_in_threads(new_worker, range(0, n_rows, block_rows), n_threads)[0]
        return base, values.transpose(1, 2, 0)


def _steps(length: int, step: int) -> int:
    return -(-length // step)
