"""Which columns a Model relies on."""

import numpy as np
from numpy.typing import NDArray

from dtree.engine.decreases import as_shares, impurity_decrease
from dtree.engine.units import with_safe_gains
from dtree.model import Model
from dtree.table.derived import to_sources


def impurity_importance(model: Model) -> NDArray[np.float64]:
    """Each column's share of a tree's fall in impurity, averaged over the trees. Zeros if none splits."""
    n_columns = model.schema.n_all_columns
    if model.combine == "sum":  # a booster's late trees explain little, and count for as little
        totals = impurity_decrease(model.trees, n_columns)
    else:
        weights = [1.0] * len(model.trees) if model.tree_weights is None else model.tree_weights.tolist()
        totals = impurity_decrease([with_safe_gains(tree)[0] for tree in model.trees], n_columns, weights)
    return as_shares(to_sources(totals, model.schema.derived))
