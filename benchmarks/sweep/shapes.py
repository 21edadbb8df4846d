"""Generated tables of shapes that nothing was tuned to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.bench import Bench
from benchmarks.data import Table

USUAL_ROWS, USUAL_COLUMNS = 10_000, 12


def two_classes(signal: NDArray) -> NDArray:
    return signal > np.median(signal)


def values(signal: NDArray) -> NDArray:
    return signal


def rare_positives(signal: NDArray) -> NDArray:
    return signal > np.quantile(signal, 0.99 if len(signal) > 1_000 else 0.9)


def many_classes(signal: NDArray) -> NDArray:
    """500 of the same size, or fewer if they would have under ten rows."""
    return signal.argsort().argsort() * min(500, len(signal) // 10) // len(signal)


def heavy_tailed(signal: NDArray) -> NDArray:
    return np.exp(2 * signal)


@dataclass(frozen=True)
class Shape:
    """Normal columns, and a label made from the first five and some noise."""

    name: str
    label: Callable[[NDArray], NDArray] = two_classes
    n_rows: int = USUAL_ROWS
    n_columns: int = USUAL_COLUMNS
    twist: str = ""
    """One of those in `Call.twist`, "gaps" or "text"."""
    n_trees: int = 20
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def classify(self) -> bool:
        return self.label not in (values, heavy_tailed)

    def table(self, bench: Bench) -> Table:
        n_rows = min(self.n_rows, bench.rows(self.n_rows)) * 5 // 4 + 1
        n_columns = min(self.n_columns, bench.rows(self.n_columns))

        def read() -> pd.DataFrame:
            generator = np.random.default_rng(0)
            X = generator.standard_normal((n_rows, n_columns), np.float32)
            noise = generator.standard_normal(n_rows)
            signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + X[:, 4] / 2 + noise / 2
            if self.twist == "gaps":
                X[generator.random(X.shape) < 0.9] = np.nan
            frame = pd.DataFrame(X).add_prefix("x")
            if self.twist == "text":
                for name, n_levels in {"x0": 5, "x1": 20, "x2": 200}.items():
                    frame[name] = ("level " + pd.cut(frame[name], n_levels, labels=False).astype(str)).astype(
                        "category"
                    )
            return frame.assign(target=self.label(signal))

        return Table(f"{self.name} ({n_rows} by {n_columns})", self.classify, n_rows, read)


CLASSES = Shape("two classes")
VALUES = Shape("regression", values)
TEXT = Shape("categories", twist="text")
FEW_ROWS = Shape("50 rows", n_rows=50, n_trees=100)
FEW_VALUES = Shape("50 rows, regression", values, n_rows=50, n_trees=100)
WIDE = Shape("200 by 20,000", n_rows=200, n_columns=20_000, n_trees=10)
MANY_CLASSES = Shape("500 classes", many_classes, n_rows=5_000, n_trees=3)
ODD_SHAPES = [
    # Full-depth trees would keep scikit-learn busy for minutes.
    Shape("5,000,000 rows, depth 6", n_rows=5_000_000, n_columns=5, n_trees=2, params={"max_depth": 6}),
    WIDE,
    MANY_CLASSES,
    Shape("1% positives", rare_positives),
    Shape("90% missing", twist="gaps"),
    Shape("heavy-tailed target", heavy_tailed, n_trees=5),
    Shape("heavy-tailed weights", twist="weights"),
    Shape("sorted and constant columns", twist="sorted"),
    Shape("absolute error", values, n_trees=5, params={"criterion": "absolute_error"}),
    Shape("five outputs", values, twist="outputs", n_trees=5),
    Shape("five outputs of classes", twist="outputs"),
]
