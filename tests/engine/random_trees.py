"""Well-formed trees of any shape, which no data had to produce, and rows that probe their splits."""

import numpy as np

from dtree.engine.tree import LEAF, Impurity, Splits, Summaries, Tree

AWKWARD = np.array(
    [-np.inf, -1.7e308, -1, -5e-324, -0.0, 0, 5e-324, 0.1, 1, 1 + 2**-52, 1e39, 1.7e308, np.inf]
)


def random_shape(rng, n_splits):
    """Per node in preorder, whether it is a split."""
    is_split, sizes = [], [n_splits]
    while sizes:
        size = sizes.pop()
        is_split.append(size > 0)
        if size:
            left = int(rng.random() * size)
            sizes += [size - 1 - left, left]
    return np.array(is_split)


def random_tree(rng, is_split, n_levels, values, width=1, has_classes=False, every_node=False):
    """Thresholds are drawn from `values`; columns with `n_levels` are split on levels."""
    n_splits = is_split.sum()
    asked = rng.integers(len(n_levels), size=n_splits)
    column = np.full(len(is_split), LEAF, np.int32)
    column[is_split] = asked
    sizes = np.asarray(n_levels)[asked]
    sets = [
        np.unique(rng.integers(size, size=rng.choice([0, 1, 3, min(size, 900)]))) for size in sizes[sizes > 0]
    ]
    splits = Splits(
        column,
        np.where(sizes > 0, np.nan, rng.choice(values, n_splits)),
        rng.random(n_splits) < 0.5,
        np.array([len(levels) for levels in sets], np.int32),
        np.concatenate([[], *sets]).astype(np.int32),
    )

    size = len(is_split) if every_node else n_splits + 1
    predictions, counts, classes = rng.random((size, width)), None, None
    if has_classes:
        is_present = rng.random((size, width)) < rng.choice([0.02, 0.9])
        is_present[np.arange(size), rng.integers(width, size=size)] = True
        shares = np.ceil(3 * predictions) * is_present  # coarse, so that classes tie
        predictions = (shares / shares.sum(axis=1, keepdims=True))[is_present]
        counts, classes = is_present.sum(axis=1, dtype=np.int32), is_present.nonzero()[1].astype(np.int32)
    n_rows = rng.integers(1, 50, size, dtype=np.int32)
    summaries = Summaries(n_rows, n_rows * 1.0, rng.random(size), predictions.ravel(), counts, classes)
    return Tree(splits, summaries, width, Impurity.SQUARE, 1.0)


def random_rows(rng, n_rows, n_levels, values):
    """Values on the thresholds and next to them, every level, and gaps."""
    with np.errstate(over="ignore"):
        nearby = np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])
    X = np.column_stack(
        [rng.integers(size, size=n_rows) if size else rng.choice(nearby, n_rows) for size in n_levels]
    )
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)
