from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.bins import BinnedTable
from dtree.engine.gradients import Gradients

_Ints = NDArray[np.int32]

class Workbench:
    def __init__(self, histogram_size: int) -> None: ...

class ShardTree:
    def __init__(self, table: BinnedTable, spare: _Ints, n_weighted: int) -> None: ...
    def clear(self) -> None: ...
    def start(
        self, gradients: Gradients, units: dict[str, Any], first_row: int, bench: Workbench, total: _Ints
    ) -> None: ...
    def follow(self, orders: bytes, bench: Workbench | None = None, totals: _Ints | None = None) -> None: ...
    def label(self, leaves: _Ints) -> None: ...
