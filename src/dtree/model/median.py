"""The weighted median of the trees' predictions."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import expand
from dtree.engine.predict import Predictor
from dtree.engine.tree import Tree
from dtree.table import Table

Floats = NDArray[np.float64]

# Rows are taken in blocks of about this many predictions.
_BLOCK_VALUES = 1 << 20


class Median:
    """The lowest prediction at or below which half of the trees' weight lies."""

    def __init__(self, trees: Sequence[Tree], weights: Floats, predictor: Predictor) -> None:
        self._predictor = predictor
        values = np.concatenate([expand(tree).value[:, 0] for tree in trees])
        sizes = [tree.n_nodes for tree in trees]
        self._roots = np.cumsum(sizes) - sizes
        # Sorting the places of all nodes is quicker than sorting values and carrying weights along.
        order = np.argsort(values, kind="stable")
        self._place_of_node = np.argsort(order).astype(np.int32)
        self._value_at, self._weight_at = values[order], weights.repeat(sizes)[order]

    def predict(self, table: Table, n_jobs: int | None) -> Floats:
        """Rows by one."""
        step = _BLOCK_VALUES // len(self._roots) + 1
        blocks = (table.take(slice(start, start + step)) for start in range(0, table.n_rows, step))
        return np.concatenate([self._middle(self._places(block, n_jobs)) for block in blocks])

    def stages(self, table: Table, n_jobs: int | None) -> Iterator[Floats]:
        """`predict` with the first tree, the first two, and so on: each as a run of one."""
        places = self._places(table, n_jobs)
        return (self._middle(places[:, :count])[np.newaxis] for count in range(1, places.shape[1] + 1))

    def _places(self, table: Table, n_jobs: int | None) -> NDArray[np.int32]:
        return self._place_of_node[self._predictor.leaves(table, n_jobs) + self._roots]

    def _middle(self, places: NDArray[np.int32]) -> Floats:
        ascending = np.sort(places, axis=1)
        running = self._weight_at[ascending].cumsum(axis=1)
        middle = (running >= running[:, -1:] / 2).argmax(axis=1, keepdims=True)
        return self._value_at[np.take_along_axis(ascending, middle, axis=1)]
