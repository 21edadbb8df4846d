"""Finds the rows that each tree of a forest did not see, once sure that these are its training rows."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.predict import Predictor
from dtree.engine.tree import LEAF, Tree
from dtree.table import Table


def bags_of(
    forest: Any, table: Table, y: NDArray[Any], is_wanted: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.uint8], NDArray[np.int32]]:
    """Which rows can be scored; for those, each tree's bits of "out of bag", and how many trees set them."""
    all_bags = forest._all_bags() if hasattr(forest, "_all_bags") else []
    if not all_bags or any(bags.n_draws is None for bags in all_bags):
        raise ValueError(
            "oob=True needs a forest or bagging estimator that was fitted with bootstrap=True; a model file "
            "does not keep the bags. Pass held-out rows with oob=False."
        )
    checksum = zlib.crc32(np.ascontiguousarray(y).data)
    for bags in all_bags:
        if bags.n_rows != len(y):
            raise _other_data(f"a tree was fitted on {bags.n_rows:,} rows, and X has {len(y):,}")
        if bags.checksum != checksum:
            raise _other_data("y is not what every tree was fitted on")
        if bags.weights is not None:
            is_wanted = is_wanted & (bags.weights > 0)

    trees, in_bag = forest.model_.trees, forest._in_bag()
    bits, n_votes = np.empty((len(trees), (len(y) + 7) // 8), np.uint8), np.zeros(len(y), np.int32)
    for index, tree in enumerate(trees):
        is_out = in_bag(index) == 0
        if not _fills_the_same_leaves(tree, table, ~is_out):
            raise _other_data("the rows of X do not reach the leaves that they did at fit")
        bits[index] = np.packbits(is_out, bitorder="little")
        n_votes += is_out
    is_scored = is_wanted & (n_votes > 0)
    if not is_scored.any():
        raise ValueError("Every tree drew every row, so none is out of bag. Raise n_estimators.")
    if not is_scored.all():
        kept = (np.unpackbits(row, count=len(y), bitorder="little")[is_scored] for row in bits)
        bits = np.array([np.packbits(row, bitorder="little") for row in kept])
    return is_scored, bits, n_votes[is_scored, None]


def _fills_the_same_leaves(tree: Tree, table: Table, is_drawn: NDArray[np.bool_]) -> bool:
    """A tree counted its rows in each leaf, which is a fingerprint of X that costs the fit nothing."""
    leaves = Predictor([tree], table.n_columns).leaves(table, 1)[is_drawn, 0]
    is_leaf = tree.splits.column == LEAF
    at_fit = tree.summaries.n_rows[is_leaf] if tree.summarises_every_node else tree.summaries.n_rows
    return np.array_equal(np.bincount(leaves, minlength=tree.n_nodes)[is_leaf], at_fit)


def _other_data(reason: str) -> ValueError:
    return ValueError(
        f"oob=True needs the training data, unchanged and in the same order, but {reason}. "
        "For other rows, use oob=False."
    )
