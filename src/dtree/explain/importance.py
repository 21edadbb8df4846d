"""Which columns a Model relies on."""

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import impurity_decrease
from dtree.model import Model


def impurity_importance(model: Model) -> NDArray[np.float64]:
    """Each column's share of a tree's fall in impurity, averaged over the trees. Zeros if none splits."""
    n_columns = len(model.schema.columns)
    totals = np.zeros(n_columns)
    for tree in model.trees:
        totals += _as_shares(impurity_decrease(tree, n_columns))
    return _as_shares(totals)


def _as_shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    total = amounts.sum()
    return amounts / total if total > 0 else np.zeros_like(amounts)
