from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import sparray

class RankTable:
    n_rows: int
    n_columns: int
    def column(self, index: int) -> tuple[NDArray[np.unsignedinteger], NDArray[np.float64]]: ...

def presort(
    columns: NDArray[Any] | Sequence[NDArray[Any]] | sparray, n_levels: NDArray[np.int32], n_threads: int
) -> RankTable: ...
def rank_columns(
    columns: NDArray[Any] | Sequence[NDArray[Any]], n_threads: int
) -> list[tuple[NDArray[np.uint8], NDArray[np.float64]]]: ...
def table_of_ranked(
    ranked: list[tuple[NDArray[Any], ...]], n_levels: NDArray[np.int32], n_rows: int, n_threads: int
) -> RankTable: ...
