"""A tree as indented text."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes, expand
from dtree.engine.tree import LEAF
from dtree.explaining.conditions import FEW_LEVELS, Conditions
from dtree.explaining.outline import subtree_stop
from dtree.explaining.source import tree_model_of
from dtree.explaining.wording import Names
from dtree.model import Model
from dtree.parameters import FLAG, NONE, check_parameters, integer
from dtree.table.column import Level

_ALLOWED = {
    "max_depth": [integer(0), NONE],
    "spacing": [integer(1)],
    "decimals": [integer(0), NONE],
    "show_weights": [FLAG],
}


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
) -> str:
    """The rules of a fitted tree, or of a loaded Model with one tree, as text.

    Parameters
    ----------
    decision_tree : estimator or Model
        For a forest, pass one of its `estimators_`.
    feature_names : sequence of str, optional
        A name for each column, in place of those seen at fit.
    class_names : sequence of str, optional
        A name for each of `classes_`; for several outputs, a sequence for each output.
    max_depth : int or None
        Branches below this depth are cut short. None prints them all.
    spacing : int
        The width of an indent.
    decimals : int, optional
        Rounds every number, which may turn a threshold into a different rule. By default a threshold has
        the digits that it needs.
    show_weights : bool
        Whether a classifier's leaves show the weight of each class.

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [None], [7]], ["low", "low", "high", "high"])
    >>> print(export_text(tree, feature_names=["dose"]), end="")
    |--- dose <= 4.5
    |   |--- class: low
    |--- dose >  4.5 or missing
    |   |--- class: high
    """
    check_parameters("export_text", locals(), _ALLOWED)
    model = tree_model_of(decision_tree, "export_text")
    names, nodes = Names(model, feature_names, class_names), expand(model.trees[0])
    conditions = Conditions(model.schema.all_columns, nodes.column, nodes.threshold, decimals)
    columns, rights, depths = nodes.column.tolist(), nodes.right.tolist(), nodes.depth.tolist()
    thresholds, missing_left = nodes.threshold.tolist(), nodes.missing_left.tolist()
    leaf = _leaf_wording(model, nodes, names, decimals, show_weights)

    def sides(node: int) -> tuple[str, str]:
        if not math.isnan(thresholds[node]):
            return conditions.sides(columns[node], thresholds[node], missing_left[node])
        codes = model.trees[0].splits.levels[nodes.level_start[node] : nodes.level_stop[node]]
        listed, others = _sets_of_levels(model.schema.all_columns[columns[node]].levels, codes.tolist())
        return (others, listed) if missing_left[node] else (listed, others)

    step, stem = "|" + " " * spacing, "|" + "-" * spacing
    lines = []
    waiting = [(0, "")]  # a node, and the line that leads to it
    while waiting:
        node, heading = waiting.pop()
        indent = step * depths[node] + stem
        if columns[node] == LEAF:
            lines.append(f"{heading}{indent} {leaf(node)}\n")
        elif max_depth is not None and depths[node] > max_depth:
            height = max(depths[node : subtree_stop(rights, node)]) - depths[node] + 1
            lines.append(f"{heading}{indent} truncated branch of depth {height}\n")
        else:
            name, (left, right) = names.all_columns[columns[node]], sides(node)
            lines.append(heading)
            waiting.append((rights[node], f"{indent} {name} {right}\n"))
            waiting.append((node + 1, f"{indent} {name} {left}\n"))
    return "".join(lines)


def _sets_of_levels(levels: tuple[Level, ...], listed: list[int]) -> tuple[str, str]:
    """The side without missing values, and the side with them and with every unseen level."""

    def braced(codes: list[int]) -> str:
        return "{" + ", ".join(repr(levels[code]) for code in codes) + "}"

    n_others = len(levels) - len(listed)
    if n_others == 0:
        return "is not missing", "is missing"
    if n_others > max(len(listed), FEW_LEVELS):
        return f"in {braced(listed)}", f"not in {braced(listed)} or missing"
    others = sorted(set(range(len(levels))).difference(listed))
    return f"in {braced(listed)}", f"in {braced(others)} or missing"


def _leaf_wording(
    model: Model, nodes: Nodes, names: Names, decimals: int | None, show_weights: bool
) -> Callable[[int], str]:
    if not names.classes:
        return lambda node: f"value: {_amounts(nodes.value[node], decimals)}"
    outputs = model.by_output(nodes.value)
    chosen = [
        (labels, shares.argmax(axis=1).tolist())
        for labels, shares in zip(names.classes, outputs, strict=True)
    ]

    def wording(node: int) -> str:
        text = "class: " + ", ".join([labels[codes[node]] for labels, codes in chosen])
        if not show_weights:
            return text
        weights = (_amounts(shares[node] * nodes.weight[node], decimals) for shares in outputs)
        return f"weights: {', '.join(weights)} {text}"

    return wording


def _amounts(values: NDArray[np.float64], decimals: int | None) -> str:
    def amount(value: float) -> str:
        if decimals is not None:
            return f"{value:.{decimals}f}"
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.6g}"

    return f"[{', '.join(map(amount, values.tolist()))}]"
