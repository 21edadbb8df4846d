"""Reads labelled rows that a Model is to be judged on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.model.model import Model
from dtree.table import TrainingData, read_training_data

UNKNOWN = -1


def read_held_out(model: Model, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingData, NDArray[Any]]:
    """The rows as the trees read them, and their targets: values, the model's class numbers or UNKNOWN."""
    model.check()  # whoever judges it will walk its trees
    classify = model.classes is not None
    data = read_training_data(X, y, sample_weight, classify=classify, schema=model.schema, accept_sparse=True)
    data = data._replace(table=model.schema.with_derived(data.table))
    if data.y.shape[1] != model.n_outputs:
        raise ValueError(f"y has {data.y.shape[1]} outputs, but the model predicts {model.n_outputs}.")
    if model.classes is None or data.classes is None:
        return data, data.y
    outputs = zip(model.classes, data.classes, data.y.T, strict=True)
    return data, np.column_stack([_renumbering(known, given)[codes] for known, given, codes in outputs])


def _renumbering(known: NDArray[Any], given: NDArray[Any]) -> NDArray[np.int32]:
    if known.dtype.kind == given.dtype.kind and known.dtype.kind in "mM":
        given = given.astype(known.dtype)
    code_of = {label: code for code, label in enumerate(known.tolist())}
    codes = np.array([code_of.get(label, UNKNOWN) for label in given.tolist()], np.int32)
    if (codes == UNKNOWN).all():
        raise ValueError(
            f"y holds none of the model's classes: it has labels such as {given.tolist()[0]!r}, and the "
            f"model such as {known.tolist()[0]!r}. Give the labels as they were at fit."
        )
    return codes
