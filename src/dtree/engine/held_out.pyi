import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes

def node_losses(
    nodes: Nodes,
    leaves: NDArray[np.intp],
    weights: NDArray[np.float64],
    table: NDArray[np.float64],
    values: NDArray[np.float64] | None = None,
    labels: NDArray[np.int32] | None = None,
) -> NDArray[np.float64]: ...
def useful_splits(nodes: Nodes, losses: NDArray[np.float64]) -> NDArray[np.bool_]: ...
