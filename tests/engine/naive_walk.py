"""Prediction in plain NumPy, straight from the stored tree: the oracle for the engine."""

import numpy as np

from dtree.engine.tree import LEAF


def right_children(tree):
    right = np.full(tree.n_nodes, -1)
    waiting = []
    for node, column in enumerate(tree.splits.column.tolist()[:-1]):
        if column == LEAF:
            right[waiting.pop()] = node + 1
        else:
            waiting.append(node)
    return right


def leaves_reached(tree, X):
    splits, right = tree.splits, right_children(tree)
    split_of = np.cumsum(splits.column != LEAF) - 1
    owners = np.repeat(np.flatnonzero(np.isnan(splits.threshold)), splits.level_counts)
    listed = owners * 2.0**31 + splits.levels
    at = np.zeros(len(X), np.intp)
    while (rows := np.flatnonzero(splits.column[at] != LEAF)).size:
        nodes = at[rows]
        split, values = split_of[nodes], X[rows, splits.column[nodes]].astype(np.float64)
        missing_left, threshold = splits.missing_left[split], splits.threshold[split]
        left = np.where(np.isnan(values), missing_left, values <= threshold)
        if splits.level_counts.size:
            left = np.where(
                np.isnan(threshold), missing_left ^ np.isin(split * 2.0**31 + values, listed), left
            )
        at[rows] = np.where(left, nodes + 1, right[nodes])
    return at


def predictions(tree, X):
    summaries, nodes = tree.summaries, leaves_reached(tree, X)
    if summaries.class_counts is None:
        values = summaries.values.reshape(-1, tree.width)
    else:
        values = np.zeros((len(summaries.weight), tree.width))
        values[np.repeat(np.arange(len(values)), summaries.class_counts), summaries.classes] = (
            summaries.values
        )
    return values[nodes if tree.summarises_every_node else np.cumsum(tree.splits.column == LEAF)[nodes] - 1]


def mean(trees, X):
    return sum(predictions(tree, X) for tree in trees) / len(trees)
