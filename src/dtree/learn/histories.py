"""Follows the scores that early stopping watches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtree.engine.losses import Floats
from dtree.learn.boosting import scaled_tolerance
from dtree.model import Model

Judge = Callable[[Callable[[], Model]], float]
"""Scores the fit so far, higher being better. It may ask for the model."""


class Histories:
    """The scores before the first round and after each: of the training rows, then of any validation rows."""

    _NAMES = ("train_score_", "validation_score_")

    def __init__(
        self, judges: list[Judge], model: Callable[[], Model], earlier: Any, is_relative: bool
    ) -> None:
        self._judges, self._model = judges, model
        self._scores = [list(getattr(earlier, name, ())) for name in self._NAMES[: len(judges)]]
        self._shifts = [0.0] * len(judges)
        for index, scores in enumerate(self._scores):
            first = judges[index](model)
            if not scores:
                scores.append(first)
            elif is_relative:
                self._shifts[index] = scores[-1] - first
        self._n_kept = len(self._scores[-1]) if judges else 0

    def record(self) -> None:
        for judge, scores, shift in zip(self._judges, self._scores, self._shifts, strict=True):
            scores.append(judge(self._model) + shift)

    def have_stalled(self, patience: int, tolerance: float) -> bool:
        """Whether none of the latest rounds beat the one before them. A fit adds at least one round."""
        if not self._judges or len(watched := self._scores[-1]) <= max(patience, self._n_kept):
            return False
        tolerance = scaled_tolerance(tolerance, watched[0])
        return not any(score > watched[-patience - 1] + tolerance for score in watched[-patience:])

    def attributes(self) -> dict[str, Floats]:
        return {
            name: np.array(scores) for name, scores in zip(self._NAMES, [*self._scores, [], []], strict=False)
        }
