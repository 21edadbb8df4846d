from dtree.engine.walk import Layout
from dtree.engine.walk_packed import PackedLayout

class ToppedLayout(Layout):
    n_top_splits: int
    def __init__(self, packed: PackedLayout, rarity: int) -> None: ...
