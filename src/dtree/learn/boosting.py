"""Fits gradient boosting of either kind, and predicts from its scores."""

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dtree.engine.losses import Floats, Loss
from dtree.engine.tree import Tree
from dtree.learn.base import COMMON_PARAMETERS, ModelClassifier
from dtree.learn.growth import seed_of
from dtree.learn.loss_names import checked_targets, class_loss, value_loss
from dtree.learn.staged import StagedEstimator
from dtree.learn.weights import row_weights, weight_unit, weights_in_unit
from dtree.model import Model
from dtree.model.links import decisions
from dtree.parameters import FLAG, NONE, Allowed, Option, integer, is_integer, number
from dtree.table import TrainingData

# From this first loss up, `tol` is absolute, as in scikit-learn.
_SMALL_LOSS = 0.1


def share(*, below_one: bool = False) -> Option:
    """Unlike a `fraction`, it may be written as the integer 1."""
    within = number(0, 1)
    return Option(
        f"a number in (0, 1{')' if below_one else ']'}",
        lambda value: within.matches(value) and value > 0 and not (below_one and value == 1),
    )


BOOSTING_PARAMETERS: Allowed = {
    **COMMON_PARAMETERS,
    "learning_rate": [number(0)],
    "subsample": [share()],
    "max_depth": [NONE, integer(1)],
    "max_leaf_nodes": [NONE, integer(2)],
    "tol": [number(0)],
    "verbose": [integer(0), FLAG],
    "warm_start": [FLAG],
}


class Problem(NamedTuple):
    """What one call to `fit` works on."""

    data: TrainingData
    y: Floats
    weights: Floats | None
    """With those of the classes, and divided by two to the power of `weight_unit`."""
    weight_unit: int
    loss: Loss
    seed: int
    earlier: Model | None
    """The model that a warm start adds to."""

    def model(self, trees: list[Tree], base: Floats) -> Model:
        return Model(self.data.schema, trees, self.data.classes, 1, "sum", self.loss.link, base)


class BaseBoosting(StagedEstimator):
    """A base score plus the sum of the trees, seen through the link of the loss."""

    _rounds_name: ClassVar[str]
    _seed: int
    _known: tuple[tuple[Any, Floats], ...] = ()
    """Tables whose scores the fit in progress has at hand."""

    class_weight: Any = None

    def predict(self, X: Any) -> NDArray[Any]:
        """The label or number for each row of X."""
        model = self._sums
        return model.decide(model.finish(self._scores(X)))

    @property
    def n_trees_per_iteration_(self) -> int:
        """One, or with over two classes their number."""
        return self._sums.n_scores

    def _scores(self, X: Any) -> Floats:
        for table, scores in self._known:
            if table is X:
                return scores.copy()
        return self._sums.scores(self._sums.read_asked(X), self.n_jobs, self._start(X))

    def _start(self, X: Any) -> Floats | None:
        """Each row's scores before the first tree, if they are not the model's base."""
        return None

    def _runs(self, X: Any) -> Iterator[Floats]:
        return self._sums.staged_scores(self._sums.read_asked(X), self.n_jobs, self._start(X))

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, categorical_features: Any, loss_share: Any
    ) -> Problem:
        data = self._read(X, y, sample_weight, categorical_features, self._earlier)
        self._require_one_output(data, y)
        return self._pose_on(data, loss_share)

    @property
    def _earlier(self) -> Model | None:
        return self._sums if self.warm_start and "_seed" in vars(self) else None

    def _pose_on(self, data: TrainingData, loss_share: Any) -> Problem:
        earlier, weights = self._earlier, row_weights(data, self.class_weight)
        targets = data.y[:, 0].astype(np.float64, copy=False)
        loss = (
            class_loss(self.loss, len(data.classes[0])) if data.classes else value_loss(self.loss, loss_share)
        )
        if earlier:
            self._check_warm_start(earlier, loss)
        # A generator is asked only once, so that a warm start holds the same rows out.
        seed = self._seed if earlier and not is_integer(self.random_state) else seed_of(self.random_state)
        y = checked_targets(targets, weights, self.loss)
        unit = weight_unit(weights, y)
        return Problem(data, y, weights_in_unit(weights, unit), unit, loss, seed, earlier)

    def _check_warm_start(self, earlier: Model, loss: Loss) -> None:
        wanted, kept = getattr(self, self._rounds_name), len(earlier.trees) // earlier.n_scores
        if wanted < kept:
            raise ValueError(
                f"{self._rounds_name}={wanted} is below the {kept} rounds that warm_start keeps. Raise it, "
                "or set warm_start=False to start again."
            )
        if loss.link != earlier.link:
            raise ValueError(
                f"loss={self.loss!r} reads scores on another scale than the trees that warm_start keeps. "
                "Set warm_start=False to start again."
            )

    def _so_far(self, model: Model, **attributes: Any) -> Self:
        """A copy that is fitted as far as the fit in progress has come."""
        snapshot = copy.copy(self)
        snapshot._adopt(model, **attributes)
        return snapshot


class BoostingClassifier(ModelClassifier, BaseBoosting):
    def predict_proba(self, X: Any) -> Floats:
        """Rows by classes, in the order of `classes_`."""
        return self._sums.finish(self._scores(X))

    def decision_function(self, X: Any) -> Floats:
        """The scores before the link: one per row for two classes, and otherwise rows by classes."""
        return decisions(self._scores(X), "sum")

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yields what `predict_proba` would return after each round."""
        return self._staged(X, self._sums.finish)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yields what `decision_function` would return after each round."""
        return self._staged(X, lambda scores: decisions(scores, "sum"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss != "exponential"
        return tags


def shuffled_by_class(rows: NDArray[np.intp], classes: Floats | None, seed: int) -> NDArray[np.intp]:
    """The rows in random order, class by class. Evenly spaced ones make a stratified sample."""
    rows = np.random.RandomState(seed % 2**32).permutation(rows)
    if classes is None:
        return rows
    narrowest = np.min_scalar_type(int(classes.max()))  # which NumPy sorts without comparing
    return rows[np.argsort(classes[rows].astype(narrowest), kind="stable")]


def hold_out(problem: Problem, share_or_count: float) -> tuple[Floats, NDArray[np.intp]]:
    """Weights that leave out a random part of the rows, and those rows. Every class keeps its share."""
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights.copy()
    rows = shuffled_by_class(
        np.flatnonzero(weights), problem.y if problem.data.classes else None, problem.seed
    )
    n_held = share_or_count if is_integer(share_or_count) else int(np.ceil(share_or_count * len(rows)))
    may_go = np.arange(len(rows)) > 0
    if problem.data.classes:
        may_go[1:] = np.diff(problem.y[rows]) == 0  # a class's first row stays
    rows = rows[may_go]
    if not len(rows) or n_held >= len(may_go):
        raise ValueError(
            f"Early stopping cannot hold out {n_held} of n_samples={len(may_go)} rows and still fit "
            "every class. Lower validation_fraction, or turn early stopping off."
        )
    n_held = min(int(n_held), len(rows))
    held = np.sort(rows[(2 * np.arange(n_held) + 1) * len(rows) // (2 * n_held)])
    weights[held] = 0
    return weights, held


def scaled_tolerance(tol: float, first_loss: float) -> float:
    """`tol` shrinks with a tiny loss, or else a target in a small unit would stop boosting at once."""
    return tol * min(abs(first_loss) / _SMALL_LOSS, 1) if first_loss else tol
