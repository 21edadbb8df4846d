from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Tree
from dtree.engine.walk_plain import PlainLayout
from dtree.table import Table

PADDING: int

class ShapleyTrees:
    layout: PlainLayout
    def __init__(self, trees: Sequence[Tree], n_columns: int) -> None: ...

class TreeGames:
    def __init__(self, trees: ShapleyTrees, outputs: range, turns: int) -> None: ...
    def explain(
        self,
        table: Table,
        start: int,
        stop: int,
        values: NDArray[np.float64],
        is_cancelled: Callable[[], bool] | None = None,
    ) -> NDArray[np.float64]: ...
