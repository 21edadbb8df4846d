import numpy as np
from numpy.typing import NDArray

from dtree.engine.job import Sample

class Bootstrap:
    def __init__(self, n_rows: int, weights: NDArray[np.float64] | None, n_draws: int) -> None: ...
    def sample(self, seed: int) -> Sample: ...
