"""Shapley values of a sum of trees: cuts the rows into blocks, and gives those to threads."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.shapley_tree import PADDING, TILE_ROWS, TreeGames
from dtree.engine.threads import map_in_threads, thread_count
from dtree.engine.tree import Tree
from dtree.engine.walk_plain import PlainLayout
from dtree.table import Table

# Each block prepares every tree anew, which costs as much as a few rows do. Ctrl-C is noticed between trees.
_BLOCK_ROWS = 512
# Starting a thread takes about as long as this many rows times nodes.
_STEPS_PER_THREAD = 200_000


def shapley_of_sum(
    trees: Sequence[Tree], table: Table, outputs: Sequence[int], n_jobs: int | None, turns: int = 1
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For some outputs of trees that have passed `check_tree`: the mean, and rows by columns by outputs.

    With `turns`, the trees feed that many sets of outputs in rotation, as a booster's do its classes.
    Any thread count and instruction set gives the same bits.
    """
    layout, n_rows = PlainLayout(trees, table.n_columns), table.n_rows
    useful_threads = min(n_rows // PADDING, n_rows * layout.n_nodes // _STEPS_PER_THREAD)
    n_threads = min(useful_threads, thread_count(n_jobs)) if useful_threads > 1 else 1
    n_blocks = _steps(n_rows, _BLOCK_ROWS * n_threads) * n_threads  # as many for each thread
    block_rows = _steps(n_rows, n_blocks * PADDING) * PADDING
    # Stored output by output, because interleaving them takes longer than explaining small trees.
    values = np.empty((turns, len(outputs), n_rows, table.n_columns))

    def new_worker(cancelled: threading.Event) -> Callable[[int], NDArray[np.float64]]:
        games = TreeGames(layout, np.array(outputs, np.intp))

        def serve(start: int) -> NDArray[np.float64]:
            block = table.take(slice(start, start + block_rows))
            tiles = _as_tiles(block)
            base, credit = np.zeros((turns, len(outputs))), _aligned_zeros((len(outputs), *tiles.shape))
            for turn in range(turns):
                for index in range(turn, len(trees), turns):
                    if not cancelled.is_set():
                        games.add(
                            index, trees[index].summaries.weight, tiles, block.n_rows, base[turn], credit
                        )
                for tile, first in enumerate(range(start, start + block.n_rows, tiles.shape[2])):
                    rows = values[turn, :, first : min(first + tiles.shape[2], start + block.n_rows)]
                    rows[...] = credit[:, tile, :, : rows.shape[1]].transpose(0, 2, 1)
                credit.fill(0)
            return base

        return serve

    base = map_in_threads(new_worker, range(0, n_rows, block_rows), n_threads)[0]
    return base.ravel(), values.reshape(-1, n_rows, table.n_columns).transpose(1, 2, 0)


def _steps(length: int, step: int) -> int:
    return -(-length // step)


def _as_tiles(block: Table) -> NDArray[np.float64]:
    """Tiles by columns by rows, padded with zeros."""
    pitch = min(TILE_ROWS, _steps(block.n_rows, PADDING) * PADDING)
    padded = np.zeros((block.n_columns, _steps(block.n_rows, pitch) * pitch))
    padded[:, : block.n_rows] = block.columns if isinstance(block.columns, list) else block.columns.T
    return np.ascontiguousarray(padded.reshape(block.n_columns, -1, pitch).transpose(1, 0, 2))


def _aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Zeros that begin on a cache line."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)
