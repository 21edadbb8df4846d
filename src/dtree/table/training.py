"""Everything that `fit` is given, read together."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.schema import Schema
from dtree.table.table import Table


class TrainingData(NamedTuple):
    schema: Schema
    table: Table
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    classes: list[NDArray[Any]] | None


def read_training_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    classify: bool,
    categorical_features: Any = None,
    schema: Schema | None = None,
) -> TrainingData:
    if schema is None and hasattr(X, "columns"):
        schema = Schema(tuple(_learn(name, X[name].to_numpy()) for name in X.columns), True)
    elif schema is None:
        schema = Schema.of_numbers(np.shape(X)[1])
    table = schema.read(X)
    y = np.asarray(y).reshape(table.n_rows, -1)
    weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
    if not classify:
        return TrainingData(schema, table, y.astype(np.float64), weights, None)
    classes, codes = zip(*(np.unique(output, return_inverse=True) for output in y.T), strict=True)
    return TrainingData(schema, table, np.stack(codes, axis=1).astype(np.int32), weights, list(classes))


def _learn(name: str, values: Any) -> Column:
    if values.dtype != object:
        return Column(name)
    return Column(name, Kind.CATEGORY, tuple(sorted({value for value in values if isinstance(value, str)})))
