from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dtree.engine.binning import ColumnBins
from dtree.table import Table

class BinnedTable:
    n_rows: int
    n_sources: int
    n_columns: int
    n_bytes: int
    n_panels: int
    histogram_size: int
    def __init__(
        self,
        bins: NDArray[np.uint8],
        column_bins: list[ColumnBins],
        n_parts: int,
        is_shard: bool = False,
        stow: Callable[[NDArray[np.uint8]], NDArray[np.uint8]] | None = None,
    ) -> None: ...

def encode_tables(
    tables: Sequence[Table], column_bins: list[ColumnBins], n_threads: int
) -> NDArray[np.uint8]: ...
