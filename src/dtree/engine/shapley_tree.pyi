from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Tree
from dtree.engine.walk_plain import PlainLayout

TILE_ROWS: int
PADDING: int

def keep_asked_columns(layout: PlainLayout) -> NDArray[np.intp]: ...

class TreeGames:
    def __init__(self, layout: PlainLayout, trees: Sequence[Tree], outputs: Sequence[int]) -> None: ...
    def add(
        self,
        indices: range,
        tiles: NDArray[np.float64],
        n_rows: int,
        base: NDArray[np.float64],
        credit: NDArray[np.float64],
    ) -> None: ...
