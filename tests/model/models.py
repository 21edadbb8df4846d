"""Models made of random trees."""

import numpy as np

from dtree.model import Model
from dtree.table import Schema
from tests.engine.random_trees import random_rows, random_shape, random_tree

VALUES = np.random.default_rng(0).normal(size=50)
KINDS = {
    "regression": (None, 1),
    "two targets": (None, 2),
    "binary": ([np.array(["no", "yes"])], 1),
    "many classes": ([np.arange(12) * 10], 1),
    "two labels": ([np.array([0, 1]), np.array([3, 4, 5])], 2),
}


def random_model(classes=None, n_outputs=1, combine="mean", n_trees=7, n_splits=60, names=None):
    rng = np.random.default_rng(1)
    width = n_outputs if classes is None else sum(map(len, classes))
    has_classes = classes is not None and n_outputs == 1
    shapes = [random_shape(rng, n_splits) for _ in range(n_trees)]
    trees = [random_tree(rng, shape, [0] * 3, VALUES, width, has_classes) for shape in shapes]
    return Model(Schema.of_numbers(3, names), trees, classes, n_outputs, combine)


def rows(n_rows=200):
    return random_rows(np.random.default_rng(2), n_rows, [0] * 3, VALUES)


def combined(model, X, n_jobs=None):
    """Rows by width, whatever the kind of model."""
    if model.classes is None:
        return model.predict(X, n_jobs).reshape(len(X), -1)
    shares = model.predict_proba(X, n_jobs)
    return shares if model.n_outputs == 1 else np.hstack(shares)
