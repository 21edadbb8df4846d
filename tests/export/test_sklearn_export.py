import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as sklearn_tree

import dtree
from tests.export.samples import (
    FORMULAS,
    LEARNERS,
    assert_predicts,
    customers,
    deriving_memoriser,
    fit,
    memoriser,
    operands,
)
from tests.model import deriving


def numbers(seed):
    X, y = customers(seed=seed)
    return X[["age", "rate", "member"]].astype(float), y


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_agrees_on_float32_rows_with_missing_values(learner):
    ours, X = fit(learner, *numbers(0)), numbers(1)[0].astype(np.float32)
    theirs = pickle.loads(pickle.dumps(dtree.to_sklearn(ours)))
    assert type(theirs).__module__.startswith("sklearn.")
    assert_array_equal(theirs.feature_names_in_, X.columns)
    assert_predicts(ours, X, theirs.predict(X))
    if hasattr(ours, "classes_"):
        assert_allclose(np.hstack(theirs.predict_proba(X)), np.hstack(ours.predict_proba(X)), atol=1e-12)


@given(st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=2, max_size=20))
def test_it_agrees_on_the_float32_numbers_around_every_threshold(values):
    ours = memoriser(np.array(values)[:, None])
    near = ours.tree_.threshold.astype(np.float32)
    X = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])[:, None]
    assert_array_equal(dtree.to_sklearn(ours).predict(X), ours.predict(X))


@pytest.mark.parametrize("learner", [name for name in LEARNERS if "two" not in name])
def test_shap_explains_it(learner):
    with warnings.catch_warnings(action="ignore"):
        shap = pytest.importorskip("shap")
    ours, X = fit(learner, *numbers(0)), numbers(1)[0][:30].astype(np.float32)
    theirs = dtree.to_sklearn(ours)
    explainer = shap.TreeExplainer(theirs)
    total = explainer.expected_value + explainer.shap_values(X).sum(axis=1)
    if hasattr(ours, "classes_"):
        expected = ours.predict_proba(X) if ours.model_.is_mean else theirs.decision_function(X)
    else:
        expected = np.log(ours.predict(X)) if ours.model_.link == "exp" else ours.predict(X)
    assert_allclose(total, expected, atol=1e-9 * np.abs(expected).max())


def test_scikit_learns_tools_read_the_nodes():
    ours = fit("tree of classes", *numbers(0))
    theirs, X = dtree.to_sklearn(ours), numbers(1)[0].astype(np.float32)
    assert_allclose(theirs.feature_importances_, ours.feature_importances_)
    assert_array_equal(theirs.apply(X), ours.apply(X))
    assert (theirs.get_depth(), theirs.get_n_leaves()) == (ours.get_depth(), ours.get_n_leaves())
    assert "gini = " in sklearn_tree.export_graphviz(theirs)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (["x", "y"], "it is a category"),
        (pd.Categorical(["x", "y"], ordered=True), "it is a category"),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), "it is a date"),
        ([2**60, 2**60 + 1], "float32 merges its large integers"),
        ([1e9 + 1, 1e9 + 2, 1e9 + 3], "float32 merges its thresholds"),
        ([1e50, 1e60], "beyond float32"),
    ],
)
def test_what_it_cannot_hold_is_refused_by_name(values, reason):
    with pytest.raises(ValueError, match=f"column 'a'.*{reason}"):
        dtree.to_sklearn(memoriser(pd.DataFrame({"a": values})))


@pytest.mark.parametrize("named", [False, True])
def test_formulas_become_a_pipeline_that_needs_no_dtree(named):
    model, _ = deriving.fitted_on_numbers(named)
    X = deriving.homes(150, seed=1)[0][deriving.NAMES[:4]].astype(np.float32)
    pickled = pickle.dumps(dtree.to_sklearn(model))
    assert b"dtree" not in pickled
    rows = X if named else X.to_numpy()
    with np.errstate(all="ignore"):
        assert_predicts(model, rows, pickle.loads(pickled).predict(rows))


def test_the_pipeline_refuses_columns_in_another_order():
    pipeline = dtree.to_sklearn(deriving.fitted_on_numbers(named=True)[0])
    with pytest.raises(ValueError, match="same order"):
        pipeline.predict(deriving.homes()[0][deriving.NAMES[3::-1]])


def test_lookups_and_formulas_outside_a_booster_are_refused():
    with pytest.raises(ValueError, match=r"'town': it is a category.*to_onnx"):
        dtree.to_sklearn(deriving.fitted("values")[0])
    with pytest.raises(ValueError, match=r"'a / b'.*float32.*to_onnx"):
        dtree.to_sklearn(deriving_memoriser(operands([1, 2, 3]), FORMULAS["a over b"]))
