"""Growing a tree and a forest, given a search for splits. Pure Python."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

# Scores this close, relatively, differ only by rounding. The first column and lowest threshold then win.
TIE = 1e-12


class Split(NamedTuple):
    column: int
    threshold: float


class Search(Protocol):
    """A training table. Each search keeps a node's rows in the container that suits it."""

    n_rows: int
    n_columns: int
    classify: bool

    def weigh(self, sample: Sequence[int]) -> Any:
        """Weigh each row by how often `sample` holds it, and return the distinct rows."""

    def mean(self, rows: Any) -> list[float]:
        """The share of each class, or the mean target."""

    def best_split(self, rows: Any, columns: Sequence[int], n_tried: int) -> Split | None:
        """The best cut of the first `n_tried` varying `columns`. None if none varies or `rows` is pure."""

    def partition(self, rows: Any, split: Split) -> tuple[Any, Any]:
        """The rows that go left, and those that go right."""


def midpoint(below: float, above: float) -> float:
    middle = below / 2 + above / 2
    return middle if middle < above else below


@dataclass(slots=True)
class Node:
    split: Split | None = None
    children: tuple["Node", ...] = ()
    prediction: Sequence[float] = ()


@dataclass
class Tree:
    """A CART tree.

    >>> from benchmarks.baselines import PythonSearch
    >>> Tree().fit(PythonSearch([[1.0], [2.0], [4.0]], [0, 0, 1], classify=True)).predict([[2.9], [3.1]])
    [[1.0, 0.0], [0.0, 1.0]]
    """

    max_depth: int | None = None
    max_features: int | None = None
    random_state: int = 0

    def fit(self, search: Search, sample: Sequence[int] | None = None) -> Self:
        generator = random.Random(self.random_state)
        columns = list(range(search.n_columns))
        n_tried = self.max_features or len(columns)
        self.root = Node()
        waiting = [(self.root, search.weigh(range(search.n_rows) if sample is None else sample), 0)]
        while waiting:
            node, rows, depth = waiting.pop()
            if len(rows) > 1 and depth != self.max_depth:
                if self.max_features:  # even all of them, so that the trees of a forest break ties apart
                    generator.shuffle(columns)
                node.split = search.best_split(rows, columns, n_tried)
            if node.split is None:
                node.prediction = search.mean(rows)
                continue
            node.children = Node(), Node()
            for child, child_rows in zip(node.children, search.partition(rows, node.split), strict=True):
                waiting.append((child, child_rows, depth + 1))
        return self

    def predict_row(self, row: Sequence[float]) -> list[float]:
        node = self.root
        while node.split is not None:
            left, right = node.children
            node = left if row[node.split.column] <= node.split.threshold else right
        return list(node.prediction)

    def predict(self, X: Iterable[Sequence[float]]) -> list[list[float]]:
        """Per row: the share of each class, or the one predicted value."""
        return [self.predict_row(row) for row in X]


@dataclass
class Forest:
    """A random forest. By default a node tries the square root of the columns, or all in regression."""

    n_estimators: int = 100
    max_depth: int | None = None
    max_features: int | None = None
    random_state: int = 0

    def fit(self, search: Search, samples: Iterable[Sequence[int]] | None = None) -> Self:
        """`samples` gives each tree's rows, in place of `n_estimators` bootstraps."""
        generator = random.Random(self.random_state)
        if samples is None:
            rows = range(search.n_rows)
            samples = (generator.choices(rows, k=len(rows)) for _ in range(self.n_estimators))
        n_tried = self.max_features or (math.isqrt(search.n_columns) if search.classify else search.n_columns)
        self.trees = [
            Tree(self.max_depth, n_tried, generator.getrandbits(32)).fit(search, sample) for sample in samples
        ]
        return self

    def predict_row(self, row: Sequence[float]) -> list[float]:
        predictions = [tree.predict_row(row) for tree in self.trees]
        return [sum(votes) / len(votes) for votes in zip(*predictions, strict=True)]

    def predict(self, X: Iterable[Sequence[float]]) -> list[list[float]]:
        """Per row: the mean of the trees' predictions."""
        return [self.predict_row(row) for row in X]
