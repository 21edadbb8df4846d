import numpy as np
from numpy.typing import NDArray

from dtree.engine.walk_plain import PlainLayout

TILE_ROWS: int
PADDING: int

class TreeGames:
    def __init__(self, layout: PlainLayout, outputs: NDArray[np.intp]) -> None: ...
    def add(
        self,
        tree: int,
        weight: NDArray[np.float64],
        tiles: NDArray[np.float64],
        n_rows: int,
        base: NDArray[np.float64],
        credit: NDArray[np.float64],
    ) -> None: ...
