import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def quantile(values: _Floats, weights: _Floats | None, share: float, averages: bool = True) -> float: ...
def leaf_quantiles(
    values: _Floats,
    weights: _Floats | None,
    leaves: NDArray[np.int32],
    n_nodes: int,
    share: float,
    averages: bool = True,
) -> _Floats: ...
