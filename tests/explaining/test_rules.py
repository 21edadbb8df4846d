import ast
import operator
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from dtree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    explain,
    export_graphviz,
    export_text,
    rules,
)
from tests.explaining.frames import (
    HOSTILE,
    LEARNERS,
    SIZES,
    TOWNS,
    customers,
    fitted,
    graded,
    hostile,
    reloaded,
)

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def holds(condition, X):
    """Reads a printed condition as a person would, knowing nothing of the tree."""
    text = condition.removesuffix(" (or missing)")
    lead, name, test = re.fullmatch(rf"(.+ <=? )?({'|'.join(X.columns)}) (.+)", text).groups()
    values, parse = X[name], {"joined": pd.Timestamp, "size": ast.literal_eval}.get(name, float)
    is_missing = ~values.isin(TOWNS) if name == "town" else values.isna()
    if test in ("is missing", "is not missing"):
        return is_missing == (test == "is missing")
    if test.startswith("is "):
        result = values.isin(re.findall("'(.*?)'", test)) != test.startswith("is not")
    else:
        sign, bound = test.split(" ", 1)
        result = COMPARE[sign](values, parse(bound))
    if lead:
        bound, sign = lead.strip().rsplit(" ", 1)
        result &= COMPARE[sign](parse(bound), values)
    return result.where(~is_missing, text != condition)


def read_back(printed, X):
    answers, n_rules = np.empty(len(X), object), np.zeros(len(X), int)
    for conditions, answer in re.findall(r"^IF   (.*?)\nTHEN (.*?)   \[", printed, re.DOTALL | re.MULTILINE):
        applies = np.all([holds(each, X) for each in conditions.split("\nAND  ")], axis=0)
        answers[applies] = answer
        n_rules += applies
    assert (n_rules == 1).all()
    return answers


@pytest.mark.filterwarnings("ignore:.*(seen|new).*")
@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([DecisionTreeClassifier, ExtraTreeClassifier]))
def test_the_printed_rules_give_the_models_answer_for_any_row(seed, kind):
    X, y = customers(150, seed)
    tree = kind(max_leaf_nodes=25, random_state=seed).fit(X, graded(y))
    rng, (rows, _) = np.random.default_rng(seed), customers(1500, seed + 1)
    # On every threshold to 12 digits, and one digit to either side.
    ages = tree.tree_.threshold[(tree.tree_.feature == 0) & np.isfinite(tree.tree_.threshold)]
    near = [float(f"{age * (1 + step):.12g}") for age in ages for step in (-8e-12, -2e-12, 0, 2e-12, 8e-12)]
    rows["age"] = rng.choice([*near, np.nan, 30], len(rows))
    rows["town"] = rng.choice([*sorted(X["town"].dropna().unique()), "Atlantis", None], len(rows))
    assert read_back(str(rules(tree)), rows).tolist() == tree.predict(rows).tolist()


def test_regression_rules_hold_the_prediction_and_tell_close_values_apart():
    X, y = customers()
    tree = DecisionTreeRegressor(max_depth=4).fit(X, y + 1e7)
    found = rules(tree)
    assert {rule.prediction for rule in found} == set(tree.predict(X))
    printed = [float(answer.replace(",", "")) for answer in read_back(str(found), X)]
    assert np.allclose(printed, tree.predict(X), rtol=0, atol=1e-4)
    assert [rule.n_rows for rule in found] == sorted(np.unique(tree.apply(X), return_counts=True)[1])[::-1]
    assert sum(rule.share for rule in found) == pytest.approx(1)


