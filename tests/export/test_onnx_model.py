import math
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtree
from dtree.model import Model
from dtree.table import Column, Kind, Schema
from dtree.table.text import appearance
from tests.engine.random_trees import random_rows, random_shape, random_tree
from tests.export.samples import (
    EXTREMES,
    FORMULAS,
    HOSTILE,
    LEARNERS,
    assert_predicts,
    customers,
    deriving_memoriser,
    every_lookup,
    fitted,
    hostile,
    memoriser,
    operands,
)
from tests.model import deriving
from tests.model.models import KINDS, VALUES, combined, random_model, rows

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def run(model, X):
    graph = dtree.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    feed = (
        {"X": X}
        if isinstance(X, np.ndarray)
        else {i.name: vector(X[i.name], i.type) for i in session.get_inputs()}
    )
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))


def vector(series, kind):
    if kind == "tensor(string)":
        return np.array(["" if pd.isna(value) else str(value) for value in series], object)
    if series.dtype.kind in "Mm":
        return series.to_numpy(f"{series.dtype.kind}8[us]").view(np.int64)
    return series.to_numpy(np.int64) if kind == "tensor(int64)" else series.astype(float).to_numpy()


def assert_agrees(model, X):
    outputs = run(model, X)
    if not hasattr(model, "classes_"):
        assert outputs["prediction"].ndim == 1 + (model.n_outputs_ > 1)
        return assert_predicts(model, X, outputs["prediction"])
    labels, shares = list(outputs.values())[::2], list(outputs.values())[1::2]
    assert_predicts(model, X, np.column_stack(labels))
    assert_allclose(np.hstack(shares), combined(getattr(model, "model_", model), X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_graph_gives_the_models_answer_on_a_frame(learner):
    assert_agrees(fitted(learner), customers(seed=1)[0])


@pytest.mark.parametrize("kind", KINDS)
def test_the_graph_gives_the_models_answer_on_an_array(kind):
    assert_agrees(random_model(*KINDS[kind]), rows())


def test_votes_are_counted():
    assert_agrees(random_model(*KINDS["many classes"], "vote"), rows())


@pytest.mark.parametrize("n_levels", [2, 32, 33, 64, 65, 300])
def test_deep_splits_on_sets_of_any_size_agree(n_levels):
    rng, sizes = np.random.default_rng(0), [n_levels, 0, n_levels]
    columns = [
        Column(f"c{i}", *((Kind.CATEGORY, tuple(range(size))) if size else ()))
        for i, size in enumerate(sizes)
    ]
    trees = [random_tree(rng, random_shape(rng, 100), sizes, VALUES, 1, False) for _ in range(3)]
    X = pd.DataFrame(random_rows(rng, 500, sizes, VALUES), columns=["c0", "c1", "c2"])
    assert_agrees(Model(Schema(tuple(columns), named=True), trees, None, 1), X)


def test_inputs_and_outputs_have_the_users_names_and_types():
    X, _ = customers()
    session = onnxruntime.InferenceSession(dtree.to_onnx(fitted("tree of classes")).SerializeToString())
    kinds = ["double", "double", "string", "string", "double", "double", "int64"]
    assert {i.name: i.type for i in session.get_inputs()} == {
        n: f"tensor({k})" for n, k in zip(X, kinds, strict=True)
    }
    assert [(o.name, o.type) for o in session.get_outputs()] == [
        ("label", "tensor(string)"),
        ("probabilities", "tensor(double)"),
    ]


def test_levels_match_apart_from_case_and_outer_spaces():
    levels = [None, "Oslo", "bath", "BATH", "New York", "École", "NA"]
    tree = memoriser(pd.DataFrame({"a": levels}))
    typed = [" oslo ", " BATH ", "Bath", "new york", "New  York", "ÉCOLE", "école", "E\u0301cole", "Paris"]
    assert_agrees(tree, pd.DataFrame({"a": levels + typed}))
    assert_agrees(tree, pd.DataFrame({"a": ["", " "]}))


def test_outer_tabs_line_breaks_and_no_break_spaces_are_trimmed():
    tree = memoriser(pd.DataFrame({"a": [None, "Oslo", "New York", "two\nlines", "two"]}))
    typed = ["Oslo\t", "\xa0oslo", "New York\r\n", " \t\n Oslo\xa0 \t", "\ttwo\nlines", "\t", "Oslo\tx", ""]
    assert_agrees(tree, pd.DataFrame({"a": [*typed, "New\xa0York", "new\xa0york\t"]}))


def test_every_space_and_invisible_character_that_the_reader_trims_is_trimmed():
    spaces = [chr(code) for code in range(0x10000) if not appearance(chr(code))]
    tree = memoriser(pd.DataFrame({"a": [None, "Oslo", "Bath", "Bath"], "b": ["x", "x", "x", "y"]}))
    typed = [f"{space}Bath{other}" for space in spaces for other in [space, *spaces[::7]]]
    X = pd.DataFrame({"a": typed, "b": [text.replace("Bath", "y") for text in reversed(typed)]})
    assert len(spaces) > 30
    assert run(tree, X)["prediction"].tolist() == tree.predict(X).tolist() == [3] * len(X)


@pytest.mark.parametrize(
    "values",
    [
        [1.0, math.nextafter(1, 2), math.inf, -math.inf, math.nan, 1e300],
        [2**60, 2**60 + 1, 2**60 + 2],
        pd.Categorical([2**60, 2**60 + 1, 5]),
        pd.to_timedelta([1, 2, 3, None], "us"),
        pd.to_datetime(["9000-01-01 00:00:00.000001", "9000-01-01 00:00:00.000002", None]),
    ],
)
def test_close_values_stay_apart(values):
    X = pd.DataFrame({"a": values})
    assert_array_equal(run(memoriser(X), X)["prediction"], np.arange(len(X)))


def test_an_integer_far_below_the_origin_does_not_wrap_around():
    assert_agrees(
        memoriser(pd.DataFrame({"a": [2**62, 2**62 + 1]})), pd.DataFrame({"a": [5 - 2**63, 2**63 - 1]})
    )


def test_names_levels_and_labels_stay_text():
    assert run(*hostile())["label"].tolist() == HOSTILE


def test_a_column_named_like_an_output_keeps_its_name():
    X = pd.DataFrame({"label": [1, 2], "Concat_4": ["a", "a"]})
    assert run(dtree.DecisionTreeClassifier().fit(X, [5, 6]), X)["label_"].tolist() == [5, 6]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"dtree-ml\[onnx\]"):
        dtree.to_onnx(fitted("one leaf"))


@pytest.mark.parametrize("kind", deriving.KINDS)
def test_derived_columns_give_the_models_answer(kind):
    assert_agrees(deriving.fitted(kind)[0], deriving.homes(150, seed=1)[0])


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_missing_where_it_is_not_finite(formula):
    for X in operands(EXTREMES), operands(EXTREMES).to_numpy():
        assert_agrees(deriving_memoriser(X, FORMULAS[formula]), X)


def test_a_lookup_finds_every_entry_and_its_default():
    trees, X = every_lookup()
    for tree in trees:
        assert_agrees(tree, X)


def test_autoboost_gives_its_own_answer():
    assert_agrees(deriving.autoboost(), deriving.homes(150, seed=1)[0])
