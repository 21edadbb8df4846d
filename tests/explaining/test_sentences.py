import re

import numpy as np
import pandas as pd
import pytest

import dtree
from dtree import DecisionTreeClassifier, RandomForestRegressor, explain, rules, shap_values
from tests.explaining.frames import LEARNERS, customers, fitted, graded, reloaded


def test_the_name_is_the_function_although_a_subpackage_shares_it():
    from dtree.explaining.text import export_text

    assert dtree.explain is explain
    assert dtree.export_text is export_text
    assert callable(explain)


def test_a_trees_path_is_told_with_the_rows_own_values():
    X = pd.DataFrame({"town": ["Bath"] * 4 + ["Oslo"] * 6, "age": [10, 10, 50, 50, 10, 10, 10, 50, 50, 50]})
    tree = DecisionTreeClassifier().fit(X, [0, 0, 1, 1, 0, 0, 0, 0, 0, 0])
    assert explain(tree, {"town": "Bath", "age": 30.0000001}).splitlines() == [
        "The model predicts class 1, because:",
        "  - town is 'Bath'.",
        "  - age is 30.0000001, which meets the condition age > 30 (or missing).",
        "In training, 2 rows (20% of all) took this path, and 100% of them were class 1.",
    ]


def test_a_path_is_one_of_the_rules():
    X, y = customers()
    tree = DecisionTreeClassifier(max_depth=5).fit(X, graded(y))
    known = {(rule.prediction, rule.n_rows, len(rule.conditions)) for rule in rules(tree)}
    for (_, row), predicted in zip(X[:40].iterrows(), tree.predict(X), strict=False):
        text = explain(tree, row)
        assert text.startswith(f"The model predicts {predicted},")
        assert (predicted, int(re.search(r"training, (\d+)", text)[1]), text.count("  - ")) in known


@pytest.mark.parametrize("name", LEARNERS)
def test_every_model_states_its_prediction_for_any_form_of_row(name):
    model, X, _ = fitted(name)
    X = X.dropna()[:1]
    text, (predicted,) = explain(model, X), model.predict(X)
    stated = re.match(r"The model predicts (.+?)[,.] ", text)[1]
    assert stated == predicted if LEARNERS[name][1] else float(stated) == pytest.approx(predicted, rel=1e-5)
    assert explain(reloaded(model), X.iloc[0]) == explain(model, X.iloc[0].to_dict()) == text


def changes(text):
    found = re.findall(r"(raise|lower)s? it by ([\d.e-]*\d)", text)
    return [float(size) * (1 if verb == "raise" else -1) for verb, size in found]


def test_an_ensemble_names_its_largest_contributions_and_sums_the_rest():
    forest, X, _ = fitted("RandomForestRegressor")
    (values,) = shap_values(forest, X[:1])[1]
    order, text = np.argsort(-abs(values)), explain(forest, X[:1], max_columns=2)
    assert re.findall(r"- (\w+) is", text) == X.columns[order[:2]].tolist()
    assert changes(text) == pytest.approx([*values[order[:2]], values[order[2:]].sum()], rel=0.01)


def test_a_boosters_contributions_speak_for_the_class_that_it_predicts():
    booster, X, _ = fitted("GradientBoostingClassifier")
    scores = booster.decision_function(X)
    for row in scores.argmin(), scores.argmax():
        text = explain(booster, X.iloc[row])
        start = float(re.search(r"log-odds\), which starts at (\S+)\. ", text)[1])
        assert start + sum(changes(text)) == pytest.approx(abs(scores[row]), abs=0.02)


def test_each_output_gets_a_paragraph_and_many_rows_are_refused():
    X, y = customers()
    forest = RandomForestRegressor(3).fit(X, np.column_stack([y, np.ones_like(y)]))
    assert explain(forest, X[:1]).split("\n\n")[1].startswith("For output 1, the model predicts 1.")
    with pytest.raises(ValueError, match="one row, not 2"):
        explain(forest, X[:2])


def test_a_median_of_trees_is_told_by_the_tree_that_decides():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    model = dtree.AdaBoostRegressor(n_estimators=7, random_state=0).fit(X, X.sum(axis=1))
    for row, expected in zip(X[:10], model.predict(X[:10]), strict=True):
        text = explain(reloaded(model), row)
        assert text.startswith("Of 7 trees, the one with the middle answer")
        assert float(re.search(r"predicts (\S+), because", text)[1]) == pytest.approx(expected, rel=1e-5)
