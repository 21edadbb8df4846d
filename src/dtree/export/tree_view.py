"""One tree under scikit-learn's array names."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.decreases import impurity_decrease
from dtree.engine.nodes import link, questions, statistics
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
    class shares or predictions. An array is worked out when it is first read.

    >>> from dtree import DecisionTreeRegressor
    >>> view = DecisionTreeRegressor().fit([[1], [3]], [10, 20]).tree_
    >>> view.threshold.tolist(), view.value.ravel().tolist()
    ([2.0, -2.0, -2.0], [15.0, 10.0, 20.0])
    """

    def __init__(self, model: Model) -> None:
        self._model, (self._tree,) = model, model.trees
        self.node_count = self.capacity = self._tree.n_nodes
        self.n_leaves = self._tree.n_leaves
        self.n_features = model.n_features_in_
        self.n_outputs = model.n_outputs
        self.max_n_classes = max(model.widths)

    @cached_property
    def max_depth(self) -> int:
        return int(self._links[2].max())

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        return _read_only(self._model.widths, np.intp)

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return _read_only(self._links[0], np.intp)

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _read_only(self._links[1], np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return _read_only(self._tree.splits.column - self._is_leaf, np.intp)  # -1 becomes -2

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        return _read_only(self._questions[0], np.float64)

    @cached_property
    def split_kind(self) -> NDArray[np.int8]:
        return _read_only(np.subtract(np.isnan(self.threshold), self._is_leaf, dtype=np.int8), np.int8)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return _read_only(self._questions[1], np.uint8)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return _read_only(self._statistics[0], np.intp)

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return _read_only(self._statistics[1], np.float64)

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        return _read_only(self._statistics[2], np.float64)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        return _read_only(stack_outputs(self._statistics[3], self._model.widths), np.float64)

    def left_levels(self, node: int) -> list[Level]:
        """The levels that a split on an unordered category sends left."""
        threshold, missing_left, start, stop = (each[node] for each in self._questions)
        if not np.isnan(threshold):
            raise ValueError(f"Node {node} does not split on a set of levels.")
        listed = set(self._tree.splits.levels[start:stop])
        levels = self._model.schema.columns[self.feature[node]].levels
        return [level for code, level in enumerate(levels) if (code in listed) != missing_left]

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
        return self._links[2].astype(np.int64) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each column's decrease in impurity, per unit of weight or as a share of the whole."""
        if normalize:
            return impurity_importance(self._model)
        schema = self._model.schema
        return to_sources(impurity_decrease(self._model.trees, schema.n_all_columns), schema.derived)

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeView, (self._model,)

    @property
    def _is_leaf(self) -> NDArray[np.bool_]:
        return self._tree.splits.column == LEAF

    @cached_property
    def _links(self) -> tuple[NDArray[np.int32], ...]:
        return link(self._tree.splits.column)

    @cached_property
    def _questions(self) -> tuple[NDArray[Any], ...]:
        return questions(self._tree.splits, UNDEFINED)

    @cached_property
    def _statistics(self) -> tuple[NDArray[Any], ...]:
        return statistics(self._tree)


def stack_outputs(side_by_side: NDArray[np.float64], widths: list[int]) -> NDArray[np.float64]:
    """Turns rows by width into rows by outputs by classes, with zeros where an output has fewer classes."""
    if min(widths) == max(widths):
        return side_by_side.reshape(len(side_by_side), len(widths), widths[0])
    stacked = np.zeros((len(side_by_side), len(widths), max(widths)))
    stacked[:, np.arange(max(widths)) < np.array(widths)[:, None]] = side_by_side
    return stacked


def _read_only(values: Any, dtype: type) -> NDArray[Any]:
    """Writing would change no prediction, so it is refused."""
    array: NDArray[Any] = np.asarray(values, dtype)
    array.setflags(write=False)
    return array
