"""A model's trees as one TreeEnsemble operator."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from dtree.engine.tree import LEAF
from dtree.export.onnx_graph import ML, Graph
from dtree.export.skeleton import Skeleton, WholeTree, addends_of
from dtree.model import Model

# A split takes up to 50 bytes, and a protocol buffer holds 2 GiB.
MAX_SPLITS = 30_000_000
_AT_MOST, _MEMBER = 0, 6
_SUM = 1
_TENSORS = {"nodes_modes": np.uint8, "nodes_splits": float, "leaf_weights": float, "membership_values": float}


def add_trees(graph: Graph, model: Model, matrix: str, columns: list[int]) -> str:
    """Rows by scores: the sum of the trees. `columns` says which of the model's columns `matrix` holds."""
    ensemble = _Ensemble(columns)
    for first, tree in addends_of(model):
        for layer in _layers(tree, first):
            ensemble.add(layer)
    attributes = ensemble.attributes()
    return graph.add(
        "TreeEnsemble",
        graph.add("Concat", matrix, matrix, axis=1) if "membership_values" in attributes else matrix,
        domain=ML,
        n_targets=model.n_scores,
        aggregate_function=_SUM,
        **attributes,
    )


def _layers(tree: WholeTree, first_score: int) -> Iterator[Skeleton]:
    """A leaf in ONNX adds to one score, so copy n of a tree holds each leaf's nth value that is not zero."""
    is_zero = tree.values == 0
    order = np.argsort(is_zero, axis=1, kind="stable")
    for scores in order.T[: max(1, (~is_zero).sum(axis=1).max())]:
        values = tree.values[np.arange(len(scores)), scores]
        yield tree.skeleton(np.column_stack([np.where(values == 0, 0, scores) + first_score, values]))


class _Ensemble:
    """The operator's attributes. Splits and leaves are numbered apart, across all trees."""

    def __init__(self, columns: list[int]) -> None:
        self._columns = np.array(columns)
        self._parts: dict[str, list[Any]] = defaultdict(list, leaf_targetids=[[0, 0]], leaf_weights=[[0, 0]])
        # ONNX Runtime may take a root for a leaf if its children share a number. Two spare leaves avoid it.
        self._n_splits, self._n_leaves = 0, 2

    def add(self, skeleton: Skeleton) -> None:
        if len(skeleton.left) == 1:
            skeleton = _as_stump(skeleton, int(self._columns[0]))
        is_leaf = skeleton.column == LEAF
        splits = np.flatnonzero(~is_leaf)
        number = (
            np.where(is_leaf, self._n_leaves + is_leaf.cumsum(), self._n_splits + (~is_leaf).cumsum()) - 1
        )
        thresholds, missing_left = skeleton.threshold[splits], skeleton.missing_left[splits]
        on_levels = np.isnan(thresholds)
        # The listed levels take the true branch, which is the one that missing values do not take.
        is_swapped = on_levels & missing_left
        yes = np.where(is_swapped, skeleton.right[splits], skeleton.left[splits])
        no = np.where(is_swapped, skeleton.left[splits], skeleton.right[splits])
        sets = [[*(skeleton.levels(node).tolist() or [-1]), math.nan] for node in splits[on_levels]]
        # ONNX Runtime fuses a split on levels with its child on the same input if their leaves have equal
        # weights, even for different classes. So every other depth reads a second copy of the columns.
        copy = on_levels * (skeleton.depth[splits] % 2) * len(self._columns)
        for name, part in {
            "tree_roots": [self._n_splits],
            "nodes_featureids": np.searchsorted(self._columns, skeleton.column[splits]) + copy,
            "nodes_modes": np.where(on_levels, _MEMBER, _AT_MOST),
            "nodes_splits": np.where(on_levels, 0, thresholds),
            "nodes_missing_value_tracks_true": missing_left & ~on_levels,
            "nodes_truenodeids": number[yes],
            "nodes_trueleafs": is_leaf[yes],
            "nodes_falsenodeids": number[no],
            "nodes_falseleafs": is_leaf[no],
            "leaf_targetids": skeleton.outcome[is_leaf, 0],
            "leaf_weights": skeleton.outcome[is_leaf, 1],
        }.items():
            self._parts[name].append(part)
        if sets:
            self._parts["membership_values"] += sets
        self._n_splits += len(splits)
        self._n_leaves += len(splits) + 1
        if self._n_splits > MAX_SPLITS:
            raise ValueError(
                f"The graph would need more than {MAX_SPLITS:,} splits, too many for an ONNX file. "
                "Fit a smaller model (n_estimators, max_leaf_nodes, ccp_alpha)."
            )

    def attributes(self) -> dict[str, Any]:
        joined = {name: np.concatenate(parts) for name, parts in self._parts.items()}
        return {
            name: values.astype(_TENSORS[name]) if name in _TENSORS else values.astype(int).tolist()
            for name, values in joined.items()
        }


def _as_stump(leaf: Skeleton, column: int) -> Skeleton:
    """The operator has no tree without a split."""
    return leaf._replace(
        left=np.array([1, -1, -1], np.int32),
        right=np.array([2, -1, -1], np.int32),
        column=np.array([column, LEAF, LEAF], np.int32),
        threshold=np.zeros(3),
        missing_left=np.zeros(3, bool),
        outcome=leaf.outcome.repeat(3, axis=0),
    )
