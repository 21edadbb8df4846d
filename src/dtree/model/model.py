"""What every learner leaves behind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine import predict_naive as naive
from dtree.engine.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A Schema, trees, and the way their predictions combine."""

    schema: Any
    trees: Sequence[Tree]
    classes: Sequence[NDArray[Any]] | None
    n_outputs: int
    combine: str = "mean"

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[Any]:
        return self.decide(self._combined(_matrix(self.schema.read(X))))

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Any:
        return self._shares(self._combined(_matrix(self.schema.read(X))))

    def predict_one(self, row: Any) -> Any:
        return self.decide(self._combined(self.schema.read_row(row)[None]))[0]

    def predict_proba_one(self, row: Any) -> Any:
        return self._shares(self._combined(self.schema.read_row(row)[None])[0])

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.intp]:
        matrix = _matrix(self.schema.read(X))
        return np.column_stack([naive.leaves_reached(tree, matrix) for tree in self.trees])

    def decision_path(self, X: Any, n_jobs: int | None = None) -> tuple[Any, NDArray[np.intp]]:
        from scipy.sparse import csr_matrix

        leaves = self.apply(X, n_jobs)
        offsets = np.cumsum([0, *(tree.n_nodes for tree in self.trees)])
        rights = [naive.right_children(tree) for tree in self.trees]
        nodes, ends = [], [0]
        for row in leaves:
            for leaf, right, offset in zip(row, rights, offsets, strict=False):
                node = 0
                nodes.append(offset)
                while node != leaf:
                    node = right[node] if leaf >= right[node] else node + 1
                    nodes.append(offset + node)
            ends.append(len(nodes))
        return csr_matrix((np.ones(len(nodes), np.intp), nodes, ends), (len(leaves), offsets[-1])), offsets

    def out_of_bag(
        self, table: Any, in_bag: Callable[[int], NDArray[np.int32]], n_threads: int
    ) -> NDArray[np.float64]:
        matrix = _matrix(table)
        totals, counts = np.zeros((len(matrix), self.trees[0].width)), np.zeros((len(matrix), 1))
        for index, tree in enumerate(self.trees):
            held_out = in_bag(index) == 0
            totals[held_out] += self._votes(tree, matrix[held_out])
            counts[held_out] += 1
        return totals / np.where(counts, counts, np.nan)

    def decide(self, combined: NDArray[np.float64]) -> NDArray[Any]:
        """Turns rows-by-width combined predictions into what `predict` returns."""
        if self.classes is None:
            return combined[:, 0] if self.n_outputs == 1 else combined
        outputs = zip(self.classes, self._by_output(combined), strict=True)
        labels = [classes[shares.argmax(axis=1)] for classes, shares in outputs]
        return labels[0] if self.n_outputs == 1 else np.column_stack(labels)

    def _shares(self, combined: NDArray[np.float64]) -> Any:
        return combined if self.n_outputs == 1 else self._by_output(combined)

    def _by_output(self, combined: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        assert self.classes is not None
        return np.split(
            combined, np.cumsum([len(classes) for classes in self.classes[:-1]], dtype=int), axis=-1
        )

    def _votes(self, tree: Tree, matrix: NDArray[Any]) -> NDArray[np.float64]:
        values = naive.predictions(tree, matrix)
        if self.combine == "mean":
            return values
        parts = self._by_output(values)
        return np.hstack([np.arange(part.shape[1]) == part.argmax(axis=1)[:, None] for part in parts]) * 1.0

    def _combined(self, matrix: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(sum(self._votes(tree, matrix) for tree in self.trees)) / len(self.trees)


def _matrix(table: Any) -> NDArray[Any]:
    return np.column_stack(table.columns) if isinstance(table.columns, list) else table.columns
