import io
from decimal import Context, Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import tree as theirs
from sklearn.exceptions import NotFittedError

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from dtree.explaining.conditions import shortened
from tests.learn.samples import noisy


def conditions(values, y):
    text = export_text(DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), y))
    return [line.partition("--- ")[2] for line in text.splitlines() if "class:" not in line]


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 0},
        {"max_depth": 1, "spacing": 1},
        {"show_weights": True, "feature_names": list("abcd"), "class_names": ["no", "yes"]},
    ],
)
def test_the_layout_is_scikit_learns_with_the_missing_side_marked(kind, options):
    X, y = noisy()
    y = y > 1 if kind.endswith("Classifier") else y
    limits = {"max_depth": 3, "min_samples_leaf": 15, "min_impurity_decrease": 1e-9}
    ours, reference = (getattr(library, kind)(**limits).fit(X, y) for library in (dtree, theirs))
    text = export_text(ours, decimals=2, **options)
    assert text.replace(" or missing", "") == theirs.export_text(reference, **options)
    assert text.count("missing") == text.count("<=")


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e11, 1e11, allow_subnormal=False))
def test_a_short_threshold_sends_every_12_digit_value_the_same_way(threshold):
    digits, printed = Context(prec=12), Decimal(shortened(threshold))
    assert digits.plus(printed) == printed
    nearest = digits.create_decimal(threshold)
    for value in (digits.next_minus(nearest), nearest, digits.next_plus(nearest)) if threshold else ():
        assert (value <= printed) == (float(value) <= threshold)


@pytest.mark.parametrize(
    ("values", "y", "expected"),
    [
        ([0.1, 0.2, 0.2], [0, 1, 1], ["x <= 0.15", "x >  0.15 or missing"]),
        ([1, 3, 3, None], [0, 1, 1, 0], ["x <= 2 or missing", "x >  2"]),
        ([5, 5, None], [0, 0, 1], ["x is not missing", "x is missing"]),
        (
            [1.7e12 + 3, 1.7e12 + 4, None],
            [0, 1, 1],
            ["x <= 1700000000003.5", "x >  1700000000003.5 or missing"],
        ),
        (
            pd.to_datetime(["2024-03-01", "2024-03-03", None]),
            [0, 1, 1],
            ["x <= 2024-03-02", "x >  2024-03-02 or missing"],
        ),
        (
            pd.Categorical(["S", "M", "L"], ["S", "M", "L"], ordered=True),
            [0, 0, 1],
            ["x <= 'M' or missing", "x >  'M'"],
        ),
    ],
)
def test_conditions_are_in_the_users_terms(values, y, expected):
    assert conditions(values, y) == expected


@pytest.mark.parametrize("missing_label", [0, 1])
def test_levels_lead_to_the_class_that_the_tree_predicts(missing_label):
    X = pd.DataFrame({"town": ["Bath", "Oslo\n|--- x", None] * 20})
    lines = export_text(DecisionTreeClassifier().fit(X, [0, 1, missing_label] * 20)).splitlines()
    towns = ["{'Bath'}", r"{'Oslo\n|--- x'}"]
    assert dict(zip(lines[::2], lines[1::2], strict=True)) == {
        f"|--- town in {towns[1 - missing_label]}": f"|   |--- class: {1 - missing_label}",
        f"|--- town in {towns[missing_label]} or missing": f"|   |--- class: {missing_label}",
    }


def test_a_long_list_of_other_levels_is_left_out():
    values = [*"abcdefgh"] * 20
    printed = conditions(values, [value == "c" for value in values])
    assert sorted(printed) == ["x in {'c'}", "x not in {'c'} or missing"]
    assert sorted(conditions(["a", "b", None] * 20, [0, 0, 1] * 20)) == ["x is missing", "x is not missing"]


def test_thresholds_that_differ_past_12_digits_print_in_full():
    values = 1 + np.arange(6) * np.finfo(float).eps
    printed = {float(line.split()[2]) for line in conditions(values, np.arange(6) % 2)}
    assert sorted(np.count_nonzero(values <= threshold) for threshold in printed) == [1, 2, 3, 4, 5]


def test_every_output_is_printed():
    assert "class: b, y" in export_text(DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "y"]]))
    assert (
        export_text(DecisionTreeRegressor().fit([[0]], [[1e-5, 1234567.2]]))
        == "|--- value: [1e-05, 1234567]\n"
    )


def test_a_loaded_file_prints_like_its_estimator():
    tree, file = DecisionTreeRegressor(max_depth=3).fit(*noisy()), io.BytesIO()
    tree.save(file)
    assert export_text(dtree.load(io.BytesIO(file.getvalue()))) == export_text(tree)


@pytest.mark.parametrize(
    "options",
    [
        {"feature_names": ["a", "b"]},
        {"class_names": "ab"},
        {"max_depth": -1},
        {"spacing": 0},
        {"decimals": 0.5},
    ],
)
def test_an_impossible_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        export_text(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), **options)


def test_anything_but_one_fitted_tree_is_refused():
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())
    with pytest.raises(ValueError, match="estimators_"):
        export_text(dtree.RandomForestRegressor(2).fit(*noisy()))
    with pytest.raises(TypeError, match="sklearn"):
        export_text(theirs.DecisionTreeRegressor().fit(*noisy()))
