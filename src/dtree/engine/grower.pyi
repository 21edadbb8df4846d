import threading
from typing import Any

from numpy.typing import NDArray

from dtree.engine.branch import Branch
from dtree.engine.job import Rules, Targets
from dtree.engine.ranks import RankTable

def make_criterion(targets: Targets, rules: Rules, n_rows: int) -> object: ...

class Grower:
    def __init__(
        self, table: RankTable, targets: Targets, rules: Rules, cancelled: threading.Event
    ) -> None: ...
    def grow(self, branch: Branch) -> tuple[NDArray[Any], ...]: ...
    def fork(self, branch: Branch) -> tuple[tuple[NDArray[Any], ...], list[Branch]]: ...
