"""Sums of the trees' predictions with one column shuffled, for many columns, in bounded memory."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dtree.engine.resume import MOST_SWAPS, Resumer, renumbering
from dtree.engine.resume_copies import Copies
from dtree.engine.threads import map_in_threads
from dtree.engine.tree import LEAF, Tree
from dtree.engine.walk import Layout
from dtree.engine.walk_packed import PackedLayout
from dtree.engine.walk_plain import PlainLayout
from dtree.engine.walk_slots import Slots
from dtree.table import Table

# One pass over the rows keeps this many totals (128 MB), or those of one shuffle if they are more.
_TOTALS_PER_PASS = 1 << 24
# A block's values and totals should stay in the cache, but it needs rows enough to be worth fetching a tree.
_NUMBERS_PER_BLOCK = 1 << 17
_BLOCK_ROWS = 128, 2048
# Ctrl-C is noticed between blocks, so even the deepest trees get no more steps than this in one.
_STEPS_PER_BLOCK = 1 << 30
# Packing a node costs about what it saves on the forks of this many walks.
_WALKS_TO_PACK_A_NODE = 0.07

Totals = NDArray[np.float64]


class Shuffler:
    """Takes trees that have passed `check_tree`. If they are narrower than `n_scores`, they take turns.

    `held_out` has a row of little-endian bits per tree, set for the rows where it counts; None is everywhere.
    """

    def __init__(
        self,
        trees: Sequence[Tree],
        n_scores: int,
        table: Table,
        held_out: NDArray[np.uint8] | None,
        n_threads: int,
    ) -> None:
        self._plain = PlainLayout(_exactly_summable(trees), table.n_columns)
        self._layout: Layout = self._plain
        self._slots: Slots | None = None
        is_worth_packing = table.n_rows * len(trees) >= _WALKS_TO_PACK_A_NODE * self._plain.n_nodes
        if is_worth_packing and (slots := Slots(self._plain)).are_enough:
            self._layout, self._slots = PackedLayout(self._plain, slots, trees), slots
        self._own: Totals | None = None
        self._number_of = renumbering(self._layout)
        self._table, self._held_out, self._n_threads, self._n_scores = table, held_out, n_threads, n_scores
        uses = sum(np.bincount(tree.splits.column - LEAF, minlength=table.n_columns + 1) for tree in trees)
        self._used_columns = np.flatnonzero(np.asarray(uses)[1:])

    def unshuffled(self) -> Totals:
        """Rows by scores. After `shuffled` it costs nothing."""
        if self._own is None:
            self._own, _ = self._add_up(np.empty(0, np.intp), np.empty((self._table.n_rows, 0), np.intp))
        return self._own

    def shuffled(self, orders: Iterator[NDArray[np.intp]]) -> Iterator[tuple[int, int, Totals]]:
        """Yields a column, the number of an order, and the totals with that column's values in that order.

        Columns that no tree asks about are skipped.
        """
        room = max(_TOTALS_PER_PASS // (self._table.n_rows * self._n_scores), 1)
        first_order = 0
        while batch := list(islice(orders, min(room, MOST_SWAPS))):
            donors, n_columns = np.column_stack(batch), room // len(batch)
            for first in range(0, len(self._used_columns), n_columns):
                columns = self._used_columns[first : first + n_columns]
                self._own, changes = self._add_up(columns, donors)
                for place, index in np.ndindex(len(columns), len(batch)):
                    yield int(columns[place]), first_order + index, self._own + changes[place, index]
                del changes  # before the next pass makes its own
            first_order += len(batch)

    def _add_up(self, columns: NDArray[np.intp], donors: NDArray[np.intp]) -> tuple[Totals, Totals]:
        """`donors` is rows by orders. Returns the totals, and by column and order how they change."""
        table, (n_rows, n_orders) = self._table, donors.shape
        own, changes = (
            np.zeros((n_rows, self._n_scores)),
            np.zeros((len(columns), n_orders, n_rows, self._n_scores)),
        )
        given = table.select(columns).dense()
        block_rows = self._block_rows(len(columns) * n_orders)

        def serve(start: int) -> None:
            rows = slice(start, start + block_rows)
            swapped = np.empty((len(donors[rows]), len(columns), n_orders))
            for place in range(len(columns)):
                swapped[:, place] = given.column(place)[donors[rows]]
            values = table.take(rows).dense().columns
            matrix = np.column_stack(values) if isinstance(values, list) else values
            copies = Copies(self._layout, self._slots, matrix, columns, swapped)
            bits = None if self._held_out is None else self._held_out[:, start // 8 :]
            Resumer(self._plain, self._number_of, copies).add_up(own[rows], changes[:, :, rows], bits)

        map_in_threads(lambda cancelled: serve, range(0, n_rows, block_rows), self._n_threads)
        return own, changes

    def _block_rows(self, n_cells: int) -> int:
        """A multiple of eight, so that a block starts on a byte of `held_out`."""
        fewest, most = _BLOCK_ROWS
        cached = _NUMBERS_PER_BLOCK // (self._table.n_columns + n_cells * (1 + self._n_scores))
        brief = _STEPS_PER_BLOCK // (self._plain.most_steps * (1 + min(n_cells, 64)))
        return max(min(max(cached, fewest), most, brief) // 8, 1) * 8


def _exactly_summable(trees: Sequence[Tree]) -> list[Tree]:
    """Rounds the predictions, by about what adding them up would, to a grid on which no sum rounds at all.

    Taking one leaf's prediction out of a total and putting another in then leaves no trace of the first:
    ties stay ties, and a share of zero does not turn negative.
    """
    reach = np.zeros(1 if trees[0].summaries.classes is not None else trees[0].width)
    for tree in trees:
        reach += abs(tree.summaries.values.reshape(-1, len(reach))).max(axis=0)
    grid = np.spacing(2 * reach)  # a change spans up to twice the reach
    rounded = []
    for tree in trees:
        values = np.rint(tree.summaries.values.reshape(-1, len(grid)) / grid) * grid
        rounded.append(tree._replace(summaries=tree.summaries._replace(values=values.ravel())))
    return rounded
