"""Hard voting, as the mean of trees whose leaves are sure of their likeliest class."""

from collections.abc import Sequence

import numpy as np

from dtree.engine.tree import Tree


def as_votes(tree: Tree, outputs: Sequence[slice], weight: float = 1) -> Tree:
    """The tree with all of its `weight` in each leaf given to the first of its likeliest classes."""
    summaries = tree.summaries
    size = len(summaries.weight)
    if summaries.class_counts is None or summaries.classes is None:
        shares, votes = summaries.values.reshape(size, tree.width), np.zeros((size, tree.width))
        for output in outputs:
            votes[np.arange(size), output.start + shares[:, output].argmax(axis=1)] = weight
        return tree._replace(summaries=summaries._replace(values=votes.ravel()))

    starts = np.cumsum(summaries.class_counts) - summaries.class_counts
    highest = np.repeat(np.maximum.reduceat(summaries.values, starts), summaries.class_counts)
    winners = np.minimum.reduceat(np.where(summaries.values < highest, tree.width, summaries.classes), starts)
    sure = summaries._replace(
        values=np.full(size, float(weight)), class_counts=np.ones(size, np.int32), classes=winners
    )
    return tree._replace(summaries=sure)
