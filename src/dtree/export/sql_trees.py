"""One tree as a CASE expression over the columns `x0`, `x1`..."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from dtree.export.skeleton import Skeleton
from dtree.export.sql_dialects import Dialect

# SQLite before 3.46 has a parser stack of 100, of which each CASE takes five and the query around it more.
MAX_NESTING = 12


class CaseWriter:
    """Nests only the smaller side of each split, so a tree of any depth nests at most log2(leaves) deep."""

    def __init__(self, dialect: Dialect, skeleton: Skeleton, constant: Callable[[Any], str]) -> None:
        self._dialect, self._skeleton, self._constant = dialect, skeleton, constant
        self._left, self._right = skeleton.left.tolist(), skeleton.right.tolist()

    def expression(self) -> str:
        return self._case(0, len(self._left), 1)

    def _case(self, node: int, stop: int, nesting: int) -> str:
        """The subtree that spans the nodes from `node` to `stop`."""
        if self._left[node] < 0:
            return self._constant(self._skeleton.outcome[node])
        indent = "\n" + "  " * (nesting + 2)
        clauses = [
            f"WHEN {' AND '.join(conditions)} THEN {result}" if conditions else f"ELSE {result}"
            for conditions, result in self._clauses(node, stop, nesting, [])
        ]
        return f"CASE{indent}{indent.join(clauses)} END"

    def _clauses(
        self, node: int, stop: int, nesting: int, given: list[str]
    ) -> Iterator[tuple[list[str], str]]:
        while (left := self._left[node]) >= 0:
            right = self._right[node]
            is_left = right - left <= stop - right
            start, end = (left, right) if is_left else (right, stop)
            conditions = [*given, self._condition(node, is_left)]
            if nesting < MAX_NESTING:
                yield conditions, self._case(start, end, nesting + 1)
            else:
                yield from self._clauses(start, end, nesting, conditions)
            node, stop = (right, stop) if is_left else (left, right)
        yield given, self._case(node, stop, nesting)

    def _condition(self, node: int, is_left: bool) -> str:
        """True for the rows that take one side, and false or NULL for the others."""
        skeleton = self._skeleton
        name, threshold = f"x{skeleton.column[node]}", float(skeleton.threshold[node])
        takes_missing = skeleton.missing_left[node] == is_left
        if math.isnan(threshold):
            codes = ", ".join(map(str, skeleton.levels(node).tolist())) or "-1"
            test = f"{name} {'NOT IN' if takes_missing else 'IN'} ({codes})"
        elif threshold == math.inf and not skeleton.missing_left[node]:
            return f"{name} IS NOT NULL" if is_left else f"{name} IS NULL"
        else:
            test = f"{name} {'<=' if is_left else '>'} {self._dialect.real(threshold)}"
        return f"({test} OR {name} IS NULL)" if takes_missing else test
