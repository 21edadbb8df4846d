"""Bagging: the mean of trees, each grown on its own sample of the rows and of the columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from dtree.engine.draws import draw_weights
from dtree.engine.grow import grow_tree, grow_trees
from dtree.engine.job import Sample
from dtree.engine.ranks import presort
from dtree.engine.threads import map_in_threads, thread_count
from dtree.engine.tree import LEAF, Tree
from dtree.learn.bags import Bags, InBag
from dtree.learn.base import COMMON_PARAMETERS, ModelClassifier, Regressor
from dtree.learn.growth import columns_tried, rules_of, targets_of, usable_columns
from dtree.learn.handover import ESTIMATOR, EnsembleOfAny, handed_over
from dtree.learn.out_of_bag import out_of_bag_attributes
from dtree.learn.side_by_side import SAMPLING_PARAMETERS, SideBySide
from dtree.learn.single import BaseTree
from dtree.learn.trees import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.learn.weights import n_weighted_rows, row_weights
from dtree.model import Model
from dtree.parameters import FLAG, Allowed, fraction, integer, is_integer
from dtree.table import Schema, TrainingData

Columns = NDArray[np.int32]

_PARAMETERS: Allowed = {
    **COMMON_PARAMETERS,
    **SAMPLING_PARAMETERS,
    "estimator": ESTIMATOR,
    "max_features": [integer(1), fraction()],
    "bootstrap_features": [FLAG],
    "oob_score": [FLAG],
}


class _Member(NamedTuple):
    """How one tree was grown."""

    template: BaseTree
    bags: Bags
    replaces: bool
    seed: int
    columns: Columns

    def sampler(self) -> Callable[[int], Sample]:
        """A function from a seed to its sample."""
        n_rows, weights, n_draws, _ = self.bags
        if self.replaces or n_draws is None:
            return self.bags.sampler()
        n_fitted = n_rows if weights is None else int(np.count_nonzero(weights))

        def sample_of(seed: int) -> Sample:
            drawn = draw_weights(weights, n_rows, n_fitted, n_draws, seed)
            return Sample((drawn > 0).astype(np.int32), weights)

        return sample_of

    def counts(self) -> NDArray[np.int32]:
        return self.bags.counts(self.sampler()(self.seed))


class BaseBagging(EnsembleOfAny, SideBySide):
    """Trees grown side by side on one presort."""

    _tree_class: ClassVar[type[BaseTree]]
    _members: list[_Member]

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fits on an array or a data frame. `fit_params` go to an `estimator` that is not a dtree tree."""
        self._check_parameters()
        if self._is_foreign:
            return self._hand_over(X, y, sample_weight=sample_weight, **fit_params)
        if fit_params:
            raise TypeError(f"A dtree tree takes no fit parameter {min(fit_params)!r}.")
        template = self._tree_class() if self.estimator is None else clone(self.estimator)
        earlier = getattr(self, "model_", None) if self.warm_start else None
        data = self._read(X, y, sample_weight, template.categorical_features, earlier)
        trees, members = (list(earlier.trees), self._members) if earlier else ([], [])
        if self.oob_score and (self.warm_start or not self.bootstrap):
            raise ValueError("oob_score needs bootstrap=True and warm_start=False.")
        seed, seeds = self._new_seeds(len(trees))

        bags = self._bags(data, template)
        added = [
            _Member(template, bags, self.bootstrap, each, self._draw_columns(data.schema, each))
            for each in seeds
        ]
        if added:
            trees, members = trees + self._grow(data, added), members + added
        model = Model(data.schema, trees, data.classes, data.y.shape[1])

        scores = {}
        if self.oob_score:
            combined = model.out_of_bag(
                data.table, lambda index: members[index].counts(), thread_count(self.n_jobs)
            )
            scores = out_of_bag_attributes(model, data, combined, None)
        self._adopt(model, _members=members, _seed=seed, **scores)
        return self

    @property
    @handed_over
    def estimator_(self) -> BaseTree:
        """An unfitted tree of the kind that was grown."""
        return self._view("template", lambda: self._members[-1].template)

    @property
    @handed_over
    def estimators_(self) -> list[BaseTree]:
        """Each tree as a fitted estimator, which takes the columns that `estimators_features_` lists."""
        model = self._model
        return self._view(
            "members", lambda: [_alone(model, *pair) for pair in zip(model.trees, self._members, strict=True)]
        )

    @property
    @handed_over
    def estimators_features_(self) -> list[Columns]:
        """For each tree, the columns that it drew."""
        return self._view("columns", lambda: [member.columns for member in self._members])

    @property
    @handed_over
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the rows that it grew on, in order and as often as they were drawn."""
        return super().estimators_samples_

    def _all_bags(self) -> list[Bags]:
        return [member.bags for member in self._members]

    def _in_bag(self) -> InBag:
        return lambda index: self._members[index].counts()

    def get_metadata_routing(self) -> Any:
        """With an `estimator`, metadata is asked for as that estimator asks for it."""
        if self.estimator is None:
            return super().get_metadata_routing()
        return self._foreign().get_metadata_routing()

    def _bags(self, data: TrainingData, template: BaseTree) -> Bags:
        weights = row_weights(data, template.class_weight)
        bags = Bags.of(data, weights, self.bootstrap or self.max_samples is not None, self.max_samples)
        if not self.bootstrap and (bags.n_draws or 0) > (n_rows := n_weighted_rows(data, weights)):
            raise ValueError(
                f"max_samples asks for {bags.n_draws} of {n_rows} rows, which takes bootstrap=True."
            )
        return bags

    def _draw_columns(self, schema: Schema, seed: int) -> Columns:
        if is_integer(self.max_features) and self.max_features > len(schema.columns):
            raise ValueError(
                f"max_features={self.max_features}, but X has only {len(schema.columns)} columns."
            )
        n_drawn = columns_tried(self.max_features, schema)
        if n_drawn == len(schema.columns) - len(schema.ignored) and not self.bootstrap_features:
            return np.arange(len(schema.columns), dtype=np.int32)
        return np.sort(
            np.random.RandomState(seed).choice(usable_columns(schema), n_drawn, self.bootstrap_features)
        )

    def _grow(self, data: TrainingData, members: list[_Member]) -> list[Tree]:
        template, weights, sample_of = members[0].template, members[0].bags.weights, members[0].sampler()
        targets, n_threads = targets_of(data, weights, template.criterion), thread_count(self.n_jobs)
        n_rows = n_weighted_rows(data, weights)
        rules = rules_of(template, data, n_rows, random_cuts=template.splitter == "random", in_ensemble=True)
        ranks = presort(data.table.columns, data.schema.n_levels, n_threads)

        with self._finishing(len(members), template.ccp_alpha) as finish:

            def grow_on_own_columns(member: _Member) -> Tree:
                n_tried = columns_tried(template.max_features, _schema_of(data.schema, member.columns))
                own = replace(rules, columns=np.unique(member.columns), columns_tried=n_tried)
                return finish(grow_tree(ranks, targets, own, sample_of(member.seed), member.seed, 1))

            if self.bootstrap_features or len(members[0].columns) < len(data.schema.columns):
                return map_in_threads(lambda _: grow_on_own_columns, members, n_threads)
            seeds = [member.seed for member in members]
            return grow_trees(ranks, targets, rules, seeds, sample_of, n_threads, finish)


class BaggingClassifier(ModelClassifier, BaseBagging):
    """The mean class probabilities of trees, each grown on its own sample of the rows and the columns.

    Parameters
    ----------
    estimator : estimator or None
        What to fit on each sample; None is a full tree. Anything but a dtree tree is handed over to
        scikit-learn's class of this name, and the result can only be pickled.
    n_estimators : int
        The number of trees.
    max_samples, max_features : int or float
        The rows and the columns drawn for each tree. A float is a share; None is as many rows as there are.
    bootstrap, bootstrap_features : bool
        Whether rows, and columns, are drawn with replacement.
    oob_score : bool
        Whether to predict each row by the trees that did not draw it, and score that as `oob_score_`.
    warm_start : bool
        Whether `fit` keeps the trees that exist, and adds to them up to `n_estimators`.
    n_jobs : int or None
        Threads. None uses every usable core. The result is the same.
    random_state : int, RandomState or None
        Seeds the samples.
    verbose : int
        Above 0, shows a progress bar.

    Attributes
    ----------
    oob_decision_function_ : array
        With `oob_score`: each row's class shares out of bag. NaN if every tree drew the row.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 5, ["no", "no", "yes", "yes"] * 5
    >>> BaggingClassifier(random_state=0).fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    _allowed: ClassVar[Allowed] = _PARAMETERS
    _tree_class = DecisionTreeClassifier
    _foreign_class = ensemble.BaggingClassifier

    @handed_over
    def predict_proba(self, X: Any) -> Any:
        """Rows by classes, in the order of `classes_`."""
        return super().predict_proba(X)

    @handed_over
    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        return super().predict_log_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    @handed_over
    def decision_function(self, X: Any) -> Any:
        """The mean of the members' decision functions. Trees have none."""
        return self._foreign().decision_function(X)  # not fitted, and says so


