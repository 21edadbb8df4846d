from typing import Any

import numpy as np
from numpy.typing import NDArray

_Columns = NDArray[Any] | list[NDArray[Any]]

class Layout:
    n_trees: int
    n_nodes: int
    n_columns: int
    block_rows: int
    most_steps: int
    def mean(self, columns: _Columns, totals: NDArray[np.float64], start: int, stop: int) -> None: ...
    def add(
        self,
        columns: _Columns,
        totals: NDArray[np.float64],
        n_groups: int,
        start: int,
        stop: int,
        trees: range | None = None,
    ) -> None: ...
    def add_held_out(
        self,
        columns: _Columns,
        totals: NDArray[np.float64],
        first_tree: int,
        bits: NDArray[np.uint8],
        start: int,
        stop: int,
    ) -> None: ...
    def apply(self, columns: _Columns, leaves: NDArray[np.intp], start: int, stop: int) -> None: ...
