"""The losses that pruning judges a tree by, for every node at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.held_out import node_losses
from dtree.engine.nodes import Nodes

CLASS_LOSSES = ("brier", "error")
VALUE_LOSSES = ("squared_error",)


def losses_as_leaves(
    nodes: Nodes,
    leaves: NDArray[np.intp],
    y: NDArray[Any],
    weights: NDArray[np.float64],
    classes: Sequence[NDArray[Any]] | None,
    loss: str,
) -> NDArray[np.float64]:
    """Per node: the weighted loss of the rows that pass it, if it were their leaf. Outputs are added up."""
    if classes is None:
        totals = node_losses(nodes, leaves, weights, nodes.value, values=y)
    else:
        totals = np.zeros(len(nodes.value))
        outputs = np.split(nodes.value, np.cumsum([len(labels) for labels in classes])[:-1], axis=1)
        for shares, labels in zip(outputs, y.T, strict=True):
            places = np.where(labels < 0, np.int32(shares.shape[1]), labels)
            totals += node_losses(nodes, leaves, weights, _costs(shares, loss), labels=places)
    return totals


def _costs(shares: NDArray[np.float64], loss: str) -> NDArray[np.float64]:
    """Nodes by classes: the loss of one row. A last column serves labels that the tree does not know."""
    n_nodes, n_classes = shares.shape
    costs = np.ones((n_nodes, n_classes + 1))
    if loss == "error":
        costs[np.arange(n_nodes), shares.argmax(axis=1)] = 0
        return costs
    costs += np.einsum("nc,nc->n", shares, shares)[:, None]
    costs[:, :-1] -= 2 * shares
    # scikit-learn's brier_score_loss counts only one of two classes.
    return costs / 2 if n_classes <= 2 else costs
