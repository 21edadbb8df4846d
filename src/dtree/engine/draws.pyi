import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def draw_weights(weights: _Floats | None, n_rows: int, n_fitted: int, n_drawn: int, seed: int) -> _Floats: ...
def draw_counts(weights: _Floats, n_draws: int, seed: int) -> NDArray[np.int32]: ...
