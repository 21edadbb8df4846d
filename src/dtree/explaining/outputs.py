"""One output of a model that predicts several, as a model and targets of its own."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from dtree.engine.tree import Tree
from dtree.model import Model


def model_of_output(model: Model, output: int) -> Model:
    """Its trees keep their impurities, which are those of all outputs together."""
    classes = None if model.classes is None else [model.classes[output]]

    def narrowed(tree: Tree) -> Tree:
        values = model.by_output(tree.summaries.values.reshape(-1, tree.width))[output]
        summaries = tree.summaries.with_values(values, lists_classes=classes is not None)
        return tree._replace(summaries=summaries, width=values.shape[1])

    trees = [narrowed(tree) for tree in model.trees]
    return replace(model, trees=trees, classes=classes, n_outputs=1, base=np.zeros(0), calibrator=None)


def targets_of_output(y: Any, output: int) -> Any:
    """A column of `y`, with its name if it has one."""
    return _safe_indexing(y if hasattr(y, "shape") else np.array(y, object), output, axis=1)
