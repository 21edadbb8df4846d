from collections.abc import Sequence

from dtree.engine.tree import Tree
from dtree.engine.walk import Layout

class ShallowLayout(Layout):
    is_usable: bool
    n_slots: int
    def __init__(self, trees: Sequence[Tree], n_columns: int) -> None: ...
