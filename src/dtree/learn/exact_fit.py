"""Fits gradient boosting over exact splits, for classes or for values."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from dtree.engine.boosting import Booster, Pace
from dtree.engine.losses import Custom, Floats, Gauge, Huber, Kind, Loss, mean
from dtree.engine.shapers import ExactShaper
from dtree.engine.threads import thread_count
from dtree.explaining.importance import impurity_importance
from dtree.learn.base import SequenceOfMembers
from dtree.learn.boosting import BOOSTING_PARAMETERS, BaseBoosting, Problem, hold_out, scaled_tolerance, share
from dtree.learn.growth import GROWTH_PARAMETERS, columns_tried, rules_of
from dtree.learn.staged import round_seeds
from dtree.learn.trees import DecisionTreeRegressor
from dtree.learn.weights import n_weighted_rows
from dtree.model import Model
from dtree.parameters import NONE, Allowed, Option, integer, words

EXACT_PARAMETERS: Allowed = {
    **GROWTH_PARAMETERS,
    **BOOSTING_PARAMETERS,
    "n_estimators": [integer(1)],
    "init": [NONE, *words("zero"), Option("an estimator", lambda value: hasattr(value, "fit"))],
    "validation_fraction": [share(below_one=True)],
    "n_iter_no_change": [NONE, integer(1)],
}
_OUT_OF_BAG = ("oob_scores_", "oob_improvement_")
# Where a leaf's targets are r times too high or low, Newton's step nears r, though log(r) is right.
_LONGEST_EXP_STEP = 3.0


class BaseGradientBoosting(SequenceOfMembers, BaseBoosting):
    """Least-squares trees on the gradients, all on one presort.

    Attributes
    ----------
    max_features_ : int
        How many columns a node tries.
    train_score_ : array
        After each round, the loss of the rows that it drew.
    oob_scores_ : array
        With `subsample` below 1: after each round, the loss of the rows that it left out.
    oob_improvement_ : array
        How far that loss fell in each round.
    oob_score_ : float
        The last of `oob_scores_`.
    """

    _rounds_name = "n_estimators"
    _init: Any
    """The fitted `init`, if that is an estimator."""
    _loss: Loss
    _rounds: list[tuple[float, dict[str, Any]]]
    """The learning rate and the trees' parameters in each round. A warm start may change them."""

    alpha: float | None = None
    monotonic_cst = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Callable[..., Any] | None = None
    ) -> Self:
        """Boosts on an array or a data frame, until `monitor(round, fit_so_far, variables)` returns True."""
        self._check_parameters()
        problem = self._pose(X, y, sample_weight, self.categorical_features, self.alpha)
        data, earlier, n_threads = problem.data, problem.earlier, thread_count(self.n_jobs)
        if data.classes and np.ptp(problem.y) == 0 and not earlier:
            raise ValueError("y holds only 1 class among the rows that have weight. Boosting needs two.")
        weights, held = problem.weights, None
        if self.n_iter_no_change is not None:
            weights, held = hold_out(problem, self.validation_fraction)
        rules = rules_of(self, data, n_weighted_rows(data, weights), random_cuts=False, in_ensemble=False)

        init = self._init if earlier else self._fit_init(problem, X, weights)
        if earlier:
            base = earlier.base
        elif self.init is None:
            base = problem.loss.base(problem.y, weights)
        else:
            base = np.zeros(problem.loss.n_scores)
        start = np.tile(base, (len(problem.y), 1)) if init is None else _scores_of(init, X, problem.loss)
        scores = (earlier.scores(data.table, n_threads, start) if earlier else start).T.copy()
        shaper = ExactShaper(data.table, data.schema.n_levels, rules, self.ccp_alpha, n_threads)
        longest_step = _LONGEST_EXP_STEP if problem.loss.link == "exp" else np.inf
        pace = Pace(self.learning_rate, 0, self.subsample, longest_step)
        booster = Booster(shaper, problem.loss, problem.y, weights, scores, pace)

        trees = list(earlier.trees) if earlier else []
        rounds = list(self._rounds) if earlier else []
        settings = self.learning_rate, {name: getattr(self, name) for name in GROWTH_PARAMETERS}
        log = _Log(problem, booster, held, self if earlier else None)

        def attributes() -> dict[str, Any]:
            scale = _scale_of(problem.loss) if init is not None else None
            return log.attributes() | {
                "_seed": problem.seed,
                "_init": init,
                "_loss": scale,
                "_rounds": rounds,
            }

        for seed in round_seeds(
            problem.seed, len(rounds), self.n_estimators, type(self).__name__, self.verbose
        ):
            trees += booster.add_round(seed)
            rounds.append(settings)
            log.record()
            if monitor is not None:
                so_far = self._so_far(problem.model(trees, base), **attributes())
                if monitor(len(rounds) - 1, so_far, {"X": X, "y": y, "raw_predictions": scores.T.copy()}):
                    break
            if held is not None and log.has_stalled(self.n_iter_no_change, self.tol):
                break
        self._adopt(problem.model(trees, base), **attributes())
        return self

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row reaches: rows by rounds, and for a classifier by trees per round."""
        leaves = self._sums.apply(X, self.n_jobs)
        return leaves.reshape(len(leaves), -1, self._sums.n_scores) if self._sums.classes else leaves

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in the gradients' squared error, over all trees."""
        return impurity_importance(self._sums)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds."""
        return len(self._sums.trees) // self._sums.n_scores

    @property
    def estimators_(self) -> NDArray[np.object_]:
        """Rounds by trees per round, each a fitted regressor. Its values lack the learning rate."""
        model = self._sums
        if "members" not in self._views:
            members = np.empty((self.n_estimators_, model.n_scores), object)
            for index, tree in enumerate(model.trees):
                rate, parameters = self._rounds[index // model.n_scores]
                steps = tree.summaries.values / (rate or 1)
                unscaled = tree._replace(summaries=tree.summaries._replace(values=steps))
                members.flat[index] = DecisionTreeRegressor(**parameters)._holding(
                    Model(model.schema, [unscaled], None, 1)
                )
            self._views["members"] = members
        return self._views["members"]

    @property
    def init_(self) -> Any:
        """What predicts before the first round."""
        model = self._sums
        if self._init is not None or isinstance(self.init, str):
            return self.init if self._init is None else self._init
        predicted = model.finish(model.base.copy())
        if model.classes:
            return DummyClassifier().fit(np.zeros((len(predicted), 1)), model.classes[0], predicted)
        return DummyRegressor().fit([[0]], predicted)

    @property
    def _sums(self) -> Model:
        return vars(self).get("_partial_model") or self._model

    def _check_parameters(self) -> None:
        super()._check_parameters()
        method = "predict_proba" if is_classifier(self) else "predict"
        if hasattr(self.init, "fit") and (isinstance(self.init, type) or not hasattr(self.init, method)):
            raise ValueError(
                f"The 'init' parameter of {type(self).__name__} must be an estimator object that has "
                f"{method}, not {self.init!r}."
            )

    def _start(self, X: Any) -> Floats | None:
        return None if self._init is None else _scores_of(self._init, X, self._loss)

    def _adopt(self, model: Model, **attributes: Any) -> None:
        attributes["max_features_"] = columns_tried(self.max_features, model.schema)
        if (init := attributes["_init"]) is not None:
            why = f"it starts from the predictions of its init, {type(init).__name__}"
            attributes |= {"_partial_model": model, "_why_no_model": why}
        super()._adopt(model, **attributes)
        if init is not None:
            del self.model_

    def _fit_init(self, problem: Problem, X: Any, weights: Floats | None) -> Any:
        if self.init is None or isinstance(self.init, str):
            return None
        classes = problem.data.classes
        y = classes[0][problem.data.y[:, 0]] if classes else problem.y
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            X, y, weights = _safe_indexing(X, rows), y[rows], weights[rows]
        init = clone(self.init, safe=False)
        if weights is None or (weights == 1).all():
            init.fit(X, y)
        elif has_fit_parameter(init, "sample_weight"):
            init.fit(X, y, sample_weight=weights)
        else:
            raise ValueError(
                f"The initial estimator {type(init).__name__} does not support sample weights. Choose "
                "another init, or fit without weights."
            )
        return init


class _Log:
    """The losses after each round: of the rows that it drew, of those it did not, and of those held out."""

    def __init__(
        self, problem: Problem, booster: Booster, held: NDArray[np.intp] | None, earlier: Any
    ) -> None:
        self._booster, self._held = booster, held
        self._held_weights = None if held is None or problem.weights is None else problem.weights[held]
        self._gauge = Gauge(problem.loss, problem.y, None, slice(None))
        loss = problem.loss
        is_halved = not isinstance(loss, Custom) and loss.kind in (Kind.SQUARED, Kind.LOGISTIC)
        self._factor = 2 if is_halved else 1  # squared error and binomial deviance, as scikit-learn reports
        self._lists = {name: list(getattr(earlier, name, ())) for name in ("train_score_", *_OUT_OF_BAG)}
        self._held_losses: list[float] = []
        if isinstance(loss, Huber):  # it has no bound until a round starts
            loss.start_round(booster.shaper.gradients, problem.y, booster.scores, booster.weights)
        self._latest = self._gauge.row_losses(booster.scores)

    def record(self) -> None:
        booster, before = self._booster, self._latest
        self._latest = self._gauge.row_losses(booster.scores)
        self._lists["train_score_"].append(self._factor * mean(self._latest, booster.drawn_weights))
        if self._held is not None:
            self._held_losses.append(self._factor * mean(self._latest[self._held], self._held_weights))
        if booster.pace.subsample < 1:
            left_out = (1 if booster.weights is None else booster.weights) - np.asarray(booster.drawn_weights)
            then, now = (
                self._factor * mean(each, left_out) if left_out.any() else np.nan
                for each in (before, self._latest)
            )
            scores = self._lists["oob_scores_"]
            n_skipped = len(self._lists["train_score_"]) - 1 - len(scores)
            improvement = (scores[-1] if scores and not n_skipped else then) - now
            # Rounds of an earlier fit that left no row out count as zero, so that entry i is round i.
            self._lists["oob_improvement_"] += [0.0] * n_skipped + [improvement]
            scores += [0.0] * n_skipped
            scores.append(now)

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        """Whether the latest round beat none of the several before it."""
        *before, latest = self._held_losses[-patience - 1 :]
        tolerance = scaled_tolerance(tolerance, self._held_losses[0])
        return len(before) == patience and not latest + tolerance < max(before)

    def attributes(self) -> dict[str, Any]:
        found: dict[str, Any] = {name: np.array(values) for name, values in self._lists.items() if values}
        return found | ({"oob_score_": found["oob_scores_"][-1]} if "oob_scores_" in found else {})


def _scale_of(loss: Loss) -> Loss:
    """A loss with the same link that holds neither a user's function nor anything per row."""
    plain = loss.like if isinstance(loss, Custom) else loss
    return type(plain)(plain.n_scores) if plain.kind == Kind.MULTINOMIAL else plain  # type: ignore[call-arg]


def _scores_of(init: Any, X: Any, loss: Loss) -> Floats:
    """Rows by scores."""
    predicted = np.asarray(
        init.predict(X) if loss.link in ("identity", "exp") else init.predict_proba(X), np.float64
    )
    return np.array(loss.scores_of(predicted.reshape(len(predicted), -1).T).T, order="C")
