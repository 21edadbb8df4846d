from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtree import entropy, gini_impurity, information_gain, variance

PETS = ["cat"] * 6 + ["dog"] * 4


@pytest.mark.parametrize("container", [list, tuple, iter, np.array, pd.Series, pd.Categorical, pl.Series])
def test_six_cats_and_four_dogs(container):
    assert gini_impurity(container(PETS)) == pytest.approx(0.48)
    assert entropy(container(PETS)) == pytest.approx(0.971, abs=5e-4)
    assert information_gain(container(PETS), container(PETS[:6]), container(PETS[6:])) == pytest.approx(0.48)


@pytest.mark.parametrize("function", [gini_impurity, entropy, variance])
@pytest.mark.parametrize("entries", [[], np.array([]), [3], [3, 3]])
def test_no_variety_is_zero(function, entries):
    assert str(function(entries)) == "0.0"


@given(st.lists(st.integers(-3, 5), min_size=1))
def test_the_values_are_the_textbooks(entries):
    shares = np.array(list(Counter(entries).values())) / len(entries)
    assert gini_impurity(entries) == pytest.approx(1 - shares @ shares)
    assert entropy(entries) == pytest.approx(-shares @ np.log2(shares))
    assert variance([10**12 + entry for entry in entries]) == pytest.approx(np.var(entries))


@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 4)))
def test_gain_is_the_fall_in_weighted_impurity(left, right):
    parent = sorted(left + right)
    criteria = [("gini", gini_impurity), ("entropy", entropy), ("squared_error", variance)]
    for criterion, impurity in [*criteria, (lambda p: 1 - (p * p).sum(axis=1), gini_impurity)]:
        after = (len(left) * impurity(left) + len(right) * impurity(right)) / max(len(parent), 1)
        assert information_gain(parent, left, right, criterion) == pytest.approx(impurity(parent) - after)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gini_impurity("cat"), "flat sequence"),
        (lambda: gini_impurity({"cat": 6, "dog": 4}), "flat sequence"),
        (lambda: gini_impurity(np.eye(2)), "flat sequence"),
        (lambda: gini_impurity([[1, 2], [3, 4]]), "one entry for each row"),
        (lambda: entropy(["cat", None]), "missing value at place 1"),
        (lambda: entropy([0.6, 0.4]), "continuous"),
        (lambda: variance(PETS), "values must hold numbers"),
        (lambda: information_gain(PETS, PETS[:3], PETS[:7]), "exactly the entries of parent"),
        (lambda: information_gain(PETS, PETS, [], "bits"), "'criterion' parameter"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