class BaggingRegressor(Regressor, BaseBagging):
    """The mean of regression trees, with the parameters of `BaggingClassifier`. `oob_score_` is R squared.

    Attributes
    ----------
    oob_prediction_ : array
        With `oob_score`: each row's prediction out of bag. NaN if every tree drew the row.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> BaggingRegressor(random_state=0).fit(X, y).predict([[0], [12]]).tolist()
    [10.0, 30.0]
    """

    _allowed: ClassVar[Allowed] = _PARAMETERS
    _tree_class = DecisionTreeRegressor
    _foreign_class = ensemble.BaggingRegressor


def _schema_of(schema: Schema, columns: Columns) -> Schema:
    """A column that was drawn twice can only be matched by its place."""
    named = schema.named and len(np.unique(columns)) == len(columns)
    return replace(schema, columns=tuple(schema.columns[index] for index in columns), named=named)


def _alone(model: Model, tree: Tree, member: _Member) -> BaseTree:
    asked = tree.splits.column
    places = np.where(asked == LEAF, LEAF, np.searchsorted(member.columns, asked)).astype(np.int32)
    trees = [tree._replace(splits=tree.splits._replace(column=places))]
    alone = Model(_schema_of(model.schema, member.columns), trees, model.classes, model.n_outputs)
    return clone(member.template).set_params(random_state=member.seed)._holding(alone)
