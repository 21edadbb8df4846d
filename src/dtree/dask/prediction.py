"""Predicts partition by partition, lazily."""

import math
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import get_client
from numpy.typing import NDArray

from dtree.dask.cluster import Cluster
from dtree.dask.partitions import whole_rows
from dtree.explaining.source import model_of
from dtree.model import Model
from dtree.table.frames import Source

_LOCAL_PARTITION_ROWS = 2**17


def predict(model: Any, X: Any) -> Any:
    """The label or number for each row, as a lazy collection.

    Parameters
    ----------
    model : estimator or Model
        Any fitted dtree estimator, or a loaded file. Each worker receives it once.
    X : Dask frame or Dask array
        The rows. A pandas frame or a NumPy array is partitioned first.

    Returns
    -------
    Dask series, frame or array
        For a frame, a series with the same index, or for several outputs a frame. For an array, an array.

    Examples
    --------
    >>> import dask.array as da, dtree, dtree.dask
    >>> tree = dtree.DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> dtree.dask.predict(tree, da.from_array([[0], [10]], chunks=1)).compute().tolist()
    ['low', 'high']
    """
    model, X = model_of(model), _as_collection(X)
    _check_columns(model, X)
    no_rows = model.decide(np.zeros((0, sum(model.widths))))
    return _map_rows(X, _held(model), None, no_rows, None)


def predict_proba(model: Any, X: Any) -> Any:
    """Rows by classes, as a lazy collection.

    Parameters
    ----------
    model : classifier or Model
        Any fitted dtree classifier, or a loaded file. Each worker receives it once.
    X : Dask frame or Dask array
        The rows. A pandas frame or a NumPy array is partitioned first.

    Returns
    -------
    Dask frame or array
        For a frame, a frame with the same index and a column per class. For several outputs, a list.

    Examples
    --------
    >>> import dask.array as da, dtree, dtree.dask
    >>> tree = dtree.DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> dtree.dask.predict_proba(tree, da.from_array([[0], [10]], chunks=1)).compute().tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    model, X = model_of(model), _as_collection(X)
    _check_columns(model, X)
    if model.classes is None:
        raise TypeError("A regression model has no class probabilities. Call predict instead.")
    held = _held(model)
    outputs = [
        _map_rows(X, held, output, np.zeros((0, len(labels))), labels)
        for output, labels in enumerate(model.classes)
    ]
    return outputs[0] if model.n_outputs == 1 else outputs


def _as_collection(X: Any) -> dd.DataFrame | da.Array:
    if isinstance(X, pd.DataFrame):
        if isinstance(X.index, pd.MultiIndex):
            raise ValueError("X has a MultiIndex, which a Dask frame cannot. Pass X.reset_index(drop=True).")
        with dask.config.set({"dataframe.convert-string": False}):  # it would turn any object into text
            X = dd.from_pandas(X, chunksize=_LOCAL_PARTITION_ROWS, sort=False)
    elif isinstance(X, np.ndarray):
        X = da.from_array(X, chunks=_LOCAL_PARTITION_ROWS)
    if not isinstance(X, dd.DataFrame | da.Array) or X.ndim != 2:
        raise TypeError(
            f"X must be a Dask frame or a Dask array of rows by columns, not this {type(X).__name__}. "
            "For other tables, call the model's own predict."
        )
    return whole_rows(X) if isinstance(X, da.Array) else X


def _check_columns(model: Model, X: dd.DataFrame | da.Array) -> None:
    """A missing column is better known now than when the result is computed."""
    source = Source()
    source.labels = X.columns.tolist() if isinstance(X, dd.DataFrame) else None
    source.shape = 0, X.shape[1]
    if not math.isnan(source.shape[1]):  # Dask may not know it
        model.schema.reader.locate(source)


def _held(model: Model) -> Delayed:
    """The model as one key, which Dask copies to a worker once however many partitions need it."""
    try:
        client = get_client()
    except ValueError:
        return dask.delayed(model, name=f"dtree-model-{uuid4().hex}", traverse=False)
    return dask.delayed(Cluster(client).share(model))


def _map_rows(X: Any, model: Delayed, output: int | None, no_rows: NDArray[Any], names: Any) -> Any:
    """Predicts, or given an `output` finds the shares of its classes. `no_rows` shows the result's form."""
    if isinstance(X, dd.DataFrame):
        meta = _as_pandas(no_rows, X._meta.index, names)
        return X.map_partitions(_of_frame, model, output, no_rows, names, meta=meta, enforce_metadata=False)
    if no_rows.ndim == 1:
        return da.map_blocks(_of_rows, X, model, output, no_rows=no_rows, drop_axis=1, meta=no_rows)
    chunks = X.chunks[0], no_rows.shape[1:]
    return da.map_blocks(_of_rows, X, model, output, no_rows=no_rows, chunks=chunks, meta=no_rows)


def _of_rows(X: Any, model: Model, output: int | None, no_rows: NDArray[Any]) -> NDArray[Any]:
    """On one thread, since Dask runs a partition on each."""
    if not len(X):
        return no_rows
    if output is None:
        return model.predict(X, 1)
    shares = model.predict_proba(X, 1)
    return shares if model.n_outputs == 1 else shares[output]


def _of_frame(X: pd.DataFrame, model: Model, output: int | None, no_rows: NDArray[Any], names: Any) -> Any:
    return _as_pandas(_of_rows(X, model, output, no_rows), X.index, names)


def _as_pandas(values: NDArray[Any], index: pd.Index, names: Any) -> Any:
    # Left to guess, pandas gives text another dtype in an empty partition.
    dtype = object if values.dtype.kind in "OSU" else values.dtype
    if values.ndim == 1:
        return pd.Series(values, index, dtype)
    return pd.DataFrame(values, index, names, dtype)
