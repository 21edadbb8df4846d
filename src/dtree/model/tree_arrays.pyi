from collections.abc import Sequence

from dtree.engine.tree import Tree
from dtree.model.packing import Packed

def join_trees(trees: Sequence[Tree], narrow: bool = ...) -> dict[str, Packed]: ...
def split_trees(arrays: dict[str, Packed]) -> list[Tree]: ...