@pytest.mark.parametrize(
    ("values", "y", "expected"),
    [
        ([10, 26, 30, 50], "abbc", {"x <= 18", "18 < x <= 40 (or missing)", "x > 40"}),
        ([0.1, 0.7, 0.7], "abb", {"x < 0.4", "x >= 0.4 (or missing)"}),
        ([False, True, True], "abb", {"x is False", "x is True (or missing)"}),
        ([False, True, None], "abc", {"x is False", "x is True", "x is missing"}),
        (pd.array([False, True, None], "boolean"), "aba", {"x is False (or missing)", "x is True"}),
        ([5, 5, None], "aab", {"x is not missing", "x is missing"}),
        (["p", "q", "q"], "abb", {"x is 'p'", "x is 'q' (or missing)"}),
        ([*"pqrstuv"] * 9, "abbbbbb" * 9, {"x is 'p'", "x is not 'p' (or missing)"}),
        (pd.Categorical(SIZES, SIZES, ordered=True), "aabbbbb", {"x is 'XS' or 'S'", "x > 'S' (or missing)"}),
    ],
)
def test_conditions_are_merged_and_short(values, y, expected):
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), list(y))
    assert {condition for rule in rules(tree) for condition in rule.conditions} == expected


def test_sibling_leaves_of_one_class_merge_all_the_way_up():
    X = np.repeat(np.arange(4), 10)[:, None]
    y = np.concatenate([np.arange(10) < count for count in (0, 2, 4, 10)])
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.get_n_leaves() == 4
    assert [(rule.prediction, rule.n_rows, round(rule.purity, 9)) for rule in rules(tree)] == [
        (False, 30, 0.8),
        (True, 10, 1),
    ]
    assert "ALWAYS False" in str(rules(DecisionTreeClassifier().fit(X[:30], y[:30])))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_summary_states_its_true_agreement(name):
    model, X, _ = fitted(name)
    summary = rules(reloaded(model), X, max_rules=6)
    theirs, ours = model.predict(X), summary.tree.predict(X)
    expected = np.mean(theirs == ours) if LEARNERS[name][1] else r2_score(theirs, ours)
    assert 2 <= len(summary) <= 6
    assert summary.agreement == pytest.approx(expected)
    assert f"{expected:.0%}" in str(summary).splitlines()[0]


@pytest.mark.parametrize("name", ["RandomForestRegressor", "GradientBoostingRegressor"])
def test_an_ensemble_needs_rows_even_if_it_has_one_tree(name):
    with pytest.raises(ValueError, match=r"rules\(model, X\)"):
        rules(fitted(name)[0])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([40113.2719, 41987.0312], "x <= 41000"),
        ([2, 3], "x <= 2"),
        ([-0.3, 7.1], "x <= 0"),
        (pd.to_datetime(["2022-03-23", "2022-03-24"]), "x <= 2022-03-23"),
    ],
)
def test_a_summary_takes_the_roundest_threshold_that_parts_its_rows(values, expected):
    X = pd.DataFrame({"x": values})
    summary = rules(DecisionTreeClassifier().fit(X, ["a", "b"]), X)
    assert summary[0].conditions == [expected]
    assert summary.tree.predict(X).tolist() == ["a", "b"]


def test_booleans_are_true_or_false_in_every_wording_and_after_a_reload():
    tree = reloaded(DecisionTreeClassifier().fit(np.array([[False], [True], [True]]), list("abb")))
    assert "feature_0 is False\n" in export_text(tree)
    assert "  - feature_0 is True." in explain(tree, [True])
    assert "label=<is False>" in export_graphviz(tree)


def test_several_outputs_share_their_rules():
    found = rules(DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "y"]]))
    assert [rule.prediction for rule in found] == [["a", "x"], ["b", "y"]]
    assert "THEN b, y" in str(found)


def test_users_text_stays_text():
    found = rules(DecisionTreeClassifier().fit(*hostile()))
    assert all(line.startswith(("IF ", "AND ", "THEN ")) for line in str(found).splitlines()[1:-1] if line)
    table = found._repr_html_()
    assert HOSTILE[0] not in table
    assert "&lt;script&gt;" in table
    assert "≤" not in table
    assert table.count("<tr>") == len(found) + 1
