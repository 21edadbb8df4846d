"""Boosters with derived columns: fitted on a table of their values, which then move into the Schema."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import dtree
from dtree.table import read_training_data
from dtree.table.derived import Formula, Lookup, keys_of

FORMULAS = (Formula((0, 1), "/"), Formula((1, 2), "*"), Formula((0, 2), "+", -0.25), Formula((2, 1), "+", -1))
NAMES = ["rooms", "people", "age", "noise", "town", "size", "shop"]


def homes(n_rows=400, seed=0):
    """With zeros to divide by, and missing values in every column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "rooms": rng.integers(0, 30, n_rows),
            "people": rng.integers(0, 6, n_rows),
            "age": rng.normal(size=n_rows).round(2),
            "noise": rng.normal(size=n_rows).round(1),
            "town": rng.choice(["Bath", "Oslo", "Rome", "École"], n_rows),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n_rows), ["S", "M", "L"], ordered=True),
            "shop": [f"shop {number}" for number in rng.integers(25, size=n_rows)],
        }
    )
    y = np.log1p(X.rooms / (X.people + 0.1)) + X.people * X.age / 3 + X.shop.str.endswith(("1", "4", "7"))
    y += (X.town == "Oslo") * (X["size"] > "S")
    return X.mask(rng.random(X.shape) < 0.06), y.to_numpy(float)


def lookup_of(data, sources, y, label=None):
    n_levels = tuple(len(data.schema.columns[source].levels) for source in sources)
    keys, places, counts = np.unique(
        keys_of(data.table, sources, n_levels), return_inverse=True, return_counts=True
    )
    entries = (np.bincount(places, y) + y.mean()) / (counts + 1)
    return Lookup(sources, n_levels, keys, entries, float(y.mean()), label)


def widened(X, model):
    """X with the derived values as columns of its own."""
    table, n_given = model.read(X), model.n_features_in_
    added = {f"derived {index}": table.column(index) for index in range(n_given, table.n_columns)}
    return pd.DataFrame(X).rename(columns=str).assign(**added)


def fit(estimator, X, y, derived):
    """The Model, and the estimator that it agrees with on `widened` rows."""
    data = read_training_data(X, np.zeros(len(y)), None, classify=False)
    added = {f"derived {at}": each.values(data.table) for at, each in enumerate(derived, X.shape[1])}
    estimator.fit(pd.DataFrame(X).rename(columns=str).assign(**added), y)
    return replace(estimator.model_, schema=replace(data.schema, derived=tuple(derived))), estimator


def targets(kind, y):
    if kind == "classes":
        return np.array(["low", "mid", "high"])[np.digitize(y, [1, 2.5])]
    return y > 2 if kind == "booleans" else y


KINDS = ["values", "booleans", "classes"]


@cache
def fitted(kind, max_iter=12):
    X, y = homes()
    data = read_training_data(X, y, None, classify=False)
    label = None if kind == "values" else 1
    lookups = [lookup_of(data, (4, 5), y), lookup_of(data, (6,), y, label), lookup_of(data, (6, 4), y)]
    booster = (
        dtree.HistGradientBoostingRegressor if kind == "values" else dtree.HistGradientBoostingClassifier
    )
    estimator = booster(max_iter=max_iter, min_samples_leaf=5, max_features=0.4, random_state=0)
    return fit(estimator, X, targets(kind, y), [*FORMULAS[:2], *lookups, *FORMULAS[2:]])


@cache
def autoboost():
    return dtree.AutoBoostRegressor(random_state=0).fit(*homes(1000))


@cache
def fitted_on_numbers(named=False):
    X, y = homes()
    X = X[NAMES[:4]] if named else X[NAMES[:4]].to_numpy()
    return fit(
        dtree.HistGradientBoostingRegressor(max_iter=12, max_features=0.5, random_state=0), X, y, FORMULAS
    )
