"""Everything that `fit` is given, read together."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.convert import as_floats, converter_of
from dtree.table.declared import names_no_column, requested_categories
from dtree.table.frames import Source
from dtree.table.infer import infer_column, may_merge
from dtree.table.messages import examples, quoted, warn
from dtree.table.names import duplicate_error
from dtree.table.plain_columns import unnamed
from dtree.table.raw import Mask, Raw
from dtree.table.reader import no_values, read_column
from dtree.table.schema import Schema
from dtree.table.sources import Matrix, open_per_row, open_table
from dtree.table.sparse import Sparse
from dtree.table.table import Table
from dtree.table.targets import missing_rows, read_labels, read_values, read_weights
from dtree.table.text import near_duplicates


class TrainingData(NamedTuple):
    schema: Schema
    table: Table
    y: NDArray[Any]
    """Rows by outputs: int32 places in `classes`, or finite float64 values. Valid in every row."""
    weights: NDArray[np.float64] | None
    classes: list[NDArray[Any]] | None
    """For each output, the sorted labels. A label counts even if its rows have no weight."""


def read_training_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    classify: bool,
    categorical_features: Any = None,
    schema: Schema | None = None,
    accept_sparse: bool = False,
) -> TrainingData:
    """Check and convert the arguments of `fit`, and learn a Schema from them unless one is given.

    >>> data = read_training_data([["red", 1], ["blue", None]], ["yes", "no"], classify=True)
    >>> data.schema.columns[0].levels
    ('blue', 'red')
    >>> data.schema.read_row(["Red ", "2.5"])
    array([1. , 2.5])
    """
    source = open_table(X, accept_sparse)
    y, weights, classes = read_targets(source, y, sample_weight, classify)
    kept = kept_rows(weights)
    if schema is None:
        schema, table = _learn_schema(source, kept, categorical_features)
    else:
        table = schema.reader.read_columns(source, schema.reader.locate(source), kept)
    return TrainingData(schema, table, y, weights, classes)


def read_targets(
    source: Source, y: Any, sample_weight: Any, classify: bool, is_part: bool = False
) -> tuple[NDArray[Any], NDArray[np.float64] | None, list[NDArray[Any]] | None]:
    """The `y`, `weights` and `classes` of `TrainingData`. A part of a table may have no row that counts."""
    n_rows = source.shape[0]
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    targets = open_per_row(y, "y", n_rows)
    outputs = {_output_name(targets, at): targets.column(at) for at in range(targets.shape[1])}
    empty = _empty_rows(source, outputs)
    if empty is not None and empty.all():
        if not is_part:
            raise ValueError("Every value in X and y is missing, so there is nothing to fit.")
        zeros = np.zeros(targets.shape, np.int32 if classify else np.float64)
        return zeros, np.zeros(n_rows), [np.empty(0)] * len(outputs) if classify else None
    weights = read_weights(sample_weight, n_rows, empty, is_part)

    classes = None
    columns: list[NDArray[Any]]
    if classify:
        labels = [read_labels(raw, name, empty) for name, raw in outputs.items()]
        columns, classes = [codes for codes, _ in labels], [known for _, known in labels]
        if isinstance(y, np.ndarray) and y.dtype.kind in "SU":
            classes = [known.astype(y.dtype) for known in classes]
    else:
        columns = [read_values(raw, name, empty) for name, raw in outputs.items()]
    return columns[0][:, None] if len(columns) == 1 else np.stack(columns, axis=1), weights, classes


def kept_rows(weights: NDArray[np.float64] | None) -> Mask | None:
    """The rows with weight, unless that is all of them."""
    return None if weights is None or weights.all() else weights > 0


def _output_name(targets: Source, position: int) -> str:
    return "y" if targets.shape[1] == 1 else f"Output {position} of y"


def _empty_rows(source: Source, outputs: dict[str, Raw]) -> Mask | None:
    """The rows with nothing in them, as spreadsheets leave behind. Any other missing target is an error."""
    missing = np.array([missing_rows(raw) for raw in outputs.values()])
    if not missing.any():
        return None
    lacks_target: Mask = np.logical_or.reduce(missing)
    rows = np.flatnonzero(lacks_target)
    is_empty = missing[:, rows].all(axis=0)
    for position in range(source.shape[1]):
        if is_empty.any():
            is_empty &= missing_rows(source.column(position).take(rows))
    if len(faulty := rows[~is_empty]):
        name = list(outputs)[int(np.argmax(missing[:, faulty[0]]))]
        others = f" and {len(faulty) - 1:,} more" if len(faulty) > 1 else ""
        raise ValueError(
            f"{name} contains NaN or another missing value in row {faulty[0]}{others} (counting from 0). "
            "Drop the rows without a target, or fill it in."
        )
    return lacks_target


def column_names(source: Source) -> list[str]:
    n_columns, labels = source.shape[1], source.labels
    names = unnamed(n_columns) if labels is None else [str(label) for label in labels]
    if len(set(names)) < n_columns:
        raise duplicate_error([name for name, count in Counter(names).items() if count > 1], "X")
    return names


def _learn_schema(source: Source, kept: Mask | None, categorical_features: Any) -> tuple[Schema, Table]:
    (n_rows, n_columns), labels = source.shape, source.labels
    requested: set[int] = set()
    if not names_no_column(categorical_features):
        requested = requested_categories(categorical_features, column_names(source), labels is not None)
    if isinstance(source, Sparse):
        if requested:
            raise ValueError(
                "categorical_features is not supported with sparse X, which holds plain numbers. "
                "Pass X.toarray() or a data frame."
            )
        return Schema.of_numbers(n_columns, boolean=source.is_boolean), source.table()
    if isinstance(source, Matrix) and source.is_numeric and not requested and not may_merge(source.array):
        schema = Schema.of_numbers(n_columns, boolean=source.array.dtype == bool)
        return schema, Table(n_rows, as_floats(source.array))

    names = column_names(source)
    if not requested and (matrix := source.as_numbers(floats_only=True)) is not None:
        is_empty = np.isnan(matrix if kept is None else matrix[kept]).all(axis=0)
        if not is_empty.any():
            return schema_of(list(map(Column, names)), labels), Table(n_rows, matrix)

    columns, arrays = [], []
    for position, name in enumerate(names):
        column, raw = infer_column(name, source.column(position), kept, position in requested)
        columns.append(column)
        if column.kind is Kind.IGNORED:
            arrays.append(no_values(n_rows))
        else:
            arrays.append(read_column(column, converter_of(column), raw, kept, unseen={}))
    return schema_of(columns, labels), Table(n_rows, arrays)


def schema_of(columns: list[Column], labels: list[Any] | None) -> Schema:
    """The Schema of newly inferred columns, with a warning of those that may surprise."""
    _warn_of_surprises(columns)
    text_names = all(isinstance(label, str) for label in labels or ())
    return Schema(tuple(columns), labels is not None, text_names)


def _warn_of_surprises(columns: list[Column]) -> None:
    if ignored := [column.name for column in columns if column.kind is Kind.IGNORED]:
        warn(
            f"These columns are ignored, because over half of their values are distinct, as names and "
            f"identifiers are: {quoted(ignored)}. Name one in categorical_features to split on it, or drop "
            "them to silence this warning."
        )
    alike = [
        f"{examples(levels)} in column {column.name!r}"
        for column in columns
        if column.levels and isinstance(column.levels[0], str) and (levels := near_duplicates(column.levels))
    ]
    if alike:
        warn(
            f"Levels that differ only in letter case are kept apart: {'; '.join(alike)}. "
            "Spell them alike if they mean the same."
        )
