import numpy as np
from numpy.typing import NDArray

from dtree.engine.ranks import RankTable
from dtree.engine.tree import Splits

def route_rows(splits: Splits, ranks: RankTable) -> NDArray[np.int32]: ...
