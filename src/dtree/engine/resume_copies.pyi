from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.walk import Layout
from dtree.engine.walk_slots import Slots

class Copies:
    def __init__(
        self,
        layout: Layout,
        slots: Slots | None,
        own: NDArray[Any],
        columns: NDArray[np.intp],
        swapped: NDArray[Any],
    ) -> None: ...
