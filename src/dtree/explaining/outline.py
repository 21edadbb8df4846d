"""One tree as rules and pictures see it: what holds at each node, and what it predicts."""

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import expand
from dtree.explaining.conditions import BELOW_INFINITY, EXACT_DIGITS, FEW_LEVELS, Conditions
from dtree.explaining.wording import Names, amount, digits_for, listed
from dtree.model import Model
from dtree.table.derived import Lookup


class Region(NamedTuple):
    """The values of one column that get past some splits. A level never seen counts as missing."""

    missing: bool = True
    above: float | None = None
    up_to: float = math.inf
    levels: frozenset[int] = frozenset()
    """In a column of levels, those that fare differently from a missing value."""

    def __and__(self, other: "Region") -> "Region":
        if self.missing == other.missing:
            levels = self.levels | other.levels if self.missing else self.levels & other.levels
        else:
            levels = other.levels - self.levels if self.missing else self.levels - other.levels
        above = max((each.above for each in (self, other) if each.above is not None), default=None)
        return Region(self.missing and other.missing, above, min(self.up_to, other.up_to), levels)


class Phrase(NamedTuple):
    """A condition on one column, in the parts that a page may set in different type."""

    name: str
    test: str
    or_missing: bool = False
    lead: str = ""

    def __str__(self) -> str:
        return f"{self.lead}{self.name} {self.test}{' (or missing)' if self.or_missing else ''}"


Path = dict[int, Region]
"""By column, in the order in which the tree first asks about them."""


def subtree_stop(rights: Sequence[int] | NDArray[np.int32], node: int) -> int:
    """The node after this one's subtree, given each node's right child."""
    while rights[node] >= 0:
        node = int(rights[node])
    return node + 1


