from collections.abc import Sequence

from dtree.engine.tree import Tree
from dtree.engine.walk import Layout
from dtree.engine.walk_plain import PlainLayout
from dtree.engine.walk_slots import Slots

class PackedLayout(Layout):
    n_detours: int
    def __init__(self, plain: PlainLayout, slots: Slots, trees: Sequence[Tree]) -> None: ...
