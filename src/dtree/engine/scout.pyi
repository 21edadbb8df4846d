from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.bins import BinnedTable
from dtree.engine.planner import Planner
from dtree.engine.shapers import HistogramRules

_Floats = NDArray[np.float64]

class Scout(Planner):
    least_gain: float
    units: dict[str, Any]
    measures: _Floats
    n_awaited: int
    def __init__(
        self,
        table: BinnedTable,
        rules: HistogramRules,
        n_rows: int,
        total_weight: float,
        measures: _Floats,
        seed: int,
        min_hessian: float,
        likely_gain: float,
    ) -> None: ...
    def receive(self, histograms: NDArray[np.int32]) -> None: ...
    def orders(self) -> bytes: ...
    def finish(self) -> tuple[tuple[NDArray[Any], ...], bytes, NDArray[np.int32]]: ...
    def newton_steps(self, sums: NDArray[np.int64]) -> tuple[_Floats, _Floats]: ...
