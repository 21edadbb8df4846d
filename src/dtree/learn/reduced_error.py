"""Pruning against validation rows."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from dtree.engine.held_out import useful_splits
from dtree.engine.nodes import expand
from dtree.engine.pruning import keep_splits
from dtree.engine.units import in_unit, light_weights, unit_for
from dtree.explaining.source import is_one_tree, model_of
from dtree.learn.node_loss import CLASS_LOSSES, VALUE_LOSSES, losses_as_leaves
from dtree.learn.single import BaseTree
from dtree.model.held_out import read_held_out
from dtree.parameters import NONE, check_parameters, words


def prune_reduced_error(
    tree: Any, X_val: Any, y_val: Any, *, loss: str | None = None, sample_weight: Any = None
) -> Any:
    """A copy of `tree`, cut back to the smallest subtree with the least loss on the validation rows.

    Leaves keep predicting from the training rows. A branch that no validation row reaches is cut.

    Parameters
    ----------
    tree : fitted tree estimator, or a Model with one tree
        It is left as it is. The result is of the same kind.
    X_val, y_val : rows that the tree did not grow on
    loss : "brier", "error", "squared_error" or None
        None is the Brier score for classes and squared error for regression.
    sample_weight : a weight for each validation row, or None

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [3], [4], [5], [6], [7]], list("aaabbab"))
    >>> pruned = prune_reduced_error(tree, [[2], [4], [6]], list("abb"))
    >>> tree.get_n_leaves(), pruned.get_n_leaves()
    (4, 2)
    """
    model = model_of(tree)
    if not is_one_tree(model) or not (tree is model or isinstance(tree, BaseTree)):
        raise ValueError(
            "prune_reduced_error takes a single tree, not an ensemble. Prune a forest with ccp_alpha, "
            "or pass one of its estimators_."
        )
    losses = VALUE_LOSSES if model.classes is None else CLASS_LOSSES
    check_parameters("prune_reduced_error", {"loss": loss}, {"loss": [*words(*losses), NONE]})
    data, y = read_held_out(model, X_val, y_val, sample_weight)
    weights = np.ones(len(y)) if data.weights is None else light_weights(data.weights)

    leaves = model.leaves(data.table, getattr(tree, "n_jobs", None))
    nodes = expand(model.trees[0])
    judged = nodes
    if model.classes is None and (unit := unit_for(nodes.value, y[weights > 0])):
        judged, y = nodes._replace(value=in_unit(nodes.value, unit)), in_unit(y, unit)
    as_leaves = losses_as_leaves(judged, leaves[:, 0], y, weights, model.classes, loss or losses[0])
    pruned = replace(model, trees=[keep_splits(model.trees[0], nodes, useful_splits(nodes, as_leaves))])
    return copy.copy(tree)._holding(pruned) if isinstance(tree, BaseTree) else pruned
