from dtree.engine.walk import Layout
from dtree.engine.walk_plain import PlainLayout

class SparseLayout(Layout):
    def __init__(self, plain: PlainLayout) -> None: ...
