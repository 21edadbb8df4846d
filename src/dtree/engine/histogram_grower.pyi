from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.bins import BinnedTable
from dtree.engine.gradients import Gradients
from dtree.engine.planner import Planner
from dtree.engine.shapers import HistogramRules

class HistogramGrower(Planner):
    leaves: NDArray[np.int32]
    def __init__(
        self, table: BinnedTable, gradients: Gradients, rules: HistogramRules, shards_rows: bool
    ) -> None: ...
    def grow(self, seed: int, min_hessian: float) -> tuple[NDArray[Any], ...]: ...
