from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.table.derived import Derived
from dtree.table.table import Floats, Table

class Deriver:
    def __init__(self, derived: Sequence[Derived]) -> None: ...
    def columns(self, table: Table) -> NDArray[np.float64]: ...
    def widened_row(self, row: Floats) -> NDArray[np.float64]: ...
