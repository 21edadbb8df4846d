from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Tree

def impurity_decrease(
    trees: Iterable[Tree], n_columns: int, scales: Sequence[float] | None = None
) -> NDArray[np.float64]: ...
def as_shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]: ...
