import gc
import time

import dask.array as da
import dask.bag
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier as ForeignForest

import dtree.dask
from tests.dask.clusters import assert_same_trees, cut, lazy, messy

FOREST = dtree.RandomForestClassifier(2, random_state=0)
BOOSTER = dtree.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=1)


@pytest.mark.parametrize("estimator", [FOREST, BOOSTER])
def test_unlike_partitions_are_read_as_their_whole_would_be(client, estimator):
    def piece(n_rows, **columns):
        return pd.DataFrame(
            {name: pd.Series(values * n_rows).iloc[:n_rows] for name, values in columns.items()}
        )

    pieces = [
        piece(40, town=["Bath", "Oslo"], code=[1, 2, 3], price=[None], when=["2024-01-03"], y=["a", "b"]),
        piece(0, town=[0.0], code=["x"], price=[1], when=[1], y=[1]),
        piece(30, town=[np.nan], code=[2.5, np.nan], price=["7.5", "NA"], when=["2024-W05-1"], y=["a"]),
        piece(3, town=[None], code=[None], price=[None], when=[None], y=[None]),
        piece(30, town=["Lima", "Bath"], code=[4], price=[3, 9], when=[pd.Timestamp(0)], y=["b", "c", "c"]),
    ]
    X = pd.concat([each.astype(object) for each in pieces], ignore_index=True)
    y, frame = X.pop("y"), lazy(*pieces)
    ours = dtree.dask.fit(clone(estimator), lazy(*(each.drop(columns="y") for each in pieces)), frame["y"])
    assert ours.model_.schema.columns[0].levels == ("Bath", "Lima", "Oslo")
    assert ours.classes_.tolist() == ["a", "b", "c"]
    assert_same_trees(ours, clone(estimator).fit(X, y))


def test_parquet_with_unknown_categories_and_identifiers_is_read_as_by_pandas(client, tmp_path):
    X, values = messy(12_000)
    frame = X.assign(name=[f"person {row}" for row in X.index], y=values > 2).sort_values("town")
    for index, start in enumerate(range(0, len(frame), 4000)):
        frame[start : start + 4000].astype({"town": "category"}).to_parquet(tmp_path / f"{index}.parquet")
    table = dask.dataframe.read_parquet(tmp_path)
    assert not table["town"].cat.known
    with pytest.warns(UserWarning, match="ignored.*'name'"):
        ours = dtree.dask.fit(clone(FOREST), table.drop(columns="y"), table["y"])
    with pytest.warns(UserWarning, match="ignored.*'name'"):
        assert_same_trees(ours, clone(FOREST).fit(frame.drop(columns="y"), frame["y"]))


@pytest.mark.parametrize("stops", [(10, 20), (5, 5, 40, 99), (), (30, 30)])
def test_targets_and_weights_match_rows_by_position_however_they_are_cut(client, stops):
    X, values = messy(100)
    y, weights = np.where(values > 2, "yes", "no"), values.abs()
    ours = dtree.dask.fit(clone(FOREST), cut(X, 30, 60), da.from_array(y, 34), cut(weights, *stops))
    local = clone(FOREST).fit(X, y, weights)
    assert_same_trees(ours, local)
    assert_array_equal(ours.classes_, local.classes_, strict=True)


def test_rows_keep_their_targets_through_a_shuffle(client):
    table = cut(pd.DataFrame({"x": np.arange(4000), "key": np.arange(4000) % 7}), 1000, 2000, 3000)
    table = table.assign(y=table["x"] >= 1234).shuffle("key")
    forest = dtree.dask.fit(clone(FOREST).set_params(max_features=None), table[["x"]], table["y"])
    assert [tree.n_leaves for tree in forest.model_.trees] == [2, 2]


def test_bad_input_is_refused_with_its_cause(client):
    X, values = messy(100)
    y = values > 2
    cases = [
        (cut(X, 50), cut(y[:90], 50), None, "X has 100 rows, but y has 90"),
        (cut(X, 50), y[:90], None, "X has 100 rows, but y has 90"),
        (cut(X, 50), cut((y + 0).where(X.index != 53), 50), None, "In partition 1: y contains NaN.* row 3"),
        (cut(X, 50), values, None, "y is continuous"),
        (cut(X, 50), None, None, "requires y"),
        (cut(X, 50), y, np.zeros(100), "zero for every row"),
        (cut(X[:0], 0), cut(y[:0], 0), None, "X has no rows"),
        (lazy(X[:50], X[50:].drop(columns="town")), y, None, "Partitions 0 and 1 differ in the columns"),
        (cut(X, 50), lazy(y[:50] + 0, y[50:].astype(str)), None, "mixes labels"),
    ]
    for rows, targets, weights, message in cases:
        with pytest.raises(ValueError, match=message):
            dtree.dask.fit(clone(FOREST), rows, targets, weights)
    with pytest.raises(TypeError, match="X is a Dask Bag"):
        dtree.dask.fit(clone(FOREST), dask.bag.from_sequence([[1], [2]]), [0, 1])


@pytest.mark.parametrize(
    "estimator", [dtree.DecisionTreeClassifier(), dtree.GradientBoostingRegressor(), ForeignForest(), None]
)
def test_other_estimators_are_told_what_is_supported(estimator):
    with pytest.raises(TypeError, match=r"RandomForestClassifier.*HistGradientBoostingRegressor"):
        dtree.dask.fit(estimator, [[1], [2]], [0, 1])


def test_a_class_in_place_of_an_estimator_is_called_by_its_name():
    with pytest.raises(TypeError, match=r"the class RandomForestClassifier\. It takes an instance"):
        dtree.dask.fit(dtree.RandomForestClassifier, [[1], [2]], [0, 1])


def test_a_cluster_or_its_address_in_place_of_a_client_is_refused(client):
    for given in (client.cluster, client.scheduler.address):
        with pytest.raises(TypeError, match=r"client must be a distributed\.Client"):
            dtree.dask.fit(clone(FOREST), [[1], [2]], [0, 1], client=given)


@pytest.mark.parametrize("estimator", [FOREST, dtree.HistGradientBoostingClassifier()])
def test_a_failed_fit_leaves_nothing_on_the_cluster(client, estimator):
    def keys():
        return client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.tasks))

    X, values = messy(100)
    before = keys()
    with pytest.raises(ValueError, match="y contains NaN"):
        dtree.dask.fit(clone(estimator), X, cut(values.round().where(X.index != 53), 50))
    gc.collect()
    for _ in range(200):
        if not (left := keys() - before):
            break
        time.sleep(0.05)
    assert not left


def test_a_fit_without_a_cluster_says_how_to_start_one():
    with pytest.raises(ValueError, match=r"distributed\.Client\(\)"):
        dtree.dask.fit(clone(FOREST), [[1], [2]], [0, 1])
