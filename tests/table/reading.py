"""Shorthand for the tests of the table reader."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from dtree.table import read_training_data
from dtree.table.frames import FEW_ROWS

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


def fit(X, sample_weight=None, **options):
    return read_training_data(X, np.zeros(len(X)), sample_weight, classify=False, **options)


def frame(values):
    """A frame of one column, `x`. A list keeps its values as the objects they are."""
    if isinstance(values, pl.Series):
        return pl.DataFrame({"x": values})
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.table({"x": values})
    return pd.DataFrame({"x": pd.Series(values, dtype=object) if isinstance(values, list) else values})


def schema_of(values, **options):
    return fit(frame(values), **options).schema


def column_of(values, **options):
    return schema_of(values, **options).columns[0]


def matrix(table):
    return np.column_stack([table.column(index) for index in range(table.n_columns)]).astype(np.float64)


def read(schema, values):
    """The numbers for one column, checked to be the same alone, in a small batch and in a large one."""
    X = frame(values)
    numbers = matrix(schema.read(X))[:, 0]
    rows = list(range(len(X))) * (FEW_ROWS + 1)
    large = X[rows] if isinstance(X, pl.DataFrame) else X.take(rows)
    np.testing.assert_array_equal(matrix(schema.read(large))[:, 0], numbers[rows])
    np.testing.assert_array_equal([matrix(schema.read(X[i : i + 1]))[0, 0] for i in range(len(X))], numbers)
    if isinstance(values, list):
        np.testing.assert_array_equal([schema.read_row({"x": value})[0] for value in values], numbers)
    return numbers
