"""Chooses how far to prune a tree by cross-validation: one presort, and one tree per fold for all alphas."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import Bunch

from dtree.engine.grow import grow_tree
from dtree.engine.job import Sample
from dtree.engine.nodes import Nodes, expand
from dtree.engine.predict import Predictor
from dtree.engine.pruning import keep_splits, one_alpha_per_subtree, total_at_each_alpha
from dtree.engine.ranks import presort
from dtree.engine.threads import thread_count
from dtree.engine.tree import Tree
from dtree.engine.units import impurity_degree, in_unit, tree_in_unit, unit_for
from dtree.engine.weakest_links import weakest_links
from dtree.learn.growth import columns_tried, rules_of, seed_of, targets_of
from dtree.learn.node_loss import losses_as_leaves
from dtree.learn.single import TREE_PARAMETERS, BaseTree
from dtree.learn.weights import n_weighted_rows, row_weights
from dtree.model import Model
from dtree.parameters import NONE, Allowed, Option, integer, is_integer, words
from dtree.table import TrainingData

Rows = NDArray[np.intp]

_FOLDS = Option(
    "a splitter or an iterable of (train, test) rows",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
)
CV_PARAMETERS: Allowed = {
    **{name: options for name, options in TREE_PARAMETERS.items() if name != "ccp_alpha"},
    "cv": [integer(2), NONE, _FOLDS],
    "rule": words("1se", "min"),
}
# Mean losses closer than this share are tied: what parts them is rounding.
_TIE_SHARE = 2.0**-40


class BaseTreeCV(BaseTree):
    """One tree, pruned at the alpha that does best on held-out folds.

    Attributes
    ----------
    ccp_alpha_ : float
        The chosen alpha. A plain tree with this `ccp_alpha` is the same tree.
    cv_results_ : dict of arrays
        For each subtree, from the whole tree to its root: `alpha`, `leaves`, and the `mean_loss` over the
        folds with its `standard_error`.
    """

    _plain_class: type[BaseTree]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True, *, groups: Any = None
    ) -> Self:
        """Grows the tree and prunes it. `groups` goes to the splitter. If it fails, an earlier fit stays."""
        self._check_parameters()
        data = self._read(X, y, sample_weight, self.categorical_features)
        unit = 0
        if data.classes is None and (
            unit := unit_for(data.y if data.weights is None else data.y[data.weights > 0])
        ):
            data = data._replace(y=in_unit(data.y, unit))
        grow = self._grower(data, unit)
        tree = grow(data.weights)
        nodes = expand(tree)
        node_alphas, _ = weakest_links(nodes)
        alphas = one_alpha_per_subtree(nodes, node_alphas)
        mean, error, top_alpha = self._cross_validate(data, grow, self._folds(X, data, groups), alphas)
        # Infinity stood for "the root alone". So does any alpha beyond the last of every tree.
        alphas[np.isinf(alphas)] = max(2 * top_alpha, 2 * node_alphas[0], np.finfo(float).tiny)

        best = _last_within(mean, mean.min())
        if self.rule == "1se":
            best = _last_within(mean, mean[best] + error[best])
        n_leaves = total_at_each_alpha(nodes, node_alphas, np.ones(tree.n_nodes), alphas).astype(np.intp)
        if alphas[best]:
            tree = keep_splits(tree, nodes, node_alphas > alphas[best])
        alphas = in_unit(alphas, -unit * impurity_degree(tree.family))
        mean, error = in_unit([mean, error], -2 * unit)
        self._adopt(
            Model(data.schema, [tree_in_unit(tree, -unit)], data.classes, data.y.shape[1]),
            max_features_=columns_tried(self.max_features, data.schema),
            ccp_alpha_=float(alphas[best]),
            cv_results_={"alpha": alphas, "leaves": n_leaves, "mean_loss": mean, "standard_error": error},
        )
        return self

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which an unpruned copy of this tree shrinks, and the `impurities` left."""
        plain = self._plain_class()
        plain.set_params(**{name: getattr(self, name) for name in plain.get_params().keys() - {"ccp_alpha"}})
        return plain.cost_complexity_pruning_path(X, y, sample_weight)

    def _grower(self, data: TrainingData, unit: int) -> Callable[[NDArray[np.float64] | None], Tree]:
        """A function from sample weights to the tree that a plain fit with them would grow."""
        targets = targets_of(data, row_weights(data, self.class_weight), self.criterion)
        seed, n_threads = seed_of(self.random_state), thread_count(self.n_jobs)
        least_gain = in_unit(float(self.min_impurity_decrease), unit * impurity_degree(targets.family))
        ranks = presort(data.table.columns, data.schema.n_levels, n_threads)

        def grow(sample_weight: NDArray[np.float64] | None) -> Tree:
            weights = row_weights(data._replace(weights=sample_weight), self.class_weight)
            n_rows = n_weighted_rows(data, weights)
            rules = rules_of(self, data, n_rows, random_cuts=self.splitter == "random", in_ensemble=False)
            rules = replace(rules, min_impurity_decrease=float(least_gain))
            return grow_tree(ranks, targets, rules, Sample(weights=weights), seed, n_threads)

        return grow

    def _folds(self, X: Any, data: TrainingData, groups: Any) -> Iterator[tuple[Rows, Rows]]:
        rows = np.arange(len(data.y))
        y = data.y[:, 0] if data.y.shape[1] == 1 else data.y
        if self.cv is None or is_integer(self.cv):
            if groups is not None:
                raise ValueError(
                    "A number of folds ignores groups. Pass cv=GroupKFold(...) to keep them whole."
                )
            # Rows of weight zero must not move the borders of the folds.
            X = rows = rows if data.weights is None else rows[data.weights > 0]
            y = y[rows]
        for train, test in check_cv(self.cv, y, classifier=data.classes is not None).split(X, y, groups):
            if len(train) and len(test):
                try:
                    yield rows[np.asarray(train)], rows[np.asarray(test)]
                except IndexError as error:
                    raise ValueError(f"cv gave a fold that is not a set of rows of X: {error}.") from None

    def _cross_validate(
        self,
        data: TrainingData,
        grow: Callable[[NDArray[np.float64]], Tree],
        folds: Iterator[tuple[Rows, Rows]],
        alphas: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
        """The mean and standard error of the folds' losses at each alpha, and the last alpha of any fold."""
        given = np.ones(len(data.y)) if data.weights is None else data.weights
        weights = row_weights(data._replace(weights=given), self.class_weight)
        assert weights is not None
        mean, spread = np.zeros((2, len(alphas)))
        n_folds, top_alpha = 0, 0.0
        for train, test in folds:
            if not (weights[train].any() and weights[test].any()):
                continue
            tree = grow(given * np.bincount(train, minlength=len(given)))
            nodes = expand(tree)
            node_alphas, _ = weakest_links(nodes)
            losses = total_at_each_alpha(
                nodes, node_alphas, self._losses(tree, nodes, data, test, weights), alphas
            )
            # Welford's update, as leave-one-out has too many folds to keep. `spread` is its sum's root.
            n_folds, top_alpha = n_folds + 1, max(top_alpha, node_alphas[0])
            spread = np.hypot(spread, (losses - mean) * np.sqrt(1 - 1 / n_folds))
            mean += (losses - mean) / n_folds
        if not n_folds:
            raise ValueError(
                "cv gave no fold with weighted rows both to train and to test on. If it is a generator, an "
                "earlier fit has used it up: pass a list."
            )
        return mean, spread / np.sqrt(n_folds * max(n_folds - 1, 1)), top_alpha

    def _losses(
        self, tree: Tree, nodes: Nodes, data: TrainingData, test: Rows, weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """What each node would add to the mean loss of the test rows, as a leaf."""
        leaves = Predictor([tree], data.table.n_columns).leaves(data.table.take(test), self.n_jobs)[:, 0]
        shares = weights[test] / weights[test].sum() / data.y.shape[1]
        return losses_as_leaves(nodes, leaves, data.y[test], shares, data.classes, self.loss)


def _last_within(losses: NDArray[np.float64], limit: float) -> int:
    return int(np.flatnonzero(losses <= limit + _TIE_SHARE * abs(limit))[-1])
