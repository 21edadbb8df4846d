import numpy as np
from numpy.typing import NDArray

from dtree.engine.resume_copies import Copies
from dtree.engine.walk import Layout
from dtree.engine.walk_plain import PlainLayout

MOST_SWAPS: int

def renumbering(layout: Layout) -> NDArray[np.uint32]: ...

class Resumer:
    def __init__(self, plain: PlainLayout, number_of: NDArray[np.uint32], copies: Copies) -> None: ...
    def add_up(
        self, totals: NDArray[np.float64], changes: NDArray[np.float64], held_out: NDArray[np.uint8] | None
    ) -> None: ...
