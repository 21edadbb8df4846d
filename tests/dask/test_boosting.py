import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss

import dtree.dask
from dtree import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from dtree.dask import staffing, validation
from dtree.engine import binning
from tests.dask.clusters import Saboteur, assert_same_trees, cut, labelled, messy, only

X, VALUES = messy(3000)
STOPS = 500, 500, 1700, 2400
WEIGHTS = pd.Series(np.random.default_rng(0).choice([0, 0.5, 2], len(X))).where(X.index < 2400, 0)
SMALL = {"max_iter": 4, "max_leaf_nodes": 12, "random_state": 0}


def fit(booster, y, weights=None):
    weights = None if weights is None else cut(weights, *STOPS)
    return dtree.dask.fit(clone(booster), cut(X, *STOPS), cut(y, *STOPS), weights)


def pseudo_huber(y, raw):
    return (raw - y) / np.sqrt(1 + (raw - y) ** 2)


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (4, {"max_features": 0.5, "l2_regularization": 3.0}),
        (2, {"monotonic_cst": {"size": -1, "rate": 1}, "loss": "exponential"}),
        (3, {"interaction_cst": [["size", "town"]], "max_depth": 3, "max_bins": 3}),
        (2, {"max_leaf_nodes": None, "min_samples_leaf": 40, "categorical_features": ["count"]}),
        (3, {"early_stopping": True, "class_weight": {"class 0": 2, "class 1": 0, "class 2": 1}}),
    ],
)
def test_a_classifier_gets_the_trees_of_a_local_fit(client, n_classes, options):
    booster, y = HistGradientBoostingClassifier(**SMALL | options), labelled(VALUES, n_classes)
    assert_same_trees(fit(booster, y), booster.fit(X, y))


@pytest.mark.parametrize(
    ("booster", "y"),
    [
        (HistGradientBoostingRegressor(), VALUES),
        (HistGradientBoostingRegressor(loss="poisson"), VALUES.abs().where(X.index >= 500, 0)),
        (HistGradientBoostingRegressor(loss="gamma"), VALUES.abs().where(WEIGHTS > 0, -1)),
        (HistGradientBoostingRegressor(loss=pseudo_huber), VALUES),
        (HistGradientBoostingClassifier(class_weight="balanced"), VALUES > 4),
    ],
)
def test_weighted_fits_and_their_scores_agree_with_local_ones(client, booster, y):
    booster.set_params(**SMALL, early_stopping=True, validation_fraction=200)
    ours, local = fit(booster, y, WEIGHTS), clone(booster).fit(X, y, WEIGHTS)
    assert_allclose(ours._scores(X), local._scores(X), 1e-9, 1e-12)
    assert_allclose(ours.train_score_, local.train_score_, 1e-9)
    assert_allclose(ours.validation_score_, local.validation_score_, 1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_extreme_weights_on_extreme_targets_give_the_model_of_ordinary_ones(client, sign):
    booster = HistGradientBoostingRegressor(**SMALL, early_stopping=True)
    unit, weight_unit = 2.0 ** (300 * sign), 2.0 ** (800 * sign)
    plain = clone(booster).set_params(l2_regularization=3.0)
    booster.set_params(l2_regularization=3 * weight_unit)
    ours = fit(booster, VALUES * unit, WEIGHTS * 0.7 * weight_unit)
    assert_allclose(ours.predict(X) / unit, plain.fit(X, VALUES, WEIGHTS * 0.7).predict(X), 1e-9, 1e-12)


def test_whole_weights_count_as_copies_as_in_a_local_fit(client):
    booster, y = HistGradientBoostingClassifier(**SMALL), labelled(VALUES, 3)
    assert_same_trees(fit(booster, y, WEIGHTS * 2), booster.fit(X, y, WEIGHTS * 2))


def test_early_stopping_ends_in_the_same_round_as_a_local_fit(client):
    booster = HistGradientBoostingRegressor(
        learning_rate=0.8, max_leaf_nodes=8, early_stopping=True, n_iter_no_change=2, random_state=0
    )
    assert fit(booster, VALUES).n_iter_ == booster.fit(X, VALUES).n_iter_ < 20


def test_neither_trees_nor_validation_rows_depend_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(validation, "_STRETCH_ROWS", 1000)
    monkeypatch.setattr(staffing, "_FAN_OUT", 1)  # the third worker answers through the second
    booster = HistGradientBoostingClassifier(**SMALL, subsample=0.6, max_features=0.7, early_stopping=True)
    fits = []
    for n_workers, n_jobs in [(1, 2), (2, None), (3, None)]:
        with only(n_workers):
            fits.append(fit(booster.set_params(n_jobs=n_jobs), labelled(VALUES), WEIGHTS + 1))
    for other in fits[1:]:
        assert_same_trees(fits[0], other)
        assert_array_equal(fits[0].validation_score_, other.validation_score_)
    assert {tree.summaries.n_rows[0] for tree in fits[0].model_.trees} == {int(0.6 * 2700)}


def test_bins_kept_on_disk_give_the_same_trees(client):
    booster, y = HistGradientBoostingClassifier(**SMALL), VALUES > 2
    with only(1, room=240_000):
        assert_same_trees(fit(booster, y), booster.fit(X, y))
    with only(1, room=100_000), pytest.raises(MemoryError, match="Add workers"):
        fit(booster, y)


@pytest.mark.parametrize("victim", [0, 1], ids=["the leader", "another"])
def test_a_worker_killed_in_the_middle_changes_no_bit(client, tmp_path, victim):
    saboteur = Saboteur(tmp_path / "killed", 12, sorted(client.nthreads())[victim])

    def loss(y, raw):
        saboteur()
        return pseudo_huber(y, raw)

    booster = HistGradientBoostingRegressor(**SMALL | {"max_iter": 12}, subsample=0.8, early_stopping=True)
    hurt = fit(booster.set_params(loss=loss), VALUES)
    assert saboteur.marker.exists()
    whole = fit(booster, VALUES)
    assert_same_trees(hurt, whole)
    assert_array_equal(hurt.validation_score_, whole.validation_score_)


def test_a_warm_start_continues_a_local_fit(client):
    booster, y = HistGradientBoostingClassifier(**SMALL, warm_start=True), labelled(VALUES)
    ours, local = (clone(booster).fit(X, y).set_params(max_iter=7) for _ in range(2))
    assert_same_trees(dtree.dask.fit(ours, cut(X, *STOPS), y), local.fit(X, y))


def test_sampled_edges_rare_values_and_pooled_levels_are_those_of_a_local_fit(client, monkeypatch):
    monkeypatch.setattr(binning, "SAMPLE_ROWS", 400)
    random = np.random.default_rng(0)
    level, rare = random.zipf(1.3, len(X)) % 150, np.isin(X.index, [7, 2999])
    wide = pd.DataFrame(random.normal(size=(len(X), 20))).add_prefix("x")
    wide = wide.assign(rare=rare, level=pd.Series(level).astype(str) + "th")
    y = wide["x19"] + 5 * np.sin(level) + 100 * rare
    booster = HistGradientBoostingRegressor(**SMALL, max_bins=30, min_samples_leaf=1)
    ours = dtree.dask.fit(clone(booster), cut(wide, *STOPS), y)
    assert {19, 20, 21} <= {column for tree in ours.model_.trees for column in tree.splits.column}
    assert_allclose(ours.predict(wide), booster.fit(wide, y).predict(wide), 1e-9)


def test_sorted_rows_and_subsampling_lose_no_more_than_half_a_percent(client):
    (train, values), (test, truth) = messy(60_000), messy(60_000, seed=1)
    order = np.argsort(values.to_numpy())
    train, y = train.iloc[order], values.iloc[order] > 2
    booster = HistGradientBoostingClassifier(max_iter=25, max_leaf_nodes=8, subsample=0.5, random_state=0)
    ours = dtree.dask.fit(clone(booster), cut(train, 10_000, 30_000, 45_000), y)
    losses = [log_loss(truth > 2, each.predict_proba(test)) for each in (ours, booster.fit(train, y))]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)


