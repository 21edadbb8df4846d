from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Tree

def check_tree(tree: Tree, n_levels: NDArray[np.int32]) -> None: ...
def check_amounts(trees: Iterable[Tree], lowest: float, highest: float) -> None: ...
