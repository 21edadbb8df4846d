from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Tree

def paths_to(
    leaves: NDArray[np.intp], trees: Sequence[Tree]
) -> tuple[NDArray[np.int32], NDArray[np.intp], NDArray[np.intp]]: ...
