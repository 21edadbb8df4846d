import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes

def weakest_links(nodes: Nodes) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
