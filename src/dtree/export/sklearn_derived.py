"""Formulas as scikit-learn transformers. They hold only NumPy's functions, so they load without dtree."""

from functools import partial
from typing import Any

import numpy as np

from dtree.table import Schema
from dtree.table.derived import Derived, Formula

_UFUNCS = {"+": np.add, "*": np.multiply, "/": np.divide}


def with_formulas(schema: Schema, estimator: Any) -> Any:
    """A pipeline from the user's columns to an estimator that takes the derived ones too."""
    from sklearn.pipeline import FeatureUnion, Pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    def chain(functions: list[Any]) -> Any:
        return Pipeline([(f"step{at}", FunctionTransformer(each)) for at, each in enumerate(functions)])

    # It changes no value, but checks the names and the number of the columns.
    checked = StandardScaler(with_mean=False, with_std=False).fit(np.zeros((1, len(schema.columns))))
    if schema.names is not None:
        checked.feature_names_in_ = np.array(schema.names, object)
    parts = [(f"derived{place}", chain(_functions(each))) for place, each in enumerate(schema.derived)]
    steps = {
        "checked": checked,
        "doubles": FunctionTransformer(partial(np.asarray, dtype=np.float64)),
        "columns": FeatureUnion([("given", FunctionTransformer()), *parts]),
        "trees": estimator,
    }
    return Pipeline(list(steps.items()))


def _functions(derived: Derived) -> list[Any]:
    """Applied in turn, they make one column of a matrix."""
    if not isinstance(derived, Formula):  # a lookup that no tree asks about only has to fill its place
        return [partial(np.take, indices=[0], axis=1), np.zeros_like]
    return [
        partial(np.take, indices=list(derived.sources), axis=1),
        partial(np.multiply, [1.0, derived.factor]),
        partial(_UFUNCS[derived.operator].reduce, axis=1, keepdims=True),
        partial(np.nan_to_num, nan=np.nan, posinf=np.nan, neginf=np.nan),
    ]
