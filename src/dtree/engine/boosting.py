"""The boosting loop, over trees of either kind."""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine import arithmetic
from dtree.engine.draws import draw_weights
from dtree.engine.gradients import Gradients
from dtree.engine.losses import Floats, Leaves, Loss
from dtree.engine.steps import limit_steps, sum_upwards
from dtree.engine.team import Team
from dtree.engine.tree import Impurity, Splits, Summaries, Tree

# A leaf's hessian must reach this share of a typical row's.
_MIN_HESSIAN = 1e-3


class Shape(NamedTuple):
    """A tree that lacks its steps. The arrays have an entry per node, except `leaves`."""

    splits: Splits
    n_rows: NDArray[np.int32]
    loss: Floats
    """Impurity times weight."""
    leaves: Leaves
    """Each row's node, whether the row had weight or not."""
    bounds: Floats | None = None
    """The lowest and the highest step, node after node."""


class Shaper:
    """Finds splits: on bins, or exactly."""

    team: Team
    gradients: Gradients
    twins: Sequence["Shaper"] = ()
    """If there are any, each of the team's threads shapes whole trees with its own."""
    counts_copies: bool = False

    def heed(self, cancelled: threading.Event) -> None:
        """Lets the event cut a tree short, since Ctrl-C reaches only the main thread."""

    def shape(self, weights: Floats | None, total_weight: float, min_hessian: float, seed: int) -> Shape:
        """Fits the gradients, and leaves them weighed."""
        raise NotImplementedError


class Pace(NamedTuple):
    learning_rate: float
    l2: float = 0.0
    subsample: float = 1.0
    longest_step: float = math.inf
    """Before the learning rate."""


class Booster:
    """Adds a round of trees at a time, and keeps every row's `scores`, even where it has no weight."""

    def __init__(
        self, shaper: Shaper, loss: Loss, y: Floats, weights: Floats | None, scores: Floats, pace: Pace
    ) -> None:
        self.shaper, self.loss, self.pace = shaper, loss, pace
        self.y, self.weights, self.scores = y, weights, scores
        self.drawn_weights = weights
        """Those of the latest round: zero for the rows that it left out."""
        self._n_fitted = len(y) if weights is None else int(np.count_nonzero(weights))
        self._total_weight = len(y) if weights is None else arithmetic.total(weights)
        self._min_hessian: float | None = None

    def add_round(self, seed: int) -> list[Tree]:
        """One tree per score, with the learning rate in its values."""
        if self.pace.subsample < 1:
            n_drawn = max(1, int(self.pace.subsample * self._n_fitted))
            self.drawn_weights = draw_weights(self.weights, len(self.y), self._n_fitted, n_drawn, seed)
        self.loss.start_round(self.shaper.gradients, self.y, self.scores, self.drawn_weights)
        if self._min_hessian is None:
            typical = self.loss.typical_hessian(self.y, self.weights)
            self._min_hessian = least_hessian(
                typical, self._total_weight, self._n_fitted, self.shaper.counts_copies
            )
        outputs, min_hessian = range(len(self.scores)), self._min_hessian
        if not self.shaper.twins:
            return [self._add_tree(self.shaper, min_hessian, seed, output) for output in outputs]
        waiting, trees = iter(outputs), {}

        def work(part: int, cancelled: threading.Event) -> None:
            twin = self.shaper.twins[part]
            twin.heed(cancelled)
            while not cancelled.is_set() and (output := next(waiting, None)) is not None:
                trees[output] = self._add_tree(twin, min_hessian, seed, output)

        self.shaper.team.share(work)
        return [trees[output] for output in outputs]

    def _add_tree(self, shaper: Shaper, min_hessian: float, round_seed: int, output: int) -> Tree:
        """It depends on no other tree of its round, and changes only its own scores."""
        gradients, weights = shaper.gradients, self.drawn_weights
        self.loss.derive(gradients, self.y, self.scores, output)
        shape = shaper.shape(weights, self._total_weight, min_hessian, tree_seed(round_seed, output))
        steps, node_weights = gradients.newton_steps(shape.leaves, len(shape.n_rows), self.pace.l2)
        steps = self.loss.steps(steps, shape.leaves, self.y, self.scores, weights)
        tree = stepped_tree(shape, steps, node_weights, self.pace)
        gradients.add_steps(shape.leaves, tree.summaries.values, self.scores[output])
        return tree


def tree_seed(round_seed: int, output: int) -> int:
    return round_seed + (output << 32)


def least_hessian(typical: float, total_weight: float, n_fitted: int, counts_copies: bool) -> float:
    """What a leaf must reach, given the loss's typical hessian."""
    return _MIN_HESSIAN * (typical if counts_copies else typical * total_weight / n_fitted)


def stepped_tree(shape: Shape, steps: Floats, node_weights: Floats | None, pace: Pace) -> Tree:
    """The tree whose leaves take these steps, within their limits and at the learning rate."""
    limit_steps(steps, shape.bounds, pace.longest_step, pace.learning_rate)
    if node_weights is None:
        node_weights = shape.n_rows.astype(np.float64)
    sum_upwards(shape.splits.column, node_weights, steps)
    summaries = Summaries(shape.n_rows, node_weights, shape.loss / node_weights, steps, None, None)
    return Tree(shape.splits, summaries, 1, Impurity.SQUARE, 1.0)
