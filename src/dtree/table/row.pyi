from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.table.convert import Converter

def convert_row(converters: list[Converter], values: Sequence[Any]) -> NDArray[np.float64]: ...
