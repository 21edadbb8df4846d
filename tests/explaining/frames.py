"""Tables with every kind of column, and one model of every kind."""

import io

import numpy as np
import pandas as pd

import dtree

HOSTILE = [
    "<script>alert(1)</script>",
    'it\'s "so"',
    "$x^$ and $y",
    "=cmd|' /C'",
    "a\nb",
    "back\\N",
    "a <= b or c",
]
TOWNS = [f"town {letter}" for letter in "ABCDEFGHIJKL"]
SIZES = ["XS", "S", "M", "L", "XL", "2XL", "3XL"]


def customers(n_rows=400, seed=0):
    """A frame with gaps in every column, and an amount that depends on them all."""
    rng = np.random.default_rng(seed)
    age, town, size, day = (rng.integers(high, size=n_rows) for high in (600, len(TOWNS), len(SIZES), 90))
    X = pd.DataFrame(
        {
            "age": age / 10,
            "town": np.take(TOWNS, town),
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    y = np.sin(age / 100) + town % 3 / 2 + size / 4 + day / 60 + rng.normal(size=n_rows) / 3
    return X.mask(rng.random(X.shape) < 0.06), y


def graded(y, n_classes=3):
    return np.take(["low", "high", "top"], np.digitize(y, [2, 2.8][: n_classes - 1]))


def hostile():
    """Names, levels and classes that would be markup or code if they were not kept as text."""
    rng = np.random.default_rng(0)
    codes = rng.integers(len(HOSTILE), size=(400, len(HOSTILE)))
    X = pd.DataFrame(np.take(HOSTILE, codes), columns=HOSTILE)
    return X, pd.Series(np.take(HOSTILE, (codes[:, 0] + codes[:, 2] // 4) % len(HOSTILE)), name=HOSTILE[0])


def reloaded(model):
    file = io.BytesIO()
    model.save(file)
    return dtree.load(io.BytesIO(file.getvalue()))


# By name: the parameters, and the number of classes or zero.
LEARNERS = {
    "DecisionTreeRegressor": ({"criterion": "absolute_error", "max_depth": 5}, 0),
    "DecisionTreeClassifier": ({"max_depth": 5, "class_weight": "balanced"}, 3),
    "RandomForestRegressor": ({"n_estimators": 8}, 0),
    "RandomForestClassifier": ({"n_estimators": 8}, 2),
    "ExtraTreesClassifier": ({"n_estimators": 8, "voting": "hard"}, 3),
    "GradientBoostingRegressor": ({"n_estimators": 1}, 0),
    "GradientBoostingClassifier": ({"n_estimators": 20}, 2),
    "HistGradientBoostingRegressor": ({"max_iter": 20, "loss": "poisson"}, 0),
    "HistGradientBoostingClassifier": ({"max_iter": 10}, 3),
    "AdaBoostClassifier": ({"n_estimators": 10}, 2),
    "BaggingRegressor": ({"n_estimators": 5, "max_features": 0.8}, 0),
}


def fitted(name):
    """A model, with held-out rows and their targets."""
    parameters, n_classes = LEARNERS[name]
    X, y = customers(600)
    y = graded(y, n_classes) if n_classes else abs(y)
    return getattr(dtree, name)(random_state=0, **parameters).fit(X[:400], y[:400]), X[400:], y[400:]
