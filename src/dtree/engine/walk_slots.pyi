from dtree.engine.walk_plain import PlainLayout

class Slots:
    size: int
    are_enough: bool
    def __init__(self, plain: PlainLayout, for_packing: bool = True) -> None: ...
