"""The rows that AutoBoost learns from."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.boosting import Booster, Pace, Shaper
from dtree.engine.losses import Floats, Loss, mean
from dtree.learn.boosting import shuffled_by_class
from dtree.learn.loss_names import checked_targets, class_loss, value_loss
from dtree.model.links import LINKS
from dtree.table import Schema, Table, TrainingData

Rows = NDArray[np.intp]

# Tables are judged on every fifth row, and small ones on further fifths until this many rows are judged.
_N_PARTS = 5
_JUDGED_ROWS = 3000
# Where one class prevails, a table says as much as this many rows for each of the others.
_ROWS_PER_RARE_ROW = 10
# On a scale of logarithms, Newton's step for a rare class overshoots far.
_LONGEST_LOG_STEP = 4.0
# Of the heaviest row's. A lighter one changes no sum, and its products might underflow.
_LEAST_WEIGHT = 1e-30
# Up to this many targets at either end are wild if they lie that many ranges of the others beyond them.
_MOST_WILD_ROWS = 4
_WILD_RANGES = 3


class Task(NamedTuple):
    """Every row has weight, and the weights' mean is 1."""

    schema: Schema
    table: Table
    y: Floats
    weights: Floats | None
    n_classes: int
    """Zero for regression."""
    loss: Loss
    seed: int

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    def take(self, rows: Rows) -> "Task":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(table=self.table.take(rows), y=self.y[rows], weights=weights)

    def shuffled(self) -> Rows:
        return shuffled_by_class(np.arange(self.n_rows), self.y if self.n_classes else None, self.seed)

    def folds(self) -> list[Rows]:
        """Disjoint sets of rows to hold out. A class's only row is in none, nor is a table's."""
        rows = self.shuffled()
        groups = self.y[rows].astype(np.intp) if self.n_classes else np.zeros(len(rows), np.intp)
        sizes, n_rows = np.bincount(groups), self.n_rows
        rows = rows[sizes[groups] > 1]
        if self.n_classes:
            n_rows = min(n_rows, 1 + _ROWS_PER_RARE_ROW * (n_rows - int(sizes.max())))
        n_folds = min(_N_PARTS, len(rows), -(-_JUDGED_ROWS * _N_PARTS // n_rows))
        return [np.sort(rows[part::_N_PARTS]) for part in range(n_folds)]

    def booster(self, shaper: Shaper, weights: Floats | None, learning_rate: float, l2: float) -> Booster:
        """One that starts from the best constant scores."""
        loss = copy.copy(self.loss)  # each remembers its own round
        scores = loss.base(self.y, weights)[:, np.newaxis].repeat(self.n_rows, axis=1)
        pace = Pace(learning_rate, l2, longest_step=_LONGEST_LOG_STEP if self.n_classes else np.inf)
        return Booster(shaper, loss, self.y, weights, scores, pace)

    def error(self, rows: Rows, scores: Floats) -> float:
        """The mean squared error of the values or the class shares that these rows' scores predict."""
        if self.n_classes:
            misses = LINKS[self.loss.link](scores.T)
            misses[np.arange(len(rows)), self.y[rows].astype(np.intp)] -= 1
        else:
            misses = scores.T - self.y[rows, np.newaxis]
        weights = None if self.weights is None else self.weights[rows].repeat(misses.shape[1])
        return mean(np.square(misses).ravel(), weights)


def task_of(data: TrainingData, seed: int) -> Task:
    n_classes = len(data.classes[0]) if data.classes else 0
    loss = class_loss("log_loss", n_classes) if n_classes else value_loss("squared_error", None)
    y = checked_targets(data.y[:, 0].astype(np.float64), data.weights, "squared_error")
    task = Task(data.schema, data.table, y, None, n_classes, loss, seed)
    if data.weights is not None:
        weights = data.weights / data.weights.max()
        rows = np.flatnonzero(weights > _LEAST_WEIGHT)
        task = task if len(rows) == len(y) else task.take(rows)
        task = task._replace(weights=weights[rows] / mean(weights[rows], None))
    return task if n_classes else task._replace(y=_tamed(task.y, task.weights))


def _tamed(y: Floats, weights: Floats | None) -> Floats:
    """Pulls in a few wild targets. Too few to learn from, they would make every trial lose to a constant."""
    n_wild = min(_MOST_WILD_ROWS, len(y) // 100)
    low, high = np.partition(y, [n_wild, -1 - n_wild])[[n_wild, -1 - n_wild]]
    if low == high:
        return y
    tamed = np.clip(y, low - _WILD_RANGES * (high - low), high + _WILD_RANGES * (high - low))
    return tamed if weights is None else np.where(weights > _MOST_WILD_ROWS, y, tamed)
