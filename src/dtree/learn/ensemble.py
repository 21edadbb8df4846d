"""Fits a forest, for classes or for values."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dtree.engine.grow import grow_trees
from dtree.engine.pruning import prune
from dtree.engine.ranks import presort
from dtree.engine.threads import thread_count
from dtree.engine.tree import Tree
from dtree.learn.bags import Bags, rebalancing
from dtree.learn.base import ModelEstimator, SequenceOfMembers
from dtree.learn.calibration import calibrator_of
from dtree.learn.growth import GROWTH_PARAMETERS, rules_of, seed_of, targets_of
from dtree.learn.out_of_bag import out_of_bag_attributes
from dtree.learn.single import BaseTree
from dtree.learn.weights import n_weighted_rows, row_weights
from dtree.model import Model
from dtree.parameters import FLAG, FUNCTION, NONE, Allowed, fraction, integer, is_integer
from dtree.table import TrainingData

FOREST_PARAMETERS: Allowed = {
    **GROWTH_PARAMETERS,
    "n_estimators": [integer(1)],
    "bootstrap": [FLAG],
    "max_samples": [NONE, integer(1), fraction(below=np.inf)],
    "oob_score": [FLAG, FUNCTION],
    "verbose": [integer(0), FLAG],
    "warm_start": [FLAG],
}
_HANDED_TO_TREES = [*GROWTH_PARAMETERS, "criterion", "monotonic_cst", "categorical_features"]


class _Batch(NamedTuple):
    """How the trees of one call to `fit` were grown. Each warm start adds another."""

    seeds: list[int]
    bags: Bags
    parameters: dict[str, Any]


class BaseForest(SequenceOfMembers, ModelEstimator):
    """Trees grown side by side on one presort."""

    _tree_class: ClassVar[type[BaseTree]]
    _random_cuts: ClassVar[bool]
    _batches: list[_Batch]
    _seed: int

    estimator_params = tuple(_HANDED_TO_TREES)
    class_weight: Any = None
    voting = "soft"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grows the forest on an array or a data frame. If that fails, an earlier fit stays whole."""
        self._check_parameters()
        earlier = getattr(self, "model_", None) if self.warm_start else None
        data = self._read(X, y, sample_weight, self.categorical_features, earlier)
        trees, batches = (list(earlier.trees), self._batches) if earlier else ([], [])
        # A generator is asked only once, so that a warm start continues the same series of trees.
        seed = self._seed if earlier and not is_integer(self.random_state) else seed_of(self.random_state)
        # 32 bits each, which any use of a member's random_state accepts.
        seeds = np.random.SeedSequence(seed).generate_state(self.n_estimators)[len(trees) :].tolist()

        weights = row_weights(data, None if self._balances_each_sample else self.class_weight)
        bags = Bags.of(data, weights, self.bootstrap, self.max_samples)
        if earlier:
            self._check_warm_start(len(trees), bags)
        if seeds:
            trees += self._grow(data, bags, seeds)
            batches = [
                *batches,
                _Batch(seeds, bags, {name: getattr(self, name) for name in _HANDED_TO_TREES}),
            ]
        combine = "vote" if self.voting == "hard" else "mean"
        model = Model(data.schema, trees, data.classes, data.y.shape[1], combine)
        if data.classes is None and self.bootstrap and _all_drew_from(bags, batches):
            model = replace(model, calibrator=calibrator_of(model.trees, data, partial(_in_bag, batches)))

        scores = {}
        if self.oob_score:
            combined = model.out_of_bag(data.table, _in_bag(batches), thread_count(self.n_jobs))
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

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the rows that it grew on, in order and as often as they were drawn."""
        n_trees = len(self._model.trees)
        drawn = map(self._in_bag(), range(n_trees))
        return [np.arange(len(counts), dtype=np.int32).repeat(counts) for counts in drawn]

    def __len__(self) -> int:
        return len(self._model.trees)

    def _all_bags(self) -> list[Bags]:
        return [batch.bags for batch in self._batches]

    def _in_bag(self) -> Callable[[int], NDArray[np.int32]]:
        return _in_bag(self._batches)

    @property
    def _balances_each_sample(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False: every tree then has every row.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score is only available if bootstrap=True: otherwise no row is out of bag.")

    def _check_warm_start(self, n_trees: int, bags: Bags) -> None:
        if self.n_estimators < n_trees:
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the {n_trees} trees that warm_start keeps. "
                "Raise it, or set warm_start=False to start again."
            )
        if self.oob_score and not _all_drew_from(bags, self._batches):
            raise ValueError(
                "oob_score needs the rows that every tree grew on, but warm_start keeps trees of other data. "
                "Set oob_score=False, and score the forest on held-out rows."
            )
        if self.n_estimators == n_trees:
            warnings.warn("warm_start adds no tree unless n_estimators is raised.", stacklevel=3)

    def _grow(self, data: TrainingData, bags: Bags, seeds: list[int]) -> list[Tree]:
        targets = targets_of(data, bags.weights, self.criterion)
        n_rows = n_weighted_rows(data, bags.weights)
        rules = rules_of(self, data, n_rows, random_cuts=self._random_cuts, in_ensemble=True)
        sample_of = rebalancing(bags.sampler(), data.y) if self._balances_each_sample else bags.sampler()
        n_threads = thread_count(self.n_jobs)
        ranks = presort(data.table.columns, data.schema.n_levels, n_threads)
        bar = tqdm(desc=type(self).__name__, total=len(seeds), unit="tree") if self.verbose else None

        def finish(tree: Tree) -> Tree:
            if bar is not None:
                bar.update()
            return prune(tree, self.ccp_alpha)

        try:
            return grow_trees(ranks, targets, rules, seeds, sample_of, n_threads, finish)
        finally:
            if bar is not None:
                bar.close()

    def _members(self) -> Iterator[BaseTree]:
        model = self._model
        settings = (
            batch.parameters | {"random_state": seed} for batch in self._batches for seed in batch.seeds
        )
        for tree, parameters in zip(model.trees, settings, strict=True):
            member = replace(model, trees=[tree], combine="mean", calibrator=None)
            yield self._tree_class(**parameters)._holding(member)


def _all_drew_from(bags: Bags, batches: list[_Batch]) -> bool:
    return {(batch.bags.n_rows, batch.bags.checksum) for batch in batches} == {(bags.n_rows, bags.checksum)}


def _in_bag(batches: list[_Batch]) -> Callable[[int], NDArray[np.int32]]:
    """A function from a tree's index to how often it drew each row."""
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
