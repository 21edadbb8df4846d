"""AdaBoost: SAMME for classes (Zhu et al. 2009) and AdaBoost.R2 for values (Drucker 1997)."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import accuracy_score

from dtree.engine.arithmetic import exp, log, total
from dtree.engine.draws import draw_counts
from dtree.engine.grow import Regrower
from dtree.engine.job import Sample
from dtree.engine.losses import Floats
from dtree.engine.nodes import expand
from dtree.engine.pruning import prune
from dtree.engine.ranks import presort
from dtree.engine.shapers import leaves_of
from dtree.engine.threads import thread_count
from dtree.engine.tree import Tree
from dtree.explaining.scoring import r_squared
from dtree.learn.base import COMMON_PARAMETERS, ModelClassifier, Regressor
from dtree.learn.growth import rules_of, seed_of, targets_of
from dtree.learn.handover import ESTIMATOR, EnsembleOfAny, handed_over
from dtree.learn.single import BaseTree
from dtree.learn.staged import StagedEstimator, round_seeds
from dtree.learn.trees import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.learn.weights import n_weighted_rows, row_weights
from dtree.model import Model
from dtree.model.links import decisions
from dtree.parameters import Allowed, Option, integer, number, words
from dtree.table import TrainingData

_PARAMETERS: Allowed = {
    **COMMON_PARAMETERS,
    "estimator": ESTIMATOR,
    "n_estimators": [integer(1)],
    "learning_rate": [
        Option("a finite number above 0", lambda value: number(0).matches(value) and value > 0)
    ],
}
# No row's share of the weight fades below this, so that it can still come back.
_LEAST_SHARE = 2.0**-52


class _Verdict(NamedTuple):
    """What a round makes of its tree."""

    error: float
    say: float
    """The tree's weight. Zero if it is no better than chance."""
    factors: Floats | None = None
    """For the rows' weights. None ends the fit."""


