from collections.abc import Sequence

from dtree.engine.tree import Tree

class LeafValues:
    width: int
    def __init__(self, trees: Sequence[Tree], width: int) -> None: ...