def test_the_trees_of_a_round_share_far_fewer_trips_than_they_have_splits(client):
    ours = fit(HistGradientBoostingClassifier(max_iter=3), labelled(VALUES, 5))
    n_splits = sum(tree.n_leaves - 1 for tree in ours.model_.trees)
    assert n_splits == 3 * 5 * 30
    assert client.get_events("dtree")[-1][1]["trips"] < n_splits / 6


def test_local_data_and_arrays_cut_both_ways_fit_alike(client):
    matrix, y = X[["size", "rate", "count"]].to_numpy(), (VALUES > 2).to_numpy()
    booster = HistGradientBoostingClassifier(**SMALL).fit(matrix, y)
    assert_same_trees(dtree.dask.fit(clone(booster), matrix, y.tolist()), booster)
    chunked = da.from_array(matrix, (1100, 2)), da.from_array(y, 700)
    assert_same_trees(dtree.dask.fit(clone(booster), *chunked), booster)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "absolute_error"}, "loss='absolute_error' needs quantiles"),
        ({"loss": "huber"}, "loss='huber' needs quantiles"),
        ({"loss": "quantile", "quantile": 0.3}, "loss='quantile' needs quantiles"),
        ({"loss": "poisson"}, "requires non-negative y"),
        ({"scoring": "r2", "early_stopping": True}, "scoring='r2' needs"),
        ({"early_stopping": True, "validation_fraction": 3000}, "cannot hold out 3000"),
        ({"max_iter": 0}, "max_iter"),
        ({"loss": lambda y, raw: raw * np.nan}, "holds NaN or infinity"),
    ],
)
def test_a_refused_fit_names_the_cause_and_leaves_the_earlier_one(client, options, message):
    booster = HistGradientBoostingRegressor(**SMALL).fit(X, VALUES)
    earlier = booster.model_
    with pytest.raises(ValueError, match=message):
        dtree.dask.fit(booster.set_params(**options), cut(X, 1000), cut(VALUES, 1000))
    assert booster.model_ is earlier


def test_trees_too_large_to_send_are_refused(client, monkeypatch):
    monkeypatch.setattr("dtree.dask.boosting._MOST_HISTOGRAM_BYTES", 2**20)
    with pytest.raises(ValueError, match=r"could have 150 leaves.*set max_leaf_nodes"):
        fit(HistGradientBoostingRegressor(max_leaf_nodes=None), VALUES)