class Outline:
    """A Model of one tree, spelled out. Its thresholds have up to so many significant `digits`."""

    def __init__(self, model: Model, names: Names, digits: int = EXACT_DIGITS) -> None:
        self.model, self.names = model, names
        self.nodes = nodes = expand(model.trees[0])
        self._conditions = Conditions(model.schema.all_columns, nodes.column, nodes.threshold, digits=digits)
        self._n_levels = model.schema.n_levels.tolist()
        self._rights = nodes.right.tolist()
        derived = enumerate(model.schema.derived, model.n_features_in_)
        self._never_missing = {index for index, each in derived if isinstance(each, Lookup)}
        self.is_weighted = not np.array_equal(nodes.weight, nodes.n_rows)
        outputs = model.by_output(nodes.value) if names.classes else []
        self.chosen = np.array([shares.argmax(axis=1) for shares in outputs]).reshape(-1, len(nodes.left)).T
        """Nodes by outputs: the likeliest class. For regression it has no columns."""
        self._extra_digits = [] if names.classes else [digits_for(values, 0) for values in nodes.value.T]

    @cached_property
    def _purities(self) -> NDArray[np.float64]:
        return np.mean([shares.max(axis=1) for shares in self.model.by_output(self.nodes.value)], axis=0)

    def prediction(self, node: int) -> Any:
        """What `predict` returns for a row that ends here."""
        predicted = self.model.decide(self.nodes.value[node : node + 1])
        return predicted[0] if predicted.dtype.kind in "mM" else predicted.tolist()[0]

    def outcome(self, node: int, digits: int = 4) -> str:
        if self.names.classes:
            outputs = zip(self.names.classes, self.chosen[node].tolist(), strict=True)
            return ", ".join([labels[code] for labels, code in outputs])
        values = zip(self.nodes.value[node].tolist(), self._extra_digits, strict=True)
        return "; ".join(amount(value, digits + extra) for value, extra in values)

    def purity(self, node: int) -> float | None:
        """The share of the node's weight that has its class, as a mean over outputs."""
        return self._purities.item(node) if self.names.classes else None

    def training_score(self) -> float:
        """The accuracy, or under squared error the R², on the rows that the tree grew on."""
        nodes = self.nodes
        if not self.names.classes:
            return float(nodes.decrease.sum() / nodes.impurity[0]) if nodes.impurity[0] > 0 else 1.0
        is_leaf = nodes.left < 0
        return float(np.average(self._purities[is_leaf], weights=nodes.weight[is_leaf]))

    def children(self, node: int) -> list[tuple[int, Region]]:
        """The left and the right child, each with the values that lead to it."""
        nodes, column = self.nodes, self.nodes.column.item(node)
        threshold, missing_left = nodes.threshold.item(node), bool(nodes.missing_left[node])
        if not self._n_levels[column]:
            left, right = Region(missing_left, None, threshold), Region(not missing_left, threshold)
        else:
            if math.isnan(threshold):
                codes = self.model.trees[0].splits.levels[nodes.level_start[node] : nodes.level_stop[node]]
            else:
                every = np.arange(self._n_levels[column], dtype=np.int32)
                codes = every[(every <= threshold) != missing_left]
            levels = frozenset(codes.tolist())
            left, right = Region(missing_left, levels=levels), Region(not missing_left, levels=levels)
        return [(node + 1, left), (self._rights[node], right)]

    def paths(self, is_end: NDArray[np.bool_]) -> Iterator[tuple[int, Path]]:
        """The first marked node on each way down, from left to right, with all that holds there."""
        waiting: list[tuple[int, Path]] = [(0, {})]
        while waiting:
            node, path = waiting.pop()
            if is_end[node]:
                yield node, path
            else:
                waiting += self._steps(node, path)[::-1]

    def path_to(self, end: int) -> Path:
        node, path = 0, Path()
        while node != end:
            node, path = self._steps(node, path)[int(end >= self.nodes.right[node])]
        return path

    def _steps(self, node: int, path: Path) -> list[tuple[int, Path]]:
        column = int(self.nodes.column[node])
        so_far = path.get(column, Region())
        return [(child, path | {column: so_far & region}) for child, region in self.children(node)]

    def settled(self) -> NDArray[np.bool_]:
        """Marks the leaves, and the nodes under which every leaf predicts the node's own class."""
        nodes = self.nodes
        is_settled = nodes.left < 0
        if self.names.classes:
            agrees = (self.chosen[nodes.left] == self.chosen) & (self.chosen[nodes.right] == self.chosen)
            for node in np.flatnonzero(agrees.all(axis=1) & ~is_settled)[::-1].tolist():
                is_settled[node] = is_settled[nodes.left[node]] and is_settled[nodes.right[node]]
        return is_settled

    def main_splits(self, max_leaves: int | None, max_depth: int | None) -> set[int]:
        """The splits to show within these limits, taken from the top by how much they gain."""
        nodes = self.nodes
        is_allowed = (nodes.left >= 0) & (max_depth is None or nodes.depth <= max_depth)
        if max_leaves is None:
            return set(np.flatnonzero(is_allowed).tolist())
        shown, waiting = set[int](), [(0.0, 0)]
        while waiting and len(shown) + 1 < max_leaves:
            _, node = heapq.heappop(waiting)
            if is_allowed[node]:
                shown.add(node)
                for child in node + 1, self._rights[node]:
                    heapq.heappush(waiting, (-nodes.decrease[child], child))
        return shown

    def stop(self, node: int) -> int:
        """The node after this one's subtree."""
        return subtree_stop(self._rights, node)

    def phrase(self, index: int, region: Region, most_levels: int | None = None) -> Phrase:
        """The region in words. With `most_levels`, longer lists are cut short, and so no longer exact."""
        name, levels = self.names.all_columns[index], self.model.schema.all_columns[index].levels
        above, up_to = region.above, region.up_to
        if index in self._never_missing and (above is None or above < up_to):
            region = region._replace(missing=False)

        def among(verb: str, codes: Any) -> Phrase:
            items = [repr(levels[code]) for code in sorted(codes)]
            if most_levels is not None and len(items) > most_levels + 1:
                items[most_levels:] = [f"{len(items) - most_levels:,} others"]
            return Phrase(name, f"{verb} {listed(items, 'or')}", region.missing)

        if self._n_levels[index]:
            n_listed, n_others = len(region.levels), len(levels) - len(region.levels)
            has_none = (n_others if region.missing else n_listed) == 0
            has_all = (n_listed if region.missing else n_others) == 0
        else:
            has_none, has_all = above is not None and above >= up_to, above is None and up_to == math.inf
        if has_none:
            return Phrase(name, "is missing" if region.missing else "is both missing and not missing")
        if has_all:
            return Phrase(name, "is anything" if region.missing else "is not missing")
        if self._n_levels[index]:
            if region.missing and n_others > max(n_listed, FEW_LEVELS):
                return among("is not", region.levels)
            return among("is", set(range(len(levels))) - region.levels if region.missing else region.levels)
        if self.model.schema.all_columns[index].boolean:
            truths = [truth for truth in (False, True) if (above is None or above < truth) and truth <= up_to]
            if len(truths) == 1:
                return Phrase(name, f"is {truths[0]}", region.missing)
        if levels:
            codes = range(0 if above is None else int(above) + 1, int(min(up_to, len(levels) - 1)) + 1)
            if 0 < len(codes) <= FEW_LEVELS:
                return among("is", codes)

        if above is None:
            return Phrase(name, self._compared(index, up_to, "<= {}", "< {}"), region.missing)
        if above == BELOW_INFINITY:
            return Phrase(name, "is inf", region.missing)
        if up_to == math.inf:
            return Phrase(name, self._compared(index, above, "> {}", ">= {}"), region.missing)
        lead = self._compared(index, above, "{} < ", "{} <= ")
        return Phrase(name, self._compared(index, up_to, "<= {}", "< {}"), region.missing, lead)

    def _compared(self, index: int, threshold: float, usual: str, strict: str) -> str:
        bound = self._conditions.strict_bound(index, threshold)
        return strict.format(bound) if bound else usual.format(self._conditions.bound(index, threshold))
