"""Cuts a grown tree back."""

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes, expand
from dtree.engine.tree import LEAF, Splits, Tree
from dtree.engine.units import in_unit, with_safe_gains
from dtree.engine.weakest_links import weakest_links

# Alphas closer than this share are one step of pruning: what parts them is rounding.
_TIE_SHARE = 2.0**-36


def prune(tree: Tree, ccp_alpha: float) -> Tree:
    """The smallest subtree that minimises impurity plus `ccp_alpha` per leaf. Zero prunes nothing."""
    if ccp_alpha == 0:
        return tree
    nodes = expand(tree)
    safe_tree, unit = with_safe_gains(tree)
    alphas, _ = weakest_links(expand(safe_tree, with_values=False) if unit else nodes)
    return keep_splits(tree, nodes, alphas > in_unit(ccp_alpha, unit))


def pruning_path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The alpha of each pruning step, from zero up, and the tree's impurity after it."""
    nodes = expand(tree, with_values=False)
    if (
        tree.n_nodes > 1
        and not np.finfo(float).tiny <= abs(nodes.impurity[0]) < np.inf
        and with_safe_gains(tree)[1]
    ):
        raise ValueError(
            "The alphas of this tree lie outside float64's range. Multiply y by a constant that brings it "
            "closer to 1, or let DecisionTreeRegressorCV prune."
        )
    alphas, block_gains = weakest_links(nodes)
    heads = np.flatnonzero(~np.isnan(block_gains))
    heads = heads[np.argsort(alphas[heads], kind="stable")]
    unpruned = (nodes.weight / nodes.weight[0] * nodes.impurity)[nodes.column == LEAF].sum()
    return np.append(0.0, alphas[heads]), np.append(unpruned, block_gains[heads]).cumsum()


def keep_splits(tree: Tree, nodes: Nodes, is_split: NDArray[np.bool_]) -> Tree:
    """The subtree with only the marked splits. The ancestors of a marked node must be marked too."""
    is_kept = np.zeros_like(is_split)
    is_kept[0] = is_kept[nodes.left[is_split]] = is_kept[nodes.right[is_split]] = True
    level_counts = nodes.level_stop - nodes.level_start
    splits = Splits(
        np.where(is_split, nodes.column, np.int32(LEAF))[is_kept],
        nodes.threshold[is_split],
        nodes.missing_left[is_split],
        level_counts[is_split & np.isnan(nodes.threshold)].astype(np.int32),
        tree.splits.levels[np.repeat(is_split, level_counts)],
    )

    summarised = is_kept if tree.summarises_every_node else is_kept & ~is_split
    summaries = tree.summaries._replace(
        n_rows=nodes.n_rows[summarised], weight=nodes.weight[summarised], impurity=nodes.impurity[summarised]
    ).with_values(nodes.value[summarised], lists_classes=tree.summaries.classes is not None)
    return tree._replace(splits=splits, summaries=summaries)


def one_alpha_per_subtree(nodes: Nodes, node_alphas: NDArray[np.float64]) -> NDArray[np.float64]:
    """Zero, the geometric middle of each range of alphas that leaves one subtree, and lastly infinity."""
    steps = np.unique(node_alphas[nodes.column != LEAF])
    if not len(steps):
        return np.zeros(1)
    lower, upper = steps[:-1], steps[1:]
    middles = np.where(lower > 0, np.sqrt(lower) * np.sqrt(upper), upper / 2)
    return np.concatenate([[0], middles[lower < upper * (1 - _TIE_SHARE)], [np.inf]])


def total_at_each_alpha(
    nodes: Nodes, node_alphas: NDArray[np.float64], amounts: NDArray[np.float64], alphas: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The sum of the leaves' `amounts` after pruning at each of `alphas`, which ascend from zero."""
    splits = np.flatnonzero(nodes.column != LEAF)
    rises = amounts[splits] - amounts[nodes.left[splits]] - amounts[nodes.right[splits]]
    pruned_from = np.searchsorted(alphas[1:], node_alphas[splits]) + 1
    return amounts[nodes.column == LEAF].sum() + np.bincount(pruned_from, rises, len(alphas)).cumsum()
