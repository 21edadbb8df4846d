"""Lets columns with few values share a byte, so that a row costs one addition for all of them.

A bundle numbers the combinations of bins that occur. Its columns' histograms follow exactly from that of the
numbers, so bundling changes no tree.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.bin_search import join_codes

# Unbundling runs once per node, and a typical node saves an addition for each of this share of all rows.
_ROWS_PER_ENTRY = 48
_MAX_BUNDLED_BINS = 64
# A column tries to join only the latest bundles, since related columns are mostly neighbours.
_OPEN_BUNDLES = 3


class Bundle(NamedTuple):
    columns: list[int]
    codes: NDArray[np.uint8]
    """Per row."""
    bins: NDArray[np.uint8]
    """Codes by columns."""


def bundle_columns(bins: NDArray[np.uint8], n_bins: dict[int, int]) -> list[Bundle]:
    """Bundles the columns that `n_bins` lists. `bins` is columns by rows."""
    budget = bins.shape[1] // _ROWS_PER_ENTRY
    single: list[Bundle] = []
    shared: list[Bundle] = []
    for column, size in n_bins.items():
        alone = Bundle([column], bins[column], np.arange(size, dtype=np.uint8)[:, np.newaxis])
        if size > min(_MAX_BUNDLED_BINS, budget // 4):
            single.append(alone)
            continue
        for place in range(len(shared))[: -_OPEN_BUNDLES - 1 : -1]:
            if joined := _join(shared[place], alone, budget):
                shared[place] = joined
                break
        else:
            shared.append(alone)
    return single + shared


def _join(bundle: Bundle, alone: Bundle, budget: int) -> Bundle | None:
    if (found := join_codes(bundle.codes, alone.codes, budget)) is None:
        return None
    codes, pairs = found
    joined = Bundle(
        bundle.columns + alone.columns, codes, np.column_stack([bundle.bins[pairs[:, 0]], pairs[:, 1]])
    )
    return joined if _cost(joined) - _cost(bundle) <= budget else None


def _cost(bundle: Bundle) -> int:
    """The additions that unbundling takes. Each column's commonest bin gets what the others leave."""
    if len(bundle.columns) == 1:
        return 0
    return len(bundle.bins) + sum(len(bins) - int(np.bincount(bins).max()) for bins in bundle.bins.T)
