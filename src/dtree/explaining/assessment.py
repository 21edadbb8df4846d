"""How a Model does on held-out rows, beside a guess that looks at no column."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, r2_score, roc_auc_score

from dtree.explaining.conditions import BRIEF_DIGITS
from dtree.explaining.outline import Outline
from dtree.explaining.source import is_one_tree
from dtree.explaining.wording import Names, amount, percent
from dtree.model import Model
from dtree.model.held_out import UNKNOWN, read_held_out

# The uncertainty of a squared error takes fourth powers.
_LARGEST = 1e60


class Score(NamedTuple):
    name: str
    meaning: str
    model: float
    baseline: float
    is_share: bool = False

    def shown(self) -> tuple[str, str]:
        if self.is_share:
            return percent(self.model), percent(self.baseline)
        if self.name in ("AUC", "R²"):
            return f"{self.model:.2f}", f"{self.baseline:.2f}"
        return amount(self.model, 3), amount(self.baseline, 3)


class Assessment:
    """For one output. The baseline is the best constant for these very rows.

    The trees of an output that `has_siblings` know their impurity only for all outputs together.
    """

    def __init__(self, model: Model, names: Names, X: Any, y: Any, has_siblings: bool = False) -> None:
        self.has_siblings = has_siblings
        self.model, self.names, self.classifies = model, names, model.classes is not None
        self.outline = Outline(model, names, BRIEF_DIGITS) if is_one_tree(model) else None
        data, targets = read_held_out(model, X, y, None)
        kept = slice(None) if data.weights is None else data.weights > 0
        self.table, self.n_rows = data.table.take(kept), len(targets[kept])
        self.actual = targets[kept, 0]
        """Values, or places in `labels`."""
        self.combined = model.combined(self.table)
        self.predicted = self.combined.argmax(axis=1) if self.classifies else self.combined[:, 0]
        largest = max(abs(self.actual).max(), abs(self.predicted).max())
        if largest and not 1 / _LARGEST < largest < _LARGEST:
            raise ValueError(
                f"y reaches {largest:g}, so its errors cannot be squared. Fit it in another unit."
            )
        self.labels = list(names.classes[0]) if self.classifies else []
        if self.classifies and (self.actual == UNKNOWN).any():
            self.actual = np.where(self.actual == UNKNOWN, len(self.labels), self.actual)
            self.labels.append("(not in training)")

    @cached_property
    def confusion(self) -> NDArray[np.intp]:
        """Actual by predicted, over `labels`."""
        # A second label keeps scikit-learn from warning about a model of one class.
        size = len(self.labels)
        return confusion_matrix(self.actual, self.predicted, labels=range(size + 1))[:size, :size]

    @cached_property
    def class_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.actual, minlength=len(self.labels))

    @cached_property
    def recalls(self) -> NDArray[np.float64]:
        """For each class, the share of its rows that the model finds; zero if it has none."""
        found = np.bincount(self.actual[self.actual == self.predicted], minlength=len(self.labels))
        return found / np.maximum(self.class_counts, 1)

    @property
    def baseline(self) -> str:
        """What the simple guess does."""
        if self.classifies:
            return f"always answering “{self.labels[self.class_counts.argmax()]}”"
        return "always giving the same typical value"

    @cached_property
    def scores(self) -> list[Score]:
        return self._class_scores() if self.classifies else self._value_scores()

    def _class_scores(self) -> list[Score]:
        counts, is_present = self.class_counts, self.class_counts > 0
        right, commonest = float(np.mean(self.actual == self.predicted)), float(counts.max() / self.n_rows)
        balanced, chance = float(self.recalls[is_present].mean()), 1 / int(is_present.sum())
        scores = [
            Score("Accuracy", "How often the answer is right", right, commonest, True),
            Score("Balanced accuracy", "The same, with every class counting equally", balanced, chance, True),
        ]
        if len(counts) == self.combined.shape[1] == 2 and is_present.all():
            area = float(roc_auc_score(self.actual, self.combined[:, 1]))
            scores.append(
                Score("AUC", "How well it ranks one class above the other; 1 is perfect", area, 0.5)
            )
        return scores

    def _value_scores(self) -> list[Score]:
        actual, errors = self.actual, self.actual - self.predicted
        miss, plain_miss = float(abs(errors).mean()), float(abs(actual - np.median(actual)).mean())
        root, plain_root = float(np.sqrt(np.mean(errors**2))), float(actual.std())
        explained = float(r2_score(actual, self.predicted))
        return [
            Score("Mean error", "How far off it is on average; lower is better", miss, plain_miss),
            Score("Root mean squared error", "The same, with large misses counting more", root, plain_root),
            Score("R²", "The share of the variation that it accounts for; 1 is perfect", explained, 0.0),
        ]
