"""Runs a table through trees: chooses the layout, cuts the rows into blocks, and gives those to threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.threads import map_in_threads, thread_count
from dtree.engine.tree import Tree
from dtree.engine.walk import Layout
from dtree.engine.walk_packed import PackedLayout
from dtree.engine.walk_plain import PlainLayout
from dtree.engine.walk_shallow import ShallowLayout
from dtree.engine.walk_slots import Slots
from dtree.engine.walk_sparse import SparseLayout
from dtree.engine.walk_tops import ToppedLayout
from dtree.table import Table

# Starting a thread takes about as long as this many walks.
_WALKS_PER_THREAD = 50_000
# Ctrl-C is noticed between blocks, so even the deepest trees get no more steps than this in one.
_STEPS_PER_BLOCK = 200_000_000
# The costs of the packed layout, in steps on which it must make its saving to win them back.
_STEPS_TO_FILL_A_SLOT = 1.6
_STEPS_TO_FILL_A_SLOT_OF_A_LONE_ROW = 5
_STEPS_TO_PACK_A_NODE = 30
_STEPS_TO_PACK_A_COLUMN = 2000
# Fewer rows walk sooner than a whole sheet of the shallow layout is asked.
_MIN_SHALLOW_ROWS = 32
# With its idling and adding, a walk through a tree of the shallow layout's size takes about this long.
_STEPS_PER_SMALL_TREE = 13
# A first call of fewer walks is over before the shallow layout could be derived.
_MIN_FIRST_SHALLOW_WALKS = 20_000
# Asking a split of a whole bitmap costs the same however few of its rows there are, so fewer rows get smaller
# tops, and the fewest none. By the rows that a call needs: the rarity of the splits that its tops stop at.
_TOPS = {256: 128, 24: 16}
_LONE_TREE_ROWS = 2**14
# Scores of consecutive rounds that are worked out together, which shares the fixed costs among them.
_SCORES_PER_RUN = 2**16
# Out of bag, one pass over the rows serves this many trees, at a bit each per row.
_TREES_PER_PASS = 128

_deriving = threading.Lock()


def _renew_lock() -> None:
    """The thread that held the lock at a fork does not exist in the child."""
    global _deriving
    _deriving = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class Predictor:
    """Combines trees that have passed `check_tree`. Every layout and thread count gives the same bits.

    A small first call may well be the only one, so it makes do with the plain layout. Any other call packs
    the trees, if that makes them faster. A lone row pays most for being encoded, and has its own choice.
    """

    def __init__(self, trees: Sequence[Tree], n_columns: int) -> None:
        self._trees = trees
        self._n_columns = n_columns
        self._width = trees[0].width
        self._has_walked = False
        self._plain: PlainLayout | None = None
        self._best: Layout | None = None
        self._best_for_one: Layout | None = None
        self._topped: dict[int, ToppedLayout] = {}
        self._sparse: SparseLayout | None = None
        self._shallow: ShallowLayout | None = None

    def mean(self, table: Table, n_jobs: int | None) -> NDArray[np.float64]:
        """Rows by width: the mean of the trees' predictions, summed in the order of the trees."""
        layout = self._layout_for(table)
        totals = np.empty((table.n_rows, self._width))
        _in_blocks(partial(layout.mean, table.columns, totals), layout, table.n_rows, n_jobs)
        return totals

    def mean_of_row(self, row: NDArray[Any] | list[NDArray[Any]]) -> NDArray[np.float64]:
        """`mean` for one row: its values, or the columns of a table of one row."""
        totals = np.empty(self._width)
        (self._best_for_one or self._derive(1)).mean(row, totals, 0, 1)
        return totals

    def add(self, table: Table, start: NDArray[np.float64], n_jobs: int | None) -> NDArray[np.float64]:
        """Rows by scores: `start`, for every row or for each, plus the trees' predictions in their order.

        Trees that are narrower than the scores take turns at them.
        """
        n_groups = start.shape[-1] // self._width
        totals = np.empty((table.n_rows, start.shape[-1]), order="F" if n_groups > 1 else "C")
        totals[:] = start
        layout = self._shallow_for(table, len(self._trees)) or self._layout_for(table)
        work = partial(layout.add, table.columns, totals.T if n_groups > 1 else totals, n_groups)
        _in_blocks(work, layout, table.n_rows, n_jobs)
        return totals

    def stages(
        self, table: Table, start: NDArray[np.float64], n_jobs: int | None
    ) -> Iterator[NDArray[np.float64]]:
        """What `add` returns after each round, in which every score gets one tree: in runs of rounds."""
        n_rows, n_scores = table.n_rows, start.shape[-1]
        per_round = n_scores // self._width
        per_run = per_round * max(1, _SCORES_PER_RUN // (n_rows * n_scores))
        layout = (
            self._layout_for(table)
            if table.is_sparse
            else self._shallow_for(table, per_run) or self._stepwise
        )
        totals = np.broadcast_to(start, (n_rows, n_scores)).reshape(n_rows, per_round, -1).swapaxes(0, 1)
        for first in range(0, layout.n_trees, per_run):
            trees = range(first, min(first + per_run, layout.n_trees))
            run = np.empty((len(trees) // per_round, *totals.shape))
            run[0], run[1:] = totals, -0.0  # the zero that changes no other
            work = partial(layout.add, table.columns, run, len(trees), trees=trees)
            _in_blocks(work, layout, n_rows, n_jobs, len(trees))
            for earlier, later in pairwise(run):
                later += earlier
            totals = run[-1].copy()
            yield run.swapaxes(1, 2).reshape(len(run), n_rows, n_scores)

    def add_for_row(self, row: NDArray[np.float64], start: NDArray[np.float64]) -> NDArray[np.float64]:
        totals = start.copy()
        (self._best_for_one or self._derive(1)).add(row, totals, len(totals) // self._width, 0, 1)
        return totals

    def leaves(self, table: Table, n_jobs: int | None) -> NDArray[np.intp]:
        """Rows by trees: the preorder number of the leaf reached."""
        layout = self._layout_for(table)
        leaves = np.empty((layout.n_trees, table.n_rows), np.intp)
        _in_blocks(partial(layout.apply, table.columns, leaves), layout, table.n_rows, n_jobs)
        return leaves.T

    def mean_out_of_bag(
        self, table: Table, in_bag: Callable[[int], NDArray[np.int32]], n_jobs: int | None
    ) -> NDArray[np.float64]:
        """Like `mean`, over the trees that did not draw a row. NaN where all did."""
        layout = self._layout_for(table)
        totals, n_votes = np.zeros((table.n_rows, self._width)), np.zeros(table.n_rows, np.int32)
        for first in range(0, layout.n_trees, _TREES_PER_PASS):
            bits = np.empty((min(_TREES_PER_PASS, layout.n_trees - first), (table.n_rows + 7) // 8), np.uint8)
            for index in range(len(bits)):
                is_held_out = in_bag(first + index) == 0
                n_votes += is_held_out
                bits[index] = np.packbits(is_held_out, bitorder="little")
            work = partial(layout.add_held_out, table.columns, totals, first, bits)
            _in_blocks(work, layout, table.n_rows, n_jobs)
        totals /= np.where(n_votes, n_votes, np.nan)[:, np.newaxis]
        return totals

    @cached_property
    def _stepwise(self) -> Layout:
        """For a few trees at a time, which would not win back the encoding of rows."""
        return self._plain_layout()

    def _plain_layout(self) -> PlainLayout:
        """It is kept only until the best layouts are known."""
        plain = self._plain or PlainLayout(self._trees, self._n_columns)
        self._plain = None if self._best else plain
        return plain

    def _layout_for(self, table: Table) -> Layout:
        if table.is_sparse:
            if self._sparse is None:  # threads that race here derive equal layouts
                self._sparse = SparseLayout(self._plain_layout())
            return self._sparse
        layout = (self._best_for_one if table.n_rows == 1 else self._best) or self._derive(table.n_rows)
        for fewest_rows, rarity in _TOPS.items():
            if table.n_rows >= fewest_rows and isinstance(layout, PackedLayout):
                if rarity not in self._topped:
                    self._topped[rarity] = ToppedLayout(layout, rarity)
                return self._topped[rarity]
        return layout

    def _shallow_for(self, table: Table, n_trees: int) -> Layout | None:
        """The shallow layout, if so many trees at a time win back the encoding of rows."""
        if self._width > 1 or table.n_rows < _MIN_SHALLOW_ROWS or table.is_sparse:
            return None
        if self._shallow is None:  # threads that race here derive equal layouts
            if not (self._plain or self._best) and table.n_rows * len(self._trees) < _MIN_FIRST_SHALLOW_WALKS:
                return None
            self._shallow = ShallowLayout(self._plain_layout())
        saving = _STEPS_PER_SMALL_TREE * min(n_trees, len(self._trees))
        is_faster = _STEPS_TO_FILL_A_SLOT * self._shallow.n_slots < saving
        return self._shallow if self._shallow.is_usable and is_faster else None

    def _derive(self, n_rows: int) -> Layout:
        with _deriving:
            if self._best is None or self._best_for_one is None:
                plain, is_first, self._has_walked = self._plain_layout(), not self._has_walked, True
                if is_first and not _packing_pays_at_once(plain, n_rows):
                    return plain
                best = _pack_if_faster(plain, self._trees)
                is_wide = _STEPS_TO_FILL_A_SLOT_OF_A_LONE_ROW * plain.n_columns_asked > plain.mean_steps
                self._best, self._best_for_one, self._plain = best, plain if is_wide else best, None
            return self._best_for_one if n_rows == 1 else self._best


def _packing_pays_at_once(plain: PlainLayout, n_rows: int) -> bool:
    n_columns = plain.n_columns_asked
    saving = n_rows * (plain.mean_steps - _STEPS_TO_FILL_A_SLOT * n_columns)
    return saving > _STEPS_TO_PACK_A_NODE * plain.n_nodes + _STEPS_TO_PACK_A_COLUMN * n_columns


def _pack_if_faster(plain: PlainLayout, trees: Sequence[Tree]) -> Layout:
    most_slots = plain.mean_steps / _STEPS_TO_FILL_A_SLOT
    if plain.n_columns_asked > most_slots:
        return plain
    slots = Slots(plain)
    return PackedLayout(plain, slots, trees) if slots.are_enough and slots.size <= most_slots else plain


def _in_blocks(
    work: Callable[[int, int], None],
    layout: Layout,
    n_rows: int,
    n_jobs: int | None,
    n_trees: int | None = None,
) -> None:
    """Calls `work(start, stop)` for runs of rows that cover them all."""
    n_trees = n_trees or layout.n_trees
    # One tree that reads rows in place shares none with another, and gains nothing from blocks in the cache.
    is_lone = n_trees == 1 and isinstance(layout, PlainLayout)
    cached_rows = max(layout.block_rows, _LONE_TREE_ROWS) if is_lone else layout.block_rows
    block_rows = min(cached_rows, _STEPS_PER_BLOCK // layout.most_steps + 1)
    useful_threads = min(n_rows, n_rows * n_trees // _WALKS_PER_THREAD)
    n_threads = min(useful_threads, thread_count(n_jobs)) if useful_threads > 1 else 1
    if n_threads == 1 and n_rows <= block_rows:
        work(0, n_rows)
        return
    n_blocks = min(n_rows, -(-n_rows // (block_rows * n_threads)) * n_threads)  # as many for each thread

    def serve(block: int) -> None:
        work(n_rows * block // n_blocks, n_rows * (block + 1) // n_blocks)

    map_in_threads(lambda cancelled: serve, range(n_blocks), n_threads)
