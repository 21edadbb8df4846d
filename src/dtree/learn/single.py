"""Fits one tree, for classes or for values."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from dtree.engine.grow import grow_tree
from dtree.engine.job import Sample
from dtree.engine.nodes import link
from dtree.engine.pruning import prune, pruning_path
from dtree.engine.ranks import presort
from dtree.engine.threads import thread_count
from dtree.export.tree_view import TreeView
from dtree.learn.base import ModelEstimator
from dtree.learn.growth import GROWTH_PARAMETERS, columns_tried, rules_of, seed_of, targets_of
from dtree.learn.weights import n_weighted_rows, row_weights
from dtree.model import Model
from dtree.parameters import Allowed, words

TREE_PARAMETERS: Allowed = {**GROWTH_PARAMETERS, "splitter": words("best", "random")}


class BaseTree(ModelEstimator):
    """One tree.

    `check_input=False` is accepted and changes nothing. In scikit-learn it skips converting X to float32 and
    searching it for infinity. Here neither is done anyway, and the compiled code relies on the other checks.

    Attributes
    ----------
    max_features_ : int
        How many columns a node tries.
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grows the tree on an array or a data frame. If that fails, an earlier fit stays whole."""
        self._check_parameters()
        data = self._read(X, y, sample_weight, self.categorical_features)
        weights = row_weights(data, self.class_weight)
        targets = targets_of(data, weights, self.criterion)
        n_rows = n_weighted_rows(data, weights)
        rules = rules_of(self, data, n_rows, random_cuts=self.splitter == "random", in_ensemble=False)

        n_threads = thread_count(self.n_jobs)
        ranks = presort(data.table.columns, data.schema.n_levels, n_threads)
        tree = grow_tree(
            ranks, targets, rules, Sample(weights=weights), seed_of(self.random_state), n_threads
        )
        return self._holding(Model(data.schema, [prune(tree, self.ccp_alpha)], data.classes, data.y.shape[1]))

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The label or number for each row of X; for several outputs, rows by outputs."""
        return super().predict(X)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The leaf that each row reaches, as its number in `tree_`."""
        return self._model.apply(X, self.n_jobs)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by the nodes that they pass."""
        return self._model.decision_path(X, self.n_jobs)[0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which an unpruned copy of this tree shrinks, and the `impurities` left."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned.model_.trees[0])
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The number of splits on the longest way from the root to a leaf."""
        return int(link(self._model.trees[0].splits.column)[2].max())

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._model.trees[0].n_leaves

    @property
    def tree_(self) -> TreeView:
        """The nodes, as read-only arrays under scikit-learn's names."""
        # Loops over nodes read this again and again.
        known = getattr(self, "_views", {}).get("tree")
        return known or self._view("tree", lambda: TreeView(self._model))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted tree draws itself."""
        bundle = super()._repr_mimebundle_(**options)
        if hasattr(self, "model_") and "text/html" in bundle:
            from dtree.explaining.diagrams import notebook_picture

            bundle["text/html"] = notebook_picture(self)
        return bundle

    def _holding(self, model: Model) -> Self:
        self._adopt(model, max_features_=columns_tried(self.max_features, model.schema))
        return self
