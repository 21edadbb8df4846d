"""The search for a split, on lists.

A cut's score is the sum, over its two sides, of the squared totals divided by the side's weight. The
highest score leaves the least Gini impurity, or the least squared error.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from benchmarks.baselines.cart import TIE, Split, midpoint

Cut = tuple[float, float, float]  # its score, and the values below and above it
NO_CUT = (-1.0, 0.0, 0.0)


class PythonSearch:
    """`X` is a list of rows. `y` holds numbers, or classes numbered from zero."""

    def __init__(self, X: Sequence[Sequence[float]], y: Sequence[Any], classify: bool) -> None:
        self.columns = list(zip(*X, strict=True))
        self.n_rows, self.n_columns = len(X), len(self.columns)
        self.y = y
        self.classify = classify
        self.n_classes = max(y) + 1 if classify else 0

    def weigh(self, sample: Sequence[int]) -> list[int]:
        counts = Counter(sample)
        self.weights = [counts[row] for row in range(self.n_rows)]
        return sorted(counts)

    def totals(self, rows: list[int]) -> list[float]:
        """The weight of each class, or the weighted sum of the target."""
        if not self.classify:
            return [sum(self.weights[row] * self.y[row] for row in rows)]
        totals = [0.0] * self.n_classes
        for row in rows:
            totals[self.y[row]] += self.weights[row]
        return totals

    def mean(self, rows: list[int]) -> list[float]:
        weight = sum(self.weights[row] for row in rows)
        return [total / weight for total in self.totals(rows)]

    def best_split(self, rows: list[int], columns: Sequence[int], n_tried: int) -> Split | None:
        if all(self.y[row] == self.y[rows[0]] for row in rows):
            return None
        scan = self.scan_classes if self.classify else self.scan_values
        totals, weight = self.totals(rows), sum(self.weights[row] for row in rows)
        best_score, best = -1.0, None
        for column in columns:
            values = self.columns[column]
            ordered = sorted(rows, key=values.__getitem__)
            if values[ordered[0]] == values[ordered[-1]]:
                continue
            score, below, above = scan(ordered, values, totals, weight)
            if score > best_score * (1 + TIE):
                best_score, best = score, Split(column, midpoint(below, above))
            n_tried -= 1
            if n_tried == 0:
                break
        return best

    def scan_classes(self, rows: list[int], values: Sequence[float], totals: list[float], weight: int) -> Cut:
        y, weights = self.y, self.weights
        left, left_weight = [0.0] * len(totals), 0
        left_squares, right_squares = 0.0, sum(total * total for total in totals)
        best, to_beat, below = NO_CUT, -1.0, values[rows[0]]
        for row in rows:
            value = values[row]
            if value > below:
                score = left_squares / left_weight + right_squares / (weight - left_weight)
                if score > to_beat:
                    best, to_beat = (score, below, value), score * (1 + TIE)
                below = value
            # Moving a row changes one class, so the cost does not grow with the number of classes.
            label, moved = y[row], weights[row]
            before = left[label]
            left_squares += moved * (2 * before + moved)
            right_squares -= moved * (2 * (totals[label] - before) - moved)
            left[label] = before + moved
            left_weight += moved
        return best

    def scan_values(self, rows: list[int], values: Sequence[float], totals: list[float], weight: int) -> Cut:
        # Around the node's mean, the right total is minus the left one.
        y, weights, mean = self.y, self.weights, totals[0] / weight
        left, left_weight = 0.0, 0
        best, to_beat, below = NO_CUT, -1.0, values[rows[0]]
        for row in rows:
            value = values[row]
            if value > below:
                score = left * left * weight / (left_weight * (weight - left_weight))
                if score > to_beat:
                    best, to_beat = (score, below, value), score * (1 + TIE)
                below = value
            moved = weights[row]
            left += moved * (y[row] - mean)
            left_weight += moved
        return best

    def partition(self, rows: list[int], split: Split) -> tuple[list[int], list[int]]:
        values, threshold = self.columns[split.column], split.threshold
        left = [row for row in rows if values[row] <= threshold]
        right = [row for row in rows if values[row] > threshold]
        return left, right
