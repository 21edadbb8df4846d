"""A tree as indented text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes, expand
from dtree.engine.tree import LEAF
from dtree.explain.conditions import Conditions
from dtree.explain.source import model_of
from dtree.model import Model
from dtree.parameters import FLAG, NONE, check_parameters, integer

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
    model = model_of(decision_tree)
    if len(model.trees) != 1:
        raise ValueError(
            f"export_text prints one tree, but this model has {len(model.trees)}. "
            "Pass one of them, such as forest.estimators_[0]."
        )
    columns = model.schema.columns
    names = _names("feature_names", feature_names, [column.name for column in columns])
    labels = _labels(model, class_names)
    nodes = expand(model.trees[0])
    conditions = Conditions(nodes, model.trees[0].splits.levels, columns, decimals)

    def line(depth: int, text: str) -> str:
        return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"

    lines = []
    waiting = [(0, "")]  # a node, and the line that leads to it
    while waiting:
        node, heading = waiting.pop()
        depth = int(nodes.depth[node])
        lines.append(heading)
        if nodes.column[node] == LEAF:
            weight = nodes.weight[node] if show_weights else None
            lines.append(line(depth, _leaf(nodes.value[node], weight, labels, decimals)))
        elif max_depth is not None and depth > max_depth:
            lines.append(line(depth, f"truncated branch of depth {_height(nodes, node)}"))
        else:
            name, (left, right) = names[nodes.column[node]], conditions.of(node)
            waiting.append((nodes.right[node], line(depth, f"{name} {right}")))
            waiting.append((nodes.left[node], line(depth, f"{name} {left}")))
    return "".join(lines)


def _names(parameter: str, given: Any, own: Sequence[Any] | NDArray[Any]) -> list[str]:
    if given is not None and np.shape(given) != (len(own),):
        raise ValueError(f"{parameter} must contain {len(own)} elements, one for each, not {given!r}.")
    names = map(str, own if given is None else given)
    # A line break in a name would pass for a line of the tree.
    return [name if name.isprintable() else repr(name) for name in names]


def _labels(model: Model, class_names: Any) -> list[list[str]] | None:
    """The names of each output's classes."""
    if model.classes is None:
        return None
    given = [class_names] * model.n_outputs if class_names is None or model.n_outputs == 1 else class_names
    if len(given) != model.n_outputs:
        raise ValueError(f"class_names must hold a list of names for each of the {model.n_outputs} outputs.")
    return [_names("class_names", names, own) for names, own in zip(given, model.classes, strict=True)]


def _leaf(
    value: NDArray[np.float64], weight: float | None, labels: list[list[str]] | None, decimals: int | None
) -> str:
    if labels is None:
        return f"value: {_amounts(value, decimals)}"
    outputs = np.split(value, np.cumsum([len(names) for names in labels])[:-1])
    chosen = ", ".join(names[shares.argmax()] for names, shares in zip(labels, outputs, strict=True))
    if weight is None:
        return f"class: {chosen}"
    return f"weights: {', '.join(_amounts(shares * weight, decimals) for shares in outputs)} class: {chosen}"


def _amounts(values: NDArray[np.float64], decimals: int | None) -> str:
    def amount(value: float) -> str:
        if decimals is not None:
            return f"{value:.{decimals}f}"
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.6g}"

    return f"[{', '.join(map(amount, values))}]"


def _height(nodes: Nodes, root: int) -> int:
    """The number of nodes on the longest way down from `root`."""
    last = root
    while nodes.column[last] != LEAF:
        last = nodes.right[last]
    return int(nodes.depth[root : last + 1].max() - nodes.depth[root]) + 1
