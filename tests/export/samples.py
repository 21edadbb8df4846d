"""Tables and fitted models that every export is checked on."""

import warnings
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import dtree
from dtree.table import read_training_data
from dtree.table.derived import Formula
from tests.model.deriving import homes, lookup_of

TOWNS = ["Bath", "Oslo", "Rome", "École", "New York", "NA", "007"]
HOSTILE = [
    "it's",
    'say "hi"',
    "<script>alert(1)</script>",
    "$1 $$",
    "=cmd|' /C calc'!A0",
    "two\nlines",
    "back\\slash\\",
    "'); DROP TABLE t; --",
    "a*",
    "ab",
    "100%s",
    "<r><t>x</t></r>",
    "{=1+1}",
]
EXTREMES = [np.nan, np.inf, -np.inf, 0, 1, -3, 7, 0.1, 1e308, -1.5e308, 1e155, 1e-170, 1e-200]
FORMULAS = {
    "a + b": Formula((0, 1), "+"),
    "a - b": Formula((0, 1), "+", -1),
    "a - 0.1 b": Formula((0, 1), "+", -0.1),
    "a + 20 b": Formula((0, 1), "+", 20),
    "a times b": Formula((0, 1), "*"),
    "a over b": Formula((0, 1), "/"),
}


def customers(n_rows=300, seed=0):
    """Every common kind of column, each with missing values, and a number that depends on all of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(-5, 60, n_rows).astype(float),
            "rate": rng.integers(0, 30, n_rows) / 10,
            "town": rng.choice(TOWNS, n_rows),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n_rows), ["S", "M", "L"], ordered=True),
            "code": pd.Categorical(rng.choice([3, 10, 200], n_rows)),
            "member": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "joined": np.datetime64("2021-01-01", "us")
            + rng.integers(0, 40, n_rows) * np.timedelta64(8, "h"),
        }
    )
    X = X.mask(rng.random(X.shape) < 0.1)
    effects = [rng.normal(size=100)[pd.factorize(X[name], sort=True)[0]] for name in X]
    return X, np.sum(effects, axis=0)


def _thirds(y):
    return np.array(["low", "mid", "high"])[np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))]


LEARNERS = {
    "tree of classes": lambda y: (dtree.DecisionTreeClassifier(), _thirds(y)),
    "tree of values": lambda y: (dtree.DecisionTreeRegressor(max_leaf_nodes=100), y),
    "tree of two labels": lambda y: (
        dtree.DecisionTreeClassifier(max_depth=5),
        np.c_[y > 0, y // 3].astype(int),
    ),
    "one leaf": lambda y: (dtree.DecisionTreeRegressor(min_samples_split=10**6), y),
    "forest of classes": lambda y: (dtree.RandomForestClassifier(6, max_depth=5), _thirds(y)),
    "forest with ties": lambda y: (dtree.ExtraTreesClassifier(4), y > 0),
    "forest of values": lambda y: (dtree.RandomForestRegressor(5, max_depth=5), y * 1e-9),
    "forest of two values": lambda y: (dtree.RandomForestRegressor(3, max_depth=4), np.c_[y, y**2]),
    "forest of two labels": lambda y: (
        dtree.RandomForestClassifier(3, max_depth=4),
        np.c_[y > 0, y // 3].astype(int),
    ),
    "boosted values": lambda y: (dtree.HistGradientBoostingRegressor(max_iter=5), y + 100),
    "boosted counts": lambda y: (dtree.HistGradientBoostingRegressor(loss="poisson", max_iter=5), y**2),
    "boosted booleans": lambda y: (dtree.HistGradientBoostingClassifier(max_iter=5), y > np.median(y) + 1),
    "boosted classes": lambda y: (dtree.HistGradientBoostingClassifier(max_iter=4), _thirds(y)),
    "boosted once": lambda y: (dtree.HistGradientBoostingClassifier(max_iter=1), y > np.median(y)),
    "exponential loss": lambda y: (
        dtree.GradientBoostingClassifier(loss="exponential", n_estimators=9),
        y > np.median(y),
    ),
    "adaboost of booleans": lambda y: (dtree.AdaBoostClassifier(n_estimators=8), y > np.median(y)),
    "adaboost of classes": lambda y: (dtree.AdaBoostClassifier(n_estimators=8), _thirds(y)),
    "bagging": lambda y: (dtree.BaggingClassifier(n_estimators=3, max_features=0.7), _thirds(y)),
}


def fit(name, X, y):
    estimator, target = LEARNERS[name](y)
    return estimator.set_params(random_state=0).fit(X, target)


@cache
def fitted(name):
    return fit(name, *customers())


def memoriser(X):
    """A tree with a leaf for each distinct row, so that any misread value changes a prediction."""
    with warnings.catch_warnings(action="ignore"):
        return dtree.DecisionTreeRegressor(random_state=0).fit(X, np.arange(len(X), dtype=float))


def hostile():
    """Names, levels and labels that would be code if they were not quoted."""
    X = pd.DataFrame({name: np.roll(HOSTILE, shift) for shift, name in enumerate(HOSTILE)})
    return dtree.ExtraTreeClassifier(random_state=0).fit(X, HOSTILE), X


def assert_predicts(model, X, actual):
    with warnings.catch_warnings(action="ignore"):  # about unseen levels
        expected = model.predict(X)
    actual = np.asarray(actual).reshape(expected.shape)
    if hasattr(model, "classes_"):
        assert_array_equal(actual, expected)
    else:
        assert_allclose(actual.astype(float), expected, rtol=0, atol=1e-12 * np.abs(expected).max())


def deriving_memoriser(X, derived):
    """A tree with a leaf for each value of one derived column of X, and no split on any other."""
    data = read_training_data(X, np.zeros(len(X)), None, classify=False)
    schema = replace(data.schema, derived=(derived,))
    values = np.full((len(X), schema.n_all_columns), np.nan)
    values[:, -1] = derived.values(data.table)
    return replace(memoriser(values).model_, schema=schema)


def operands(values):
    """Every pair of the values."""
    return pd.DataFrame(list(product(values, repeat=2)), columns=["a", "b"])


def every_lookup():
    """Trees that tell apart all entries of a lookup, which lacks some of the keys of the rows."""
    X, y = homes(150)
    data = read_training_data(X, y, None, classify=False)
    lookups = [lookup_of(data, sources, y) for sources in [(6,), (4, 5), (6, 4)]]
    return [deriving_memoriser(X, each) for each in lookups], homes(150, seed=1)[0]
