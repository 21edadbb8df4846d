from collections.abc import Sequence

from dtree.engine.tree import Tree
from dtree.engine.walk import Layout

class PlainLayout(Layout):
    mean_steps: float
    largest: int
    n_columns_asked: int
    def __init__(self, trees: Sequence[Tree], n_columns: int) -> None: ...
