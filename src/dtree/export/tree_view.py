"""One tree under scikit-learn's array names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import expand, impurity_decrease
from dtree.engine.tree import LEAF
from dtree.explaining.importance import impurity_importance
from dtree.model import Model
from dtree.table.column import Level
from dtree.table.derived import to_sources

UNDEFINED = -2


class TreeView:
    """The `tree_` of an estimator: read-only arrays with an entry per node, in preorder.

    At a leaf the children are -1, and `feature` and `threshold` are -2. A threshold of infinity asks
    "missing or not"; NaN marks a split on levels, which `left_levels` spells out. `split_kind` is 1 there,
    0 at a threshold and -1 at a leaf. `value` is nodes by outputs by classes, and holds
    class shares or predictions.

    >>> from dtree import DecisionTreeRegressor
    >>> view = DecisionTreeRegressor().fit([[1], [3]], [10, 20]).tree_
    >>> view.threshold.tolist(), view.value.ravel().tolist()
    ([2.0, -2.0, -2.0], [15.0, 10.0, 20.0])
    """

    def __init__(self, model: Model) -> None:
        (tree,) = model.trees
        nodes = expand(tree)
        is_leaf = nodes.column == LEAF
        widths = model.widths
        self._model, self.nodes = model, nodes

        self.node_count = self.capacity = tree.n_nodes
        self.n_leaves = tree.n_leaves
        self.max_depth = int(nodes.depth.max())
        self.n_features = model.n_features_in_
        self.n_outputs = model.n_outputs
        self.n_classes = _read_only(widths, np.intp)
        self.max_n_classes = max(widths)

        self.children_left = _read_only(nodes.left, np.intp)
        self.children_right = _read_only(nodes.right, np.intp)
        self.feature = _read_only(np.where(is_leaf, UNDEFINED, nodes.column), np.intp)
        self.threshold = _read_only(np.where(is_leaf, UNDEFINED, nodes.threshold), np.float64)
        self.split_kind = _read_only(np.where(is_leaf, LEAF, np.isnan(nodes.threshold)), np.int8)
        self.missing_go_to_left = _read_only(nodes.missing_left, np.uint8)
        self.impurity = _read_only(nodes.impurity, np.float64)
        self.n_node_samples = _read_only(nodes.n_rows, np.intp)
        self.weighted_n_node_samples = _read_only(nodes.weight, np.float64)
        self.value = _read_only(stack_outputs(nodes.value, widths), np.float64)

    def left_levels(self, node: int) -> list[Level]:
        """The levels that a split on an unordered category sends left."""
        if not np.isnan(self.threshold[node]):
            raise ValueError(f"Node {node} does not split on a set of levels.")
        nodes = self.nodes
        listed = set(self._model.trees[0].splits.levels[nodes.level_start[node] : nodes.level_stop[node]])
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
        return self.nodes.depth.astype(np.int64) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each column's decrease in impurity, per unit of weight or as a share of the whole."""
        if normalize:
            return impurity_importance(self._model)
        schema = self._model.schema
        return to_sources(impurity_decrease(self._model.trees, schema.n_all_columns), schema.derived)

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeView, (self._model,)


def stack_outputs(side_by_side: NDArray[np.float64], widths: list[int]) -> NDArray[np.float64]:
    """Turns rows by width into rows by outputs by classes, with zeros where an output has fewer classes."""
    if min(widths) == max(widths):
        return side_by_side.reshape(len(side_by_side), len(widths), widths[0])
    stacked = np.zeros((len(side_by_side), len(widths), max(widths)))
    stacked[:, np.arange(max(widths)) < np.array(widths)[:, None]] = side_by_side
    return stacked


def _read_only(values: Any, dtype: type) -> NDArray[Any]:
    """Writing would change no prediction, so it is refused."""
    array: NDArray[Any] = np.asarray(values, dtype).view()
    array.flags.writeable = False
    return array
