"""What the estimators that add one round of trees after another have in common."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from dtree.learn.base import ModelEstimator
from dtree.learn.progress import Bar
from dtree.model import Model
from dtree.table import TrainingData

Step = Callable[[NDArray[Any]], NDArray[Any]]


class OneOutputEstimator(ModelEstimator):
    """Predicts one output."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _require_one_output(self, data: TrainingData, y: Any) -> None:
        if data.y.shape[1] > 1:
            raise ValueError(
                f"y has {data.y.shape[1]} columns, but {type(self).__name__} predicts one output. Wrap it in "
                "scikit-learn's MultiOutputRegressor or MultiOutputClassifier."
            )
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected. Pass y as one dimension."
            warnings.warn(message, DataConversionWarning, stacklevel=4)


class StagedEstimator(OneOutputEstimator):
    """Predicts after any number of rounds."""

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yields what `predict` would return after each round."""
        return self._staged(X, self._sums.finish, self._sums.decide)

    @property
    def _sums(self) -> Model:
        """The trees and the base, even where those are not the whole model."""
        return self._model

    def _staged(self, X: Any, *steps: Step) -> Iterator[NDArray[Any]]:
        """The scores after each round, taken through the `steps`."""
        return chain.from_iterable(_through(steps, run) for run in self._runs(X))

    def _runs(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """The `Model.staged_scores`."""
        return self._model.staged_scores(self._model.read_asked(X), self.n_jobs)


def _through(steps: Sequence[Step], run: NDArray[Any]) -> NDArray[Any]:
    """Steps treat each row by itself, so one call serves all rounds of a run."""
    rows = run.reshape(-1, run.shape[2])
    for step in steps:
        rows = step(rows)
    return rows.reshape(*run.shape[:2], *rows.shape[1:])


def round_seeds(seed: int, first: int, stop: int, name: str, verbose: int = 0) -> Iterator[int]:
    """The seeds of some rounds, behind a progress bar if `verbose`. A round's seed depends on no other."""
    start = int(np.random.SeedSequence(seed).generate_state(1)[0])
    rounds = Bar(range(first, stop), name, unit="round") if verbose else range(first, stop)
    return ((start + index) % 2**32 for index in rounds)
