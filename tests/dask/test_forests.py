import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dtree.dask
from dtree import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from tests.dask.clusters import Saboteur, assert_same_trees, cut, labelled, messy, only

X, VALUES = messy(1500)
STOPS = 300, 300, 1000
WEIGHTS = pd.Series(np.random.default_rng(0).choice([0, 0.5, 2], len(X))).where(X.index >= 300, 0)
# The memory in which a worker of one thread has room for 2,000 rows of `messy`.
ROOM = 2000 * 328


@pytest.mark.parametrize(
    ("forest", "y", "weights"),
    [
        (RandomForestClassifier(7, class_weight="balanced_subsample"), labelled(VALUES), None),
        (RandomForestClassifier(2, max_samples=0.5, ccp_alpha=0.002, voting="hard"), VALUES > 2, WEIGHTS),
        (ExtraTreesClassifier(5), pd.DataFrame({"a": labelled(VALUES), "b": VALUES > 2}), None),
        (RandomForestRegressor(5, monotonic_cst=[1, 0, 0, 0, 0], n_jobs=2), VALUES, WEIGHTS),
    ],
)
def test_a_table_that_fits_a_worker_gives_the_local_forest(client, forest, y, weights):
    local = clone(forest.set_params(random_state=0)).fit(X, y, weights)
    assert_same_trees(dtree.dask.fit(clone(forest), X, y, weights), local)
    ours = dtree.dask.fit(forest, cut(X, *STOPS), cut(y, *STOPS), weights)
    assert_same_trees(ours, local)
    assert_array_equal(ours.predict(X), local.predict(X))
    assert_array_equal(ours.estimators_samples_[-1], local.estimators_samples_[-1])


def test_out_of_bag_scores_intervals_and_warm_starts_are_the_local_ones(client):
    forest = RandomForestRegressor(30, min_samples_leaf=9, oob_score=True, warm_start=True, random_state=0)
    local = clone(forest).set_params(n_estimators=40).fit(X, VALUES)
    for n_trees in 30, 40:
        dtree.dask.fit(forest.set_params(n_estimators=n_trees), cut(X, *STOPS), VALUES)
    assert_same_trees(forest, local)
    assert forest.oob_score_ == local.oob_score_
    assert_array_equal(pickle.loads(pickle.dumps(forest)).predict_interval(X), local.predict_interval(X))


def test_a_sparse_table_gives_the_local_forest(client):
    matrix = sparse.random_array((300, 40), density=0.05, rng=0, format="csr")
    forest, y = RandomForestClassifier(4, random_state=0), np.arange(300) % 2
    assert_same_trees(dtree.dask.fit(clone(forest), matrix, y), forest.fit(matrix, y))


@pytest.mark.parametrize("room", [None, ROOM // 4], ids=["whole table", "samples"])
def test_a_worker_killed_in_the_middle_changes_no_bit(client, tmp_path, room):
    saboteur = Saboteur(tmp_path / "killed", 10)

    def impurity(shares):
        saboteur()
        return 1 - (shares**2).sum(axis=1)

    forest = RandomForestClassifier(9, criterion=impurity, max_depth=2, random_state=0)
    with only(3, room):
        hurt = dtree.dask.fit(clone(forest), cut(X, *STOPS), VALUES > 2)
        assert saboteur.marker.exists()
        assert_same_trees(hurt, dtree.dask.fit(forest, cut(X, *STOPS), VALUES > 2))


def test_samples_do_not_depend_on_the_workers(client):
    fits = []
    for n_workers in 1, 2, 3:
        with only(n_workers, ROOM // 4):
            forest = ExtraTreesClassifier(4, random_state=0)
            fits.append(dtree.dask.fit(forest, cut(X, *STOPS), labelled(VALUES), WEIGHTS))
    assert_same_trees(fits[0], fits[1])
    assert_same_trees(fits[0], fits[2])
    assert {tree.summaries.n_rows.sum() for tree in fits[0].model_.trees} == {500}


def test_rows_sorted_by_target_do_as_well_as_shuffled_ones(client):
    (train, values), (test, truth) = messy(20_000), messy(10_000, seed=1)
    scores = []
    for order in np.argsort(values.to_numpy()), np.arange(len(values)):
        pieces = (cut(each.iloc[order], 2000, 9000, 15_000) for each in (train, values))
        with only(3, ROOM):
            forest = dtree.dask.fit(RandomForestRegressor(36, min_samples_leaf=10, random_state=0), *pieces)
        scores.append(forest.score(test, truth))
        low, high = forest.predict_interval(test, 0.8)
        assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.8, abs=0.08)
    # From seed to seed, a score has a standard deviation of 0.003.
    assert scores[0] == pytest.approx(scores[1], abs=0.012)
    assert scores[0] > clone(forest).fit(train[:2000], values[:2000]).score(test, truth)


def test_max_samples_sizes_each_trees_sample_of_a_large_table(client):
    pieces = cut(X, *STOPS), cut(VALUES > 2, *STOPS)
    with only(3, ROOM // 4):
        for max_samples in 150, 0.1:
            forest = dtree.dask.fit(RandomForestClassifier(3, max_samples=max_samples), *pieces)
            assert {tree.summaries.weight.sum() for tree in forest.model_.trees} == {150}
        with pytest.raises(AttributeError, match="grew on samples"):
            _ = forest.estimators_samples_
        with pytest.raises(ValueError, match=r"max_samples=0\.5 asks for 750 rows.*room for 500"):
            dtree.dask.fit(RandomForestClassifier(max_samples=0.5), *pieces)
        with pytest.raises(ValueError, match="oob_score needs the whole table"):
            dtree.dask.fit(RandomForestClassifier(oob_score=True), *pieces)
