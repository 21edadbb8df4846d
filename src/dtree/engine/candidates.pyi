from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.job import Rules, Sample, Targets
from dtree.engine.ranks import RankTable

class Cuts(NamedTuple):
    column: int
    missing_left: bool
    order: NDArray[np.int32]
    n_left: NDArray[np.intp]
    threshold: NDArray[np.float64]
    gain: NDArray[np.float64]

def list_cuts(table: RankTable, targets: Targets, rules: Rules, sample: Sample) -> list[Cuts]: ...
