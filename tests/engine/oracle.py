"""Brute force: works out every impurity from its definition, and tries every cut of every node."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import xlogy

from dtree.engine.grow import grow_tree
from dtree.engine.job import CLASS_CRITERIA, Rules, Sample, Targets
from dtree.engine.nodes import expand
from dtree.engine.ranks import presort

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    y: np.ndarray  # rows by outputs
    criterion: str
    weights: np.ndarray | None = None
    rules: Rules = field(default_factory=Rules)
    categories: tuple[int, ...] = ()

    @property
    def row_weights(self):
        return np.ones(len(self.X)) if self.weights is None else self.weights

    @property
    def n_classes(self):
        return [max(2, int(top) + 1) for top in self.y.max(axis=0)]

    def under(self, **rules):
        return replace(self, rules=replace(self.rules, **rules))

    def grow(self, seed=0, n_threads=1):
        if self.criterion in CLASS_CRITERIA:
            targets = Targets.of_classes(self.y.astype(int), self.n_classes, self.criterion)
        else:
            targets = Targets.of_values(self.y, self.criterion)
        n_levels = np.isin(np.arange(self.X.shape[1]), self.categories).astype(np.int32)
        ranks = presort(self.X, n_levels, n_threads)
        return grow_tree(ranks, targets, self.rules, Sample(None, self.weights), seed, n_threads)

    def predict(self, rows):
        """What a leaf of these rows predicts."""
        y, weights = self.y[rows], self.row_weights[rows]
        if self.criterion in CLASS_CRITERIA:
            totals = [np.bincount(y[:, k].astype(int), weights, n) for k, n in enumerate(self.n_classes)]
            return np.concatenate(totals) / weights.sum()
        if self.criterion == "absolute_error":
            return np.array([weighted_median(output, weights) for output in y.T])
        return y[0] + weights @ (y - y[0]) / weights.sum()

    def loss(self, rows):
        """Impurity times weight."""
        y, weights, predicted = self.y[rows], self.row_weights[rows], self.predict(rows)
        total = {
            "gini": lambda: weights.sum() * (predicted * (1 - predicted)).sum(),
            "entropy": lambda: -weights.sum() * xlogy(predicted, predicted).sum() / np.log(2),
            "squared_error": lambda: (weights @ (y - predicted) ** 2).sum(),
            "poisson": lambda: (
                weights @ (xlogy(y, y / np.maximum(predicted, 1e-300)) - y + predicted)
            ).sum(),
            "absolute_error": lambda: (weights @ abs(y - predicted)).sum(),
        }[self.criterion]()
        return total / y.shape[1]

    def allows(self, left, right):
        least = self.rules.min_weight_fraction_leaf * self.row_weights.sum() * (1 - 1e-12)
        has_positives = self.y[np.concatenate([left, right])].any(axis=0)
        return all(
            len(side) >= self.rules.min_rows_leaf
            and self.row_weights[side].sum() >= least
            and (self.criterion != "poisson" or (self.y[side].any(axis=0) == has_positives).all())
            for side in (left, right)
        )

    def partings(self, rows):
        """Every way in which one column can part the rows, as the mask of those that go left."""
        for column, values in enumerate(self.X[rows].T):
            missing, distinct = np.isnan(values), np.unique(values[~np.isnan(values)])
            if column in self.categories:
                sizes = range(1, len(distinct) + 1)
                sides = [
                    np.isin(values, chosen) for n in sizes for chosen in itertools.combinations(distinct, n)
                ]
            else:
                sides = [values <= value for value in distinct]
            yield from sides
            if missing.any():
                yield from (side | missing for side in sides)

    def least_loss_after_a_split(self, rows):
        children = ((rows[left], rows[~left]) for left in self.partings(rows))
        losses = (self.loss(left) + self.loss(right) for left, right in children if self.allows(left, right))
        return min(losses, default=np.inf)


def weighted_median(values, weights):
    order = np.argsort(values)
    through = np.cumsum(weights[order])
    lower, upper = (np.searchsorted(through, through[-1] / 2, side) for side in ("left", "right"))
    return (values[order[lower]] + values[order[upper]]) / 2


def walk(problem, tree):
    """Yields each node's number, its rows, and for a split the mask of the rows that go left."""
    nodes = expand(tree)
    waiting = [(0, np.flatnonzero(problem.row_weights))]
    while waiting:
        node, rows = waiting.pop()
        if nodes.left[node] < 0:
            yield node, rows, None
            continue
        values, missing_left = problem.X[rows, nodes.column[node]], nodes.missing_left[node]
        if np.isnan(nodes.threshold[node]):
            levels = tree.splits.levels[nodes.level_start[node] : nodes.level_stop[node]]
            goes_left = np.isin(values, levels) != missing_left
        else:
            goes_left = np.where(np.isnan(values), missing_left, values <= nodes.threshold[node])
        yield node, rows, goes_left
        waiting += [(nodes.right[node], rows[~goes_left]), (nodes.left[node], rows[goes_left])]


def assert_summaries_are_right(problem, tree):
    nodes = expand(tree)
    for node, rows, _ in walk(problem, tree):
        weight = problem.row_weights[rows].sum()
        assert nodes.n_rows[node] == len(rows)
        assert_allclose(nodes.weight[node], weight, rtol=1e-12)
        assert_allclose(nodes.impurity[node], problem.loss(rows) / weight, rtol=1e-7, atol=1e-11)
        if problem.criterion != "absolute_error" or (problem.row_weights % 1 == 0).all():
            assert_allclose(nodes.value[node], problem.predict(rows), rtol=1e-10, atol=1e-12)


def assert_every_split_is_optimal(problem, tree):
    """And that every leaf had a reason to stop."""
    depths = expand(tree).depth
    for node, rows, goes_left in walk(problem, tree):
        may_split = depths[node] < problem.rules.max_depth and len(rows) >= problem.rules.min_rows_split
        may_split &= (problem.y[rows] != problem.y[rows[0]]).any()
        if goes_left is None:
            assert not may_split or problem.least_loss_after_a_split(rows) == np.inf
            continue
        left, right = rows[goes_left], rows[~goes_left]
        assert may_split
        assert problem.allows(left, right)
        rounding = 1e-11 * problem.loss(rows) + 1e-14 * problem.row_weights[rows].sum()
        assert problem.loss(left) + problem.loss(right) <= problem.least_loss_after_a_split(rows) + rounding


def shape_of(tree):
    """What must agree, to the bit, between trees that split alike."""
    return [array.tobytes() for array in tree.splits]


def bits_of(tree):
    return shape_of(tree) + [array.tobytes() for array in tree.summaries if array is not None]
