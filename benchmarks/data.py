"""The tables that suites fit on: read from a folder, or generated."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import make_classification, make_friedman1

TASKS = {"binary": 2, "7 classes": 7, "regression": 0}
CONTINUOUS_COLUMNS = 28


@dataclass(frozen=True, eq=False)
class Parts:
    """A table's rows for training and for testing. Classes are numbered from zero."""

    X: pd.DataFrame
    y: NDArray
    X_test: pd.DataFrame
    y_test: NDArray
    classify: bool

    def head(self, n_rows: int) -> "Parts":
        y = np.unique(self.y[:n_rows], return_inverse=True)[1] if self.classify else self.y[:n_rows]
        return replace(self, X=self.X.iloc[:n_rows], y=y)


@dataclass(frozen=True)
class Table:
    """A data set, read only when a measurement needs it. Its name identifies it in saved results."""

    name: str
    classify: bool
    n_rows: int
    read: Callable[[], pd.DataFrame]
    """Returns the columns, with the label in `target`."""
    categorical: tuple[str, ...] = ()

    def with_gaps(self, share: float) -> "Table":
        """The same table with this share of all values blanked at random."""

        def read() -> pd.DataFrame:
            frame = self.read()
            X = frame.drop(columns="target")
            return X.mask(np.random.default_rng(0).random(X.shape) < share).join(frame["target"])

        return replace(self, name=f"{self.name}, {share:.0%} blanked", read=read)

    def with_label(self, column: str) -> "Table":
        """The same table with a category as the label, and the earlier label as a column."""

        def read() -> pd.DataFrame:
            frame = self.read().dropna(subset=column)
            return frame.rename(columns={"target": "earlier_target", column: "target"})

        return replace(self, name=f"{self.name}/{column}", classify=True, read=read)


@lru_cache(maxsize=1)
def divide(table: Table, seed: int) -> Parts:
    """Shuffle the rows, and keep a fifth for testing."""
    frame = table.read()
    X, target = frame.drop(columns="target"), frame["target"]
    y = pd.factorize(target, sort=True)[0] if table.classify else target.to_numpy(np.float64)
    train, test = np.split(np.random.RandomState(seed).permutation(len(y)), [len(y) * 4 // 5])
    X_train, X_test = (X.iloc[rows].reset_index(drop=True) for rows in (train, test))
    return Parts(X_train, y[train], X_test, y[test], table.classify)


def as_codes(X: pd.DataFrame, order: Literal["C", "F"] = "F") -> NDArray[np.float32]:
    """One matrix, with categories as their codes and NaN where a value is missing."""
    matrix = np.empty(X.shape, np.float32, order)
    for place, (_, column) in enumerate(X.items()):
        matrix[:, place] = column.cat.codes.where(column.notna()) if column.dtype == "category" else column
    return matrix


def read_folder(folder: Path) -> list[Table]:
    """The tables that `datasets.json` lists, each a Parquet file with its label in `target`."""

    def read(name: str, categorical: tuple[str, ...]) -> pd.DataFrame:
        return pd.read_parquet(folder / f"{name}.parquet").astype(dict.fromkeys(categorical, "category"))

    tables = []
    for name, facts in json.loads((folder / "datasets.json").read_text(encoding="utf-8")).items():
        classify, categorical = facts["task"] != "regression", tuple(facts["categorical"])
        tables.append(Table(name, classify, facts["rows"], partial(read, name, categorical), categorical))
    return tables


def continuous(task: str, n_training_rows: int) -> Table:
    """Generated columns in which nearly every value is distinct."""
    n_rows, n_classes = n_training_rows * 5 // 4, TASKS[task]

    def read() -> pd.DataFrame:
        if n_classes:
            X, y = make_classification(
                n_rows, CONTINUOUS_COLUMNS, n_informative=14, n_classes=n_classes, flip_y=0.05, random_state=0
            )
        else:
            X, y = make_friedman1(n_rows, CONTINUOUS_COLUMNS, noise=1, random_state=0)
        return pd.DataFrame(X.astype(np.float32)).add_prefix("x").assign(target=y)

    return Table(f"{task}, {n_training_rows:,} rows", n_classes > 0, n_rows, read)


def mixed(task: str, n_training_rows: int) -> Table:
    """A generated stand-in for a real table: measurements, small integers, categories and some gaps."""
    source = continuous(task, n_training_rows)
    n_levels = {"x0": 3, "x1": 8, "x2": 20, "x3": max(20, n_training_rows // 200)}

    def read() -> pd.DataFrame:
        frame, generator = source.read(), np.random.default_rng(0)
        for name, count in n_levels.items():
            levels = [f"level {number}" for number in generator.permutation(count)]
            frame[name] = pd.qcut(frame[name], count, labels=levels).astype(str).astype("category")
        for name in frame.columns[4:10]:
            frame[name] = pd.cut(frame[name], 16, labels=False)
        for name in "x1", "x10":
            frame[name] = frame[name].mask(generator.random(len(frame)) < 0.05)
        return frame.drop(columns=frame.columns[14:CONTINUOUS_COLUMNS])

    return replace(source, name=f"mixed {source.name}", read=read, categorical=tuple(n_levels))
