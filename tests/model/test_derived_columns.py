import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import dtree
from dtree.table import Column, Kind, Schema
from dtree.table.derived import Lookup
from tests.model.damage import packed, unpacked
from tests.model.deriving import KINDS, NAMES, fitted, fitted_on_numbers, homes, widened
from tests.model.models import combined

X, _ = homes(120, seed=1)


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_to_predict_agrees_with_trees_that_are_given_the_derived_values(kind):
    model, plain = fitted(kind)
    wide = widened(X, model)
    assert {column for tree in model.trees for column in tree.splits.column} >= set(range(7, 14))
    assert_array_equal(combined(model, X), combined(plain.model_, wide))
    assert_array_equal(combined(model, X.head(1)), combined(plain.model_, wide.head(1)))
    assert_array_equal([model.predict_one(row) for row in X.to_dict("records")], plain.predict(wide))
    assert_array_equal(model.apply(X), plain.model_.apply(wide))
    assert (model.decision_path(X)[0] != plain.model_.decision_path(wide)[0]).nnz == 0
    stages = [
        model.decide(model.finish(scores)) for run in model.staged_scores(model.read(X)) for scores in run
    ]
    assert_array_equal(stages, list(plain.staged_predict(wide)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_their_rows_and_sparse_matrices_are_derived_alike(dtype):
    model, plain = fitted_on_numbers()
    rows = X[NAMES[:4]].to_numpy(dtype)
    expected = plain.predict(widened(rows, model))
    assert_array_equal(model.predict(rows), expected)
    assert_array_equal(model.predict(csr_array(rows)), expected)
    assert_array_equal([model.predict_one(row) for row in rows], expected)
    assert_array_equal([model.predict_one(row) for row in rows.tolist()], expected)


def test_a_model_counts_and_names_only_the_users_columns():
    model, _ = fitted("values")
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (7, NAMES)
    with pytest.raises(ValueError, match="expecting 4 features"):
        fitted_on_numbers()[0].predict(np.zeros((2, 8)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_and_a_pickle_keep_every_bit(kind):
    model, _ = fitted(kind)
    for copy in dtree.load(saved(model)), pickle.loads(pickle.dumps(model)):
        assert_array_equal(combined(copy, X), combined(model, X))
        assert saved(copy).getvalue() == saved(model).getvalue()


@pytest.mark.parametrize(("gap", "bytes_per_key"), [(100, 9), (2**16, 16)])
def test_keys_are_saved_in_as_few_bytes_as_their_gaps_need(gap, bytes_per_key):
    columns = tuple(Column(name, Kind.CATEGORY, tuple(range(10_000))) for name in "ab")

    def model_of(n_keys):
        lookup = Lookup((0, 1), (10_000,) * 2, np.arange(n_keys) * gap, np.arange(1, n_keys + 1) / 7, 0.0)
        stump = dtree.DecisionTreeRegressor().fit([[0]], [0]).model_
        return replace(stump, schema=Schema(columns, derived=(lookup,)))

    small, large = saved(model_of(100)), saved(model_of(900))
    assert len(large.getvalue()) - len(small.getvalue()) == 800 * bytes_per_key
    assert dtree.load(large).schema.derived[0].keys[-1] == 899 * gap


def damaged(damage):
    header, arrays = unpacked(saved(fitted("classes")[0]).getvalue())
    damage(header, arrays)
    return io.BytesIO(packed(header, arrays))


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize("value", [-1, 99, 10**400, True, float("nan"), "x", [], [0, 99], [4, 0], [[0]], {}])
def test_an_impossible_field_of_a_derived_column_is_damage(place, value):
    for field in ("sources", "operator", "factor") if place == 0 else ("sources", "default", "label"):
        file = damaged(lambda header, arrays, field=field: header["derived"][place].update({field: value}))
        with pytest.raises(ValueError, match="damaged"):
            dtree.load(file)


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: header.pop("derived"),
        lambda header, arrays: header.update(derived={}),
        lambda header, arrays: header["derived"].extend(header["derived"][:1] * 2000),
        lambda header, arrays: arrays.pop("derived.2.gaps"),
        lambda header, arrays: arrays.update({"derived.2.entries": arrays["derived.2.entries"][1:]}),
        lambda header, arrays: arrays.update({"derived.2.gaps": arrays["derived.2.gaps"] * 0}),
        lambda header, arrays: arrays.update({"derived.2.gaps": arrays["derived.2.gaps"] / 1}),
        lambda header, arrays: arrays.update({"derived.2.gaps": arrays["derived.2.gaps"] + np.int64(2**62)}),
    ],
)
def test_lost_or_impossible_parts_of_derived_columns_are_damage(damage):
    with pytest.raises(ValueError, match="damaged"):
        dtree.load(damaged(damage))
