import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import inspection
from sklearn.base import BaseEstimator, RegressorMixin

import dtree
from dtree.explaining.importance import impurity_importance
from dtree.table.derived import Formula, Lookup
from tests.model.deriving import KINDS, NAMES, fit, fitted, fitted_on_numbers, homes, targets, widened

X, Y = homes(150, seed=1)


def shares(model):
    """All columns by the user's."""
    rows = [np.bincount(each.sources, minlength=7) / len(each.sources) for each in model.schema.derived]
    return np.vstack([np.eye(7), *rows])


@pytest.mark.parametrize("kind", KINDS)
def test_importances_go_to_the_sources_in_equal_shares(kind):
    model, plain = fitted(kind)
    assert_allclose(impurity_importance(model), plain.feature_importances_ @ shares(model))


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_go_to_the_sources_and_add_up_to_the_score(kind):
    model, plain = fitted(kind)
    base, values = dtree.shap_values(model, X)
    _, unshared = dtree.shap_values(plain, widened(X, model))
    assert_allclose(values, np.einsum("ra...,au->ru...", unshared, shares(model)), atol=1e-12)
    assert_allclose(base + values.sum(axis=1), model.scores(model.read(X)).squeeze(), atol=1e-12)


class Opaque(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return fitted("values")[0].predict(X)


def test_shuffling_a_source_changes_what_is_derived_from_it():
    ours = dtree.permutation_importance(fitted("values")[0], X, Y, n_repeats=2, random_state=0)
    theirs = inspection.permutation_importance(Opaque(), X, Y, n_repeats=2, random_state=0)
    assert ours.feature_names.tolist() == NAMES
    assert_allclose(ours.importances, theirs.importances, atol=1e-12)


def test_sparse_rows_are_explained_as_dense_ones():
    model, rows = fitted_on_numbers()[0], X[NAMES[:4]].to_numpy()
    assert_array_equal(dtree.shap_values(model, csr_array(rows))[1], dtree.shap_values(model, rows)[1])
    assert str(dtree.report(model, csr_array(rows), Y)) == str(dtree.report(model, rows, Y))


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_and_a_report_rank_only_the_users_columns(kind):
    model, _ = fitted(kind)
    named = re.findall(r"  - (.+?) is ", dtree.explain(model, X.iloc[0], max_columns=20))
    assert len(named) > 3
    assert set(named) <= set(NAMES)
    report = dtree.report(model, X, targets(kind, Y))
    assert sorted(each.column for each in report.importances) == sorted(NAMES)
    assert "with 7 columns" in report.html


def test_a_summary_names_derived_columns_in_the_users_words():
    model, _ = fitted("classes")
    summary = dtree.rules(model, X, max_rules=40, feature_names=list("ABCDEFG"), class_names=list("xyz"))
    names = {phrase.name for rule in summary for phrase in rule.phrases}
    assert names >= {"A / B", "B * C", "mean target of G and E"}
    assert not any(each.or_missing for rule in summary for each in rule.phrases if " of " in each.name)
    assert np.mean(summary.tree.predict(X) == model.predict(X)) == pytest.approx(summary.agreement)


def test_every_view_of_a_tree_spells_out_its_formula():
    rows = pd.DataFrame({"latitude": [99, 103, 98, 104], "longitude": [6, 14, 0, 12]})
    tree, _ = fit(dtree.DecisionTreeClassifier(), rows, list("aabb"), [Formula((0, 1), "+", -0.5)])
    name = "latitude - 0.5 * longitude"
    assert f"{name} <= 97" in dtree.export_text(tree)
    assert f"{name} <= 97" in str(dtree.rules(tree))
    assert f"{name} is 96, which meets the condition {name} <= 97" in dtree.explain(tree, [99, 6])
    assert name in dtree.export_graphviz(tree)
    pytest.importorskip("matplotlib")
    assert any("latitude - 0.5" in text.get_text() for text in dtree.plot_tree(tree).texts)
    assert [bar.get_width() for bar in dtree.plot_importance(tree).patches] == [0.5, 0.5]


def test_an_identifier_is_in_use_if_only_a_formula_reads_it():
    rows = pd.DataFrame({"id": np.arange(1, 101), "size": np.tile([1, 7], 50)})
    y = rows["id"] / rows["size"] > 10
    tree, _ = fit(dtree.DecisionTreeClassifier(), rows, y, [Formula((0, 1), "/")])
    assert tree.trees[0].splits.column.tolist() == [2, -1, -1]
    (finding,) = (each for each in dtree.report(tree, rows, y).findings if each.kind == "identifier")
    assert not finding.is_harmless


def test_lookups_of_the_same_category_have_names_of_their_own():
    rows = pd.DataFrame({"town": list("abcd") * 5})
    first = Lookup((0,), (4,), np.arange(4), np.array([0.0, 0, 1, 1]), 0.5)
    second = replace(first, entries=np.array([0.0, 1, 0, 1]))
    tree, _ = fit(dtree.DecisionTreeRegressor(), rows, np.tile([0, 1, 10, 11], 5), [first, second])
    (own,) = tree.trees  # a split on the category itself ties with them, so the lookups are put in
    asked = own.splits._replace(
        column=np.array([1, 2, -1, -1, 2, -1, -1], np.int32),
        threshold=np.full(3, 0.5),
        level_counts=np.zeros(0, np.int32),
        levels=np.zeros(0, np.int32),
    )
    tree = tree.member(own._replace(splits=asked))
    names = {phrase.name for rule in dtree.rules(tree) for phrase in rule.phrases}
    assert names == {"mean target of town", "mean target of town #2"}
    assert "mean target of town #2 <= 0.5" in dtree.export_text(tree)
