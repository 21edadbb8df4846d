"""Fits a forest, for classes or for values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dtree.engine.grow import grow_trees
from dtree.engine.ranks import RankTable, presort
from dtree.engine.threads import thread_count
from dtree.engine.tree import Tree
from dtree.learn.bags import Bags, InBag, rebalancing
from dtree.learn.base import SequenceOfMembers
from dtree.learn.calibration import calibrator_of
from dtree.learn.growth import GROWTH_PARAMETERS, rules_of, targets_of
from dtree.learn.out_of_bag import out_of_bag_attributes
from dtree.learn.side_by_side import SAMPLING_PARAMETERS, SideBySide
from dtree.learn.single import BaseTree
from dtree.learn.weights import n_weighted_rows, row_weights
from dtree.model import Model
from dtree.model.intervals import Calibrator
from dtree.parameters import FLAG, FUNCTION, Allowed
from dtree.table import TrainingData

FOREST_PARAMETERS: Allowed = {**GROWTH_PARAMETERS, **SAMPLING_PARAMETERS, "oob_score": [FLAG, FUNCTION]}
_HANDED_TO_TREES = [*GROWTH_PARAMETERS, "criterion", "monotonic_cst", "categorical_features"]


class _Batch(NamedTuple):
    """How the trees of one call to `fit` were grown. Each warm start adds another."""

    seeds: list[int]
    bags: Bags
    parameters: dict[str, Any]


class Nursery:
    """The steps of a fit that need the table. Here it is at hand; `dtree.dask` has it on other machines."""

    def __init__(self, forest: "BaseForest", data: TrainingData) -> None:
        self.forest, self.data = forest, data
        self.bags = self._new_bags()

    def grow(self, seeds: list[int]) -> list[Tree]:
        return self.forest._grow(self.data, self.bags, seeds)

    def calibrator(self, model: Model, new_in_bag: Callable[[], InBag]) -> Calibrator:
        return calibrator_of(model.trees, self.data, new_in_bag)

    def out_of_bag(self, model: Model, new_in_bag: Callable[[], InBag]) -> NDArray[np.float64]:
        return model.out_of_bag(self.data.table, new_in_bag(), thread_count(self.forest.n_jobs))

    def _new_bags(self) -> Bags:
        forest = self.forest
        weights = row_weights(self.data, None if forest._balances_each_sample else forest.class_weight)
        return Bags.of(self.data, weights, forest.bootstrap, forest.max_samples)


class BaseForest(SequenceOfMembers, SideBySide):
    """Trees grown side by side on one presort."""

    _tree_class: ClassVar[type[BaseTree]]
    _random_cuts: ClassVar[bool]
    _batches: list[_Batch]

    estimator_params = tuple(_HANDED_TO_TREES)
    class_weight: Any = None
    voting = "soft"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grows the forest on an array or a data frame. If that fails, an earlier fit stays whole."""
        self._check_parameters()
        data = self._read(X, y, sample_weight, self.categorical_features, self._earlier)
        return self._fit_in(Nursery(self, data))

    def _fit_in(self, nursery: Nursery) -> Self:
        earlier, data, bags = self._earlier, nursery.data, nursery.bags
        trees, batches = (list(earlier.trees), self._batches) if earlier else ([], [])
        seed, seeds = self._new_seeds(len(trees))
        if earlier:
            self._check_warm_start(bags)
        if seeds:
            trees += nursery.grow(seeds)
            parameters = {name: getattr(self, name) for name in _HANDED_TO_TREES}
            batches = [*batches, _Batch(seeds, bags, parameters)]
        combine = "vote" if self.voting == "hard" else "mean"
        model = Model(data.schema, trees, data.classes, data.y.shape[1], combine)
        if data.classes is None and self.bootstrap and _all_drew_from(bags, batches):
            model = replace(model, calibrator=nursery.calibrator(model, partial(_in_bag, batches)))

        scores = {}
        if self.oob_score:
            combined = nursery.out_of_bag(model, partial(_in_bag, batches))
            metric = self.oob_score if callable(self.oob_score) else None
            scores = out_of_bag_attributes(model, data, combined, metric)
        self._adopt(model, _batches=batches, _seed=seed, **scores)
        return self

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Rows by trees: the leaf that the row reaches, as its number in that tree's `tree_`."""
        return self._model.apply(X, self.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix of rows by the nodes that they pass, and where each tree's nodes begin in it."""
        return self._model.decision_path(X, self.n_jobs)

    @property
    def estimator(self) -> BaseTree:
        """An unfitted tree of the kind that this forest grows."""
        return self._tree_class()

    @property
    def estimator_(self) -> BaseTree:
        """`estimator`, once the forest is fitted."""
        return self._view("template", self._tree_class)

    @property
    def estimators_(self) -> tuple[BaseTree, ...]:
        """Each tree as a fitted estimator. They share the forest's arrays."""
        return self._view("members", lambda: tuple(self._members()))

    def __len__(self) -> int:
        return len(self._model.trees)

    def _all_bags(self) -> list[Bags]:
        return [batch.bags for batch in self._batches]

    def _in_bag(self) -> InBag:
        return _in_bag(self._batches)

    @property
    def _earlier(self) -> Model | None:
        """The model that a warm start adds to."""
        return getattr(self, "model_", None) if self.warm_start else None

    @property
    def _balances_each_sample(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False: every tree then has every row.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score is only available if bootstrap=True: otherwise no row is out of bag.")

    def _check_warm_start(self, bags: Bags) -> None:
        if self.oob_score and not _all_drew_from(bags, self._batches):
            raise ValueError(
                "oob_score needs the rows that every tree grew on, but warm_start keeps trees of other data. "
                "Set oob_score=False, and score the forest on held-out rows."
            )

    def _grow(
        self, data: TrainingData, bags: Bags, seeds: list[int], ranks: RankTable | None = None
    ) -> list[Tree]:
        targets = targets_of(data, bags.weights, self.criterion)
        n_rows = n_weighted_rows(data, bags.weights)
        rules = rules_of(self, data, n_rows, random_cuts=self._random_cuts, in_ensemble=True)
        sample_of = rebalancing(bags.sampler(), data.y) if self._balances_each_sample else bags.sampler()
        n_threads = thread_count(self.n_jobs)
        ranks = ranks or presort(data.table.columns, data.schema.n_levels, n_threads)
        with self._finishing(len(seeds), self.ccp_alpha) as finish:
            return grow_trees(ranks, targets, rules, seeds, sample_of, n_threads, finish)

    def _members(self) -> Iterator[BaseTree]:
        model = self._model
        settings = (
            batch.parameters | {"random_state": seed} for batch in self._batches for seed in batch.seeds
        )
        for tree, parameters in zip(model.trees, settings, strict=True):
            yield self._tree_class(**parameters)._holding(model.member(tree))


def _all_drew_from(bags: Bags, batches: list[_Batch]) -> bool:
    return {(batch.bags.n_rows, batch.bags.checksum) for batch in batches} == {(bags.n_rows, bags.checksum)}


def _in_bag(batches: list[_Batch]) -> InBag:
    samplers = [batch.bags.sampler() for batch in batches]
    draws = [
        (batch.bags, sample_of, seed)
        for batch, sample_of in zip(batches, samplers, strict=True)
        for seed in batch.seeds
    ]

    def counts(index: int) -> NDArray[np.int32]:
        bags, sample_of, seed = draws[index]
        return bags.counts(sample_of(seed))

    return counts
