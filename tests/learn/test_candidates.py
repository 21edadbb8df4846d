import ast

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr, xlogy

from dtree import DecisionTreeClassifier, DecisionTreeRegressor, candidate_splits
from tests.learn.messy import as_labels, messy


def shares(y):
    return np.unique(y, return_counts=True)[1] / len(y)


def misclassified(p):
    return 1 - p.max(axis=1)


IMPURITIES = {
    "gini": lambda y: 1 - shares(y) @ shares(y),
    "entropy": lambda y: entr(shares(y)).sum() / np.log(2),
    misclassified: lambda y: 1 - shares(y).max(),
    "squared_error": np.var,
    "absolute_error": lambda y: abs(y - np.median(y)).mean(),
    "poisson": lambda y: xlogy(y, y / y.mean()).mean(),
}
FOR_CLASSES = list(IMPURITIES)[:3]


def obeying(column, split):
    """The rows that the printed condition describes."""
    if split == "is not missing":
        return column.notna()
    condition = split.removesuffix(" or missing")
    word, operand = condition.split(" ", 1)
    operand = pd.Timestamp(operand) if column.name == "joined" else ast.literal_eval(operand)
    return (column.isin(operand) if word == "in" else column <= operand) | (
        column.isna() & (condition != split)
    )


@pytest.mark.parametrize("criterion", IMPURITIES)
def test_every_row_describes_its_cut_in_the_users_terms(criterion):
    X, y = messy(50)
    y = as_labels(y, 3) if criterion in FOR_CLASSES else y
    table, impurity = pd.DataFrame(candidate_splits(X, y, criterion)), IMPURITIES[criterion]
    for cut in table.itertuples(index=False):
        left = obeying(X[cut.feature], cut.split).to_numpy()
        sides = impurity(y[left]), impurity(y[~left])
        weighted = np.average(sides, weights=[left.sum(), (~left).sum()])
        assert_allclose(
            cut[2:], [left.sum(), (~left).sum(), *sides, weighted, impurity(y) - weighted], atol=1e-12
        )
    distinct = X.nunique()
    assert table.feature.value_counts().to_dict() == (distinct - 1 + X.isna().any() * distinct).to_dict()


@given(
    st.sampled_from(list(IMPURITIES)), st.integers(0, 9999), st.sampled_from([8, 30, 200]), st.integers(2, 4)
)
def test_the_best_row_is_the_root_of_the_fitted_tree(criterion, seed, n_rows, n_targets):
    rng = np.random.default_rng(seed)
    X = rng.integers([3, 6, 5, 60], size=(n_rows, 4)).astype(float)
    X = np.column_stack([X, -X[:, :2]])  # mirrored columns tie, up to rounding
    X[rng.random(X.shape) < rng.choice([0, 0.2])] = np.nan
    y = rng.permutation(np.arange(n_rows) % n_targets)
    kind, y = (DecisionTreeClassifier, y) if criterion in FOR_CLASSES else (DecisionTreeRegressor, y * 0.1)
    root = kind(criterion=criterion, max_depth=1, categorical_features=[2, 3]).fit(X, y).tree_
    table = pd.DataFrame(candidate_splits(X, y, criterion, categorical_features=[2, 3]))
    best = table.loc[table.gain.idxmax()]
    assert best.feature == f"feature_{root.feature[0]}"
    assert_allclose([best.n_left, best.n_right], root.n_node_samples[1:])
    assert_allclose([best.impurity_left, best.impurity_right], root.impurity[1:], atol=1e-12)


def test_many_rare_levels_lose_what_they_gain_by_chance_and_print_briefly():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": [f"shop{n}" for n in rng.integers(200, size=1000)], "age": rng.random(1000)})
    table = pd.DataFrame(candidate_splits(X, X["age"] + 3 * rng.random(1000) > 2))
    assert table.feature[table.weighted_impurity.idxmin()] == "shop"
    assert table.feature[table.gain.idxmax()] == "age"
    assert table.split.is_unique
    assert table.split.str.len().max() < 200


def test_several_outputs_are_averaged():
    X, y = messy(40)
    for criterion in "squared_error", "absolute_error":
        both = candidate_splits(X[["age"]], np.column_stack([y, y**2]), criterion)
        each = [candidate_splits(X[["age"]], output, criterion) for output in (y, y**2)]
        for name in "impurity_left", "impurity_right", "gain":
            assert_allclose(both[name], (each[0][name] + each[1][name]) / 2, atol=1e-11)


@pytest.mark.parametrize(("X", "y"), [([[1], [2]], [0, 0]), ([[1], [1]], [0, 1])])
def test_a_node_that_cannot_split_has_an_empty_table(X, y):
    assert pd.DataFrame(candidate_splits(X, y)).shape == (0, 8)