class BaseAdaBoost(EnsembleOfAny, StagedEstimator):
    """Each tree grows on rows weighted by how badly the trees before it did on them.

    Attributes
    ----------
    estimator_weights_ : array
        Each round's say in the answer. Zero after the fit has ended.
    estimator_errors_ : array
        Each round's weighted error. One after the fit has ended.
    """

    _template: BaseTree
    _seeds: list[int]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boosts on an array or a data frame. If that fails, an earlier fit stays whole."""
        self._check_parameters()
        if self._is_foreign:
            return self._hand_over(X, y, sample_weight=sample_weight)
        template = self._default_tree() if self.estimator is None else clone(self.estimator)
        data = self._read(X, y, sample_weight, template.categorical_features)
        self._require_one_output(data, y)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        floor = _LEAST_SHARE * (weights > 0)
        targets = targets_of(data, data.weights, template.criterion)
        n_rows = n_weighted_rows(data, data.weights)
        rules = rules_of(template, data, n_rows, random_cuts=template.splitter == "random", in_ensemble=False)
        n_threads = thread_count(self.n_jobs)
        ranks = presort(data.table.columns, data.schema.n_levels, n_threads)
        grower = Regrower(ranks, targets, rules, n_threads)

        trees: list[Tree] = []
        says, errors = np.zeros(self.n_estimators), np.ones(self.n_estimators)
        seeds = list(round_seeds(seed_of(self.random_state), 0, self.n_estimators, ""))
        for index, seed in enumerate(seeds):
            weights = np.maximum(weights / total(weights), floor)
            sample = self._sample(data._replace(weights=weights), template, n_rows, seed)
            tree = prune(grower.grow(sample, seed), template.ccp_alpha)
            verdict = self._judge(expand(tree).value, leaves_of(tree, data.table, ranks), data, weights)
            if trees and not verdict.say:
                break
            trees.append(tree)
            says[index], errors[index] = verdict.say or 1, verdict.error
            if verdict.factors is None:
                break
            weights = weights * verdict.factors
        model = self._model_of(data, trees, says[: len(trees)])
        self._adopt(
            model, estimator_weights_=says, estimator_errors_=errors, _template=template, _seeds=seeds
        )
        return self

    @handed_over
    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yields what `predict` would return after each round."""
        return super().staged_predict(X)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yields what `score` would return after each round."""
        metric = accuracy_score if isinstance(self, ClassifierMixin) else r_squared
        return (metric(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))

    @property
    @handed_over
    def estimator_(self) -> BaseTree:
        """An unfitted tree of the kind that was grown."""
        return self._view("template", lambda: self._template)

    @property
    @handed_over
    def estimators_(self) -> list[BaseTree]:
        """Each tree as a fitted estimator."""

        def member(tree: Tree, seed: int) -> BaseTree:
            return clone(self._template).set_params(random_state=seed)._holding(self._model.member(tree))

        return self._view("members", lambda: list(map(member, self._model.trees, self._seeds)))

    def _default_tree(self) -> BaseTree:
        raise NotImplementedError

    def _sample(self, data: TrainingData, template: BaseTree, n_rows: int, seed: int) -> Sample:
        raise NotImplementedError

    def _judge(
        self, values: Floats, leaves: NDArray[np.int32], data: TrainingData, weights: Floats
    ) -> _Verdict:
        """`values` is nodes by classes or outputs."""
        raise NotImplementedError

    def _model_of(self, data: TrainingData, trees: list[Tree], says: Floats) -> Model:
        raise NotImplementedError


class AdaBoostClassifier(ModelClassifier, BaseAdaBoost):
    """A weighted vote of small trees, each of which attends to the rows that the others got wrong.

    Parameters
    ----------
    estimator : estimator or None
        What each round fits; None is a tree of one split, or of depth 3 for regression. Anything but a dtree
        tree is handed over to scikit-learn's class of this name, and the result can only be pickled.
    n_estimators : int
        The most rounds. A perfect tree, or one no better than chance, ends the fit sooner.
    learning_rate : float
        Multiplies each tree's weight.
    random_state : int, RandomState or None
        Seeds the trees.
    n_jobs : int or None
        Threads. None uses every usable core. The result is the same.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4], [5], [6]], ["low", "low", "high", "high", "low", "low"]
    >>> AdaBoostClassifier(n_estimators=3).fit(X, y).predict([[1], [3.5], [6]]).tolist()
    ['low', 'high', 'low']
    """

    _allowed: ClassVar[Allowed] = _PARAMETERS
    _foreign_class = ensemble.AdaBoostClassifier

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @handed_over
    def predict_proba(self, X: Any) -> Floats:
        """Rows by classes, in the order of `classes_`: a softmax of the votes."""
        return super().predict_proba(X)

    @handed_over
    def decision_function(self, X: Any) -> Floats:
        """Each class's votes for, less its share of those against. For two classes, the second's lead."""
        return decisions(self._model.scores(self._model.read_asked(X), self.n_jobs), "vote")

    @handed_over
    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yields what `predict_proba` would return after each round."""
        return self._staged(X, self._model.finish)

    @handed_over
    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yields what `decision_function` would return after each round."""
        return self._staged(X, lambda votes: decisions(votes, "vote"))

    def _runs(self, X: Any) -> Iterator[Floats]:
        """Votes, scaled as if the fit had ended with that round."""
        so_far = np.cumsum(self.estimator_weights_[: len(self._model.trees)])
        scales = iter(so_far[-1] / so_far)
        return (run * np.fromiter(scales, float, len(run)).reshape(-1, 1, 1) for run in super()._runs(X))

    def _default_tree(self) -> BaseTree:
        return DecisionTreeClassifier(max_depth=1)

    def _sample(self, data: TrainingData, template: BaseTree, n_rows: int, seed: int) -> Sample:
        return Sample(weights=row_weights(data, template.class_weight))

    def _judge(
        self, values: Floats, leaves: NDArray[np.int32], data: TrainingData, weights: Floats
    ) -> _Verdict:
        is_wrong = values.argmax(axis=1).astype(np.int32).take(leaves) != data.y[:, 0]
        error, n_classes = total(weights * is_wrong) / total(weights), values.shape[1]
        if error == 0:
            return _Verdict(0, 1)
        if error >= 1 - 1 / n_classes - _LEAST_SHARE * 8:
            return _Verdict(error, 0)
        say = self.learning_rate * float(log((1 - error) / error * (n_classes - 1)))
        # Lightening the right rows, which cannot overflow, is the same as burdening the wrong ones.
        return _Verdict(error, say, np.array([exp(-say), 1]).take(is_wrong.view(np.uint8)))

    def _model_of(self, data: TrainingData, trees: list[Tree], says: Floats) -> Model:
        n_classes = trees[0].width
        scale = n_classes / max(n_classes - 1, 1) ** 2 / total(says)  # makes the softmax SAMME's probability
        return Model(data.schema, trees, data.classes, 1, "vote", "softmax", tree_weights=says * scale)


class AdaBoostRegressor(Regressor, BaseAdaBoost):
    """The weighted median of small trees, each grown on a sample that favours the rows with large errors.

    Besides `loss` it takes the parameters of `AdaBoostClassifier`.

    Parameters
    ----------
    loss : "linear", "square" or "exponential"
        How a row's error, as a share of the largest, raises its weight.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> AdaBoostRegressor(random_state=0).fit(X, y).predict([[0], [12]]).tolist()
    [10.0, 30.0]
    """

    _allowed: ClassVar[Allowed] = {**_PARAMETERS, "loss": words("linear", "square", "exponential")}
    _foreign_class = ensemble.AdaBoostRegressor

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _default_tree(self) -> BaseTree:
        return DecisionTreeRegressor(max_depth=3)

    def _sample(self, data: TrainingData, template: BaseTree, n_rows: int, seed: int) -> Sample:
        assert data.weights is not None
        return Sample(draw_counts(data.weights, n_rows, seed))

    def _judge(
        self, values: Floats, leaves: NDArray[np.int32], data: TrainingData, weights: Floats
    ) -> _Verdict:
        misses = np.abs(values[:, 0].take(leaves) - data.y[:, 0])
        if data.weights is not None:
            misses[weights == 0] = 0
        if not (largest := misses.max()):
            return _Verdict(0, 1)
        misses /= largest
        if self.loss != "linear":
            misses = misses * misses if self.loss == "square" else 1 - exp(-misses)
        error = total(weights * misses)
        if error >= 0.5:
            return _Verdict(error, 0)
        say = self.learning_rate * float(log((1 - error) / error))
        return _Verdict(error, say, exp(say * (misses - misses.max())))

    def _model_of(self, data: TrainingData, trees: list[Tree], says: Floats) -> Model:
        return Model(data.schema, trees, None, 1, "median", tree_weights=says.copy())
