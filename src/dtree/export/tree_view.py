"""One tree under scikit-learn's array names."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.decreases import impurity_decrease
from dtree.engine.nodes import Nodes, expand, link, statistics
from dtree.explaining.importance import impurity_importance
from dtree.export.view_arrays import read_only, split_arrays
from dtree.model import Model
from dtree.table.column import Level
from dtree.table.derived import to_sources


def _of_splits(model: Model) -> dict[str, NDArray[Any]]:
    return split_arrays(model.trees[0].splits)


def _of_rows(model: Model) -> dict[str, NDArray[Any]]:
    n_rows, weight, impurity, value = statistics(model.trees[0])
    return {
        "n_node_samples": read_only(n_rows.astype(np.intp)),
        "weighted_n_node_samples": read_only(weight),
        "impurity": read_only(impurity),
        "value": read_only(stack_outputs(value, model.widths)),
    }


class _WorkedOut:
    """One of several arrays that become plain attributes when any of them is first read."""

    def __init__(self, work_out: Callable[[Model], dict[str, NDArray[Any]]]) -> None:
        self._work_out = work_out

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, view: "TreeView | None", owner: type | None = None) -> Any:
        if view is None:
            return self
        view.__dict__.update(self._work_out(view._model))
        return view.__dict__[self._name]


class TreeView:
    """The `tree_` of an estimator: read-only arrays with an entry per node, in preorder.

    At a leaf the children are -1, and `feature` and `threshold` are -2. A threshold of infinity asks
    "missing or not"; NaN marks a split on levels, which `left_levels` spells out. `split_kind` is 1 there,
    0 at a threshold and -1 at a leaf. `value` is nodes by outputs by classes, and holds
    class shares or predictions. The arrays are worked out when they are first read.

    >>> from dtree import DecisionTreeRegressor
    >>> view = DecisionTreeRegressor().fit([[1], [3]], [10, 20]).tree_
    >>> view.threshold.tolist(), view.value.ravel().tolist()
    ([2.0, -2.0, -2.0], [15.0, 10.0, 20.0])
    """

    children_left = _WorkedOut(_of_splits)
    children_right = _WorkedOut(_of_splits)
    feature = _WorkedOut(_of_splits)
    threshold = _WorkedOut(_of_splits)
    split_kind = _WorkedOut(_of_splits)
    missing_go_to_left = _WorkedOut(_of_splits)
    n_node_samples = _WorkedOut(_of_rows)
    weighted_n_node_samples = _WorkedOut(_of_rows)
    impurity = _WorkedOut(_of_rows)
    value = _WorkedOut(_of_rows)

    def __init__(self, model: Model) -> None:
        self._model, (self._tree,) = model, model.trees
        self.node_count = self.capacity = self._tree.n_nodes
        self.n_outputs = model.n_outputs

    @property
    def n_leaves(self) -> int:
        return self._tree.n_leaves

    @property
    def n_features(self) -> int:
        return self._model.n_features_in_

    @property
    def max_n_classes(self) -> int:
        return max(self._model.widths)

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        return read_only(np.array(self._model.widths, np.intp))

    @cached_property
    def max_depth(self) -> int:
        return int(self.compute_node_depths().max()) - 1

    def left_levels(self, node: int) -> list[Level]:
        """The levels that a split on an unordered category sends left."""
        if not np.isnan(self.threshold[node]):
            raise ValueError(f"Node {node} does not split on a set of levels.")
        nodes = self._nodes
        listed = set(self._tree.splits.levels[nodes.level_start[node] : nodes.level_stop[node]])
        levels = self._model.schema.columns[self.feature[node]].levels
        return [level for code, level in enumerate(levels) if (code in listed) != nodes.missing_left[node]]

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row reaches."""
        return self._model.apply(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of rows by the nodes that they pass."""
        return self._model.decision_path(X)[0]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The `value` of each row's leaf, without the axis of outputs if there is one output."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Each node's depth, counting the root as 1."""
        return link(self._tree.splits.column)[2].astype(np.int64) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each column's decrease in impurity, per unit of weight or as a share of the whole."""
        if normalize:
            return impurity_importance(self._model)
        schema = self._model.schema
        return to_sources(impurity_decrease(self._model.trees, schema.n_all_columns), schema.derived)

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeView, (self._model,)

    @cached_property
    def _nodes(self) -> Nodes:
        return expand(self._tree, with_values=False)


def stack_outputs(side_by_side: NDArray[np.float64], widths: list[int]) -> NDArray[np.float64]:
    """Turns rows by width into rows by outputs by classes, with zeros where an output has fewer classes."""
    if min(widths) == max(widths):
        return side_by_side.reshape(len(side_by_side), len(widths), widths[0])
    stacked = np.zeros((len(side_by_side), len(widths), max(widths)))
    stacked[:, np.arange(max(widths)) < np.array(widths)[:, None]] = side_by_side
    return stacked
