from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.tree import Tree

class Nodes(NamedTuple):
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    depth: NDArray[np.int32]
    column: NDArray[np.int32]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    level_start: NDArray[np.int64]
    level_stop: NDArray[np.int64]
    n_rows: NDArray[np.int32]
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]
    decrease: NDArray[np.float64]
    @property
    def gain(self) -> NDArray[np.float64]: ...

def link(column: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]: ...
def statistics(
    tree: Tree, with_values: bool = ...
) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def expand(tree: Tree, with_values: bool = True) -> Nodes: ...
def largest_magnitude(arrays: Iterable[NDArray[np.float64]]) -> float: ...
def largest_prediction(trees: Iterable[Tree]) -> float: ...
