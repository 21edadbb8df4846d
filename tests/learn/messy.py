"""A frame with every kind of column."""

import numpy as np
import pandas as pd


def messy(n_rows=300, seed=0):
    """The frame, and a number that depends on all its columns but `noise`."""
    rng = np.random.default_rng(seed)
    town, size, day = (
        rng.integers(5, size=n_rows),
        rng.integers(3, size=n_rows),
        rng.integers(90, size=n_rows),
    )
    age = rng.normal(40, 10, n_rows).round(1)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, age),
            "town": np.array(["Bath", "Oslo", "Lima", "Pune", None])[town],
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "noise": rng.random(n_rows),
        }
    )
    return X, age / 10 + 2 * (town % 2) + size + day / 30 + rng.normal(size=n_rows) / 2


def as_labels(y, n_classes=2):
    return np.array(list("abcdefgh"), object)[np.argsort(np.argsort(y)) * n_classes // len(y)]
