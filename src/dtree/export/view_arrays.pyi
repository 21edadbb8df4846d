from typing import Any

from numpy.typing import NDArray

from dtree.engine.tree import Splits

def split_arrays(splits: Splits) -> dict[str, NDArray[Any]]: ...
def read_only(array: NDArray[Any]) -> NDArray[Any]: ...
