"""Shapley values of a sum of trees: cuts the rows into blocks, and gives those to threads."""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.shapley_tree import PADDING, TILE_ROWS, TreeGames, keep_asked_columns
from dtree.engine.threads import map_in_threads, thread_count
from dtree.engine.tree import Tree
from dtree.engine.walk_plain import PlainLayout
from dtree.table import Table

Floats = NDArray[np.float64]

# Each block prepares every tree anew, which costs as much as a few rows do.
_BLOCK_ROWS = 512
# Starting a thread takes about as long as this many rows times nodes.
_STEPS_PER_THREAD = 200_000
# Ctrl-C is noticed between runs of trees, of about this many nodes.
_NODES_PER_RUN = 5_000


class ShapleySum:
    """Takes trees that have passed `check_tree`. Any thread count and instruction set gives the same bits."""

    def __init__(self, trees: Sequence[Tree], n_columns: int) -> None:
        self._trees, self.width = trees, trees[0].width
        self._layout = PlainLayout(trees, n_columns)
        asked = keep_asked_columns(self._layout)
        self._asked = slice(None) if len(asked) == n_columns else asked

    def values(
        self, table: Table, outputs: Sequence[int], n_jobs: int | None, turns: int = 1
    ) -> tuple[Floats, Floats]:
        """For some outputs: the mean, and rows by columns by outputs.

        With `turns`, the trees feed that many sets of outputs in rotation, as a booster's do its classes.
        """
        layout, n_rows = self._layout, table.n_rows
        useful_threads = min(n_rows // PADDING, n_rows * layout.n_nodes // _STEPS_PER_THREAD)
        n_threads = min(useful_threads, thread_count(n_jobs)) if useful_threads > 1 else 1
        n_blocks = _steps(n_rows, _BLOCK_ROWS * n_threads) * n_threads  # as many for each thread
        block_rows = _steps(n_rows, n_blocks * PADDING) * PADDING
        run = _steps(_NODES_PER_RUN * layout.n_trees, layout.n_nodes)
        # Stored output by output, because interleaving them takes longer than explaining small trees.
        values = np.zeros((turns, len(outputs), n_rows, table.n_columns))

        def serve(games: TreeGames, is_cancelled: Callable[[], bool], start: int) -> Floats:
            stop = min(start + block_rows, n_rows)
            tiles = self._as_tiles(table, start, stop)
            base, credit = np.zeros((turns, len(outputs))), _aligned_zeros((len(outputs), *tiles.shape))
            for turn in range(turns):
                indices = range(turn, layout.n_trees, turns)
                for first in range(0, len(indices), run):
                    if not is_cancelled():
                        games.add(indices[first : first + run], tiles, stop - start, base[turn], credit)
                for tile, first in enumerate(range(start, stop, tiles.shape[2])):
                    rows = values[turn, :, first : min(first + tiles.shape[2], stop)]
                    rows[:, :, self._asked] = credit[:, tile, :, : rows.shape[1]].transpose(0, 2, 1)
                credit.fill(0)
            return base

        def new_worker(cancelled: threading.Event) -> Callable[[int], Floats]:
            games = TreeGames(layout, self._trees, outputs)
            return lambda start: serve(games, cancelled.is_set, start)

        base = map_in_threads(new_worker, range(0, n_rows, block_rows), n_threads)[0]
        return base.ravel(), values.reshape(-1, n_rows, table.n_columns).transpose(1, 2, 0)

    def _as_tiles(self, table: Table, start: int, stop: int) -> Floats:
        """Tiles by asked columns by rows, padded with zeros."""
        n_rows, n_columns = stop - start, self._layout.n_columns
        pitch = min(TILE_ROWS, _steps(n_rows, PADDING) * PADDING)
        padded = np.zeros((n_columns, _steps(n_rows, pitch) * pitch))
        if isinstance(table.columns, list):
            asked = np.arange(table.n_columns)[self._asked].tolist()
            padded[:, :n_rows] = [table.columns[column][start:stop] for column in asked]
        else:
            padded[:, :n_rows] = table.columns[start:stop, self._asked].T
        return np.ascontiguousarray(padded.reshape(n_columns, -1, pitch).transpose(1, 0, 2))


def _steps(length: int, step: int) -> int:
    return -(-length // step)


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Zeros that begin on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)
