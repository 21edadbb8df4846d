from dtree.engine.walk import Layout
from dtree.engine.walk_plain import PlainLayout

class ShallowLayout(Layout):
    is_usable: bool
    n_slots: int
    def __init__(self, plain: PlainLayout) -> None: ...
