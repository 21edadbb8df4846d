import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def limit_steps(steps: _Floats, bounds: _Floats | None, longest: float, learning_rate: float) -> None: ...
def sum_upwards(column: NDArray[np.int32], weights: _Floats, steps: _Floats) -> None: ...
