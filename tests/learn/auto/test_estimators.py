import io
import itertools
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

import dtree
from dtree import AutoBoostClassifier, AutoBoostRegressor
from dtree.learn.auto import budget
from dtree.table.derived import Formula, Lookup


@pytest.fixture
def few_rounds(monkeypatch):
    monkeypatch.setattr(budget, "_ROUND_LIMITS", (240, 240))


def homes(n_rows, seed):
    """The price turns on a ratio, and on a street of which most have few homes."""
    random = np.random.default_rng(seed)
    rooms, people = random.lognormal(size=(2, n_rows))
    street = random.integers(400, size=n_rows)
    X = pd.DataFrame(
        {
            "rooms": rooms,
            "people": np.where(random.random(n_rows) < 0.02, np.nan, people),
            "street": [f"street {number}" for number in street],
            "noise": random.normal(size=n_rows),
        }
    )
    effects = np.random.default_rng(99).normal(size=400)
    return X, 3 * np.sin(2 * np.log(rooms / people)) + effects[street] + random.normal(size=n_rows) / 2


@pytest.fixture(scope="module")
def prices():
    return AutoBoostRegressor(random_state=0).fit(*homes(4000, 0))


def test_it_beats_a_default_booster_where_a_ratio_and_rare_levels_matter(prices):
    X, y = homes(2000, 1)
    plain = dtree.HistGradientBoostingRegressor(random_state=0).fit(*homes(4000, 0))
    assert mean_squared_error(y, prices.predict(X)) < 0.8 * mean_squared_error(y, plain.predict(X))
    found = {(type(each), frozenset(each.sources)) for each in prices.model_.schema.derived}
    assert {(Formula, frozenset({0, 1})), (Lookup, frozenset({2}))} <= found


def test_the_model_saves_and_predicts_through_every_interface(prices):
    import polars as pl  # not at the top: it crashes ThreadSanitizer, which runs another test here

    X, file = homes(50, 2)[0], io.BytesIO()
    prices.save(file)
    expected = prices.predict(X)
    assert_array_equal(dtree.load(io.BytesIO(file.getvalue())).predict(X), expected)
    assert_array_equal(
        pickle.loads(pickle.dumps(prices)).predict(pl.from_pandas(X[X.columns[::-1]])), expected
    )
    assert_array_equal([prices.predict_one(row) for row in X.to_dict("records")], expected)


def test_contributions_go_to_the_users_columns_and_add_up(prices):
    X = homes(20, 2)[0]
    base, values = dtree.shap_values(prices, X)
    assert values.shape == X.shape
    assert_allclose(base + values.sum(axis=1), prices.predict(X), atol=1e-9)
    assert prices.feature_importances_.shape == (prices.n_features_in_,) == (4,)
    assert prices.feature_importances_.argmin() == 3


def test_a_pair_of_categories_is_learned_where_neither_alone_says_anything(few_rounds):
    def table(seed):
        pairs = np.random.default_rng(seed).integers(30, size=(6000, 2))
        return pairs, (np.random.default_rng(99).random((30, 30)) < 0.5)[pairs[:, 0], pairs[:, 1]]

    fitted = AutoBoostClassifier(categorical_features=[0, 1], random_state=0).fit(*table(0))
    assert fitted.score(*table(1)) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_on_pure_noise_it_predicts_about_the_prior(seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(4000, 8)), np.arange(4000) % 300])
    y = random.random(4000) < 0.3
    parameters = {"categorical_features": [8], "random_state": seed}
    shares = AutoBoostClassifier(**parameters).fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]
    assert np.abs(shares - y[:2000].mean()).mean() < 0.03
    assert brier_score_loss(y[2000:], shares) < 1.01 * y[2000:].var()
    values = random.normal(5, 2, 2000)
    assert AutoBoostRegressor(**parameters).fit(X[:2000], values).predict(X[2000:]).std() < 0.15


@pytest.mark.parametrize("wild", [[1e4], [-1e9, 1e12, 1e12]])
def test_a_few_wild_targets_do_not_spoil_the_rest(few_rounds, wild):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    y = X[:, 0] + X[:, 1]
    y[: len(wild)] = wild
    assert AutoBoostRegressor(random_state=0).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.85


def test_large_targets_that_are_enough_for_a_leaf_are_learned(few_rounds):
    X = (np.arange(2000) % 100.0)[:, np.newaxis]
    fitted = AutoBoostRegressor(random_state=0).fit(X, np.where(X[:, 0] == 99, 1e6, X[:, 0]))
    assert_allclose(fitted.predict([[99]]), 1e6, rtol=0.02)


def test_thirty_rows_are_enough_for_a_plain_signal():
    X = np.random.default_rng(0).normal(size=(530, 3))
    assert AutoBoostClassifier(random_state=0).fit(X[:30], X[:30, 0] > 0).score(X[30:], X[30:, 0] > 0) > 0.85
    assert AutoBoostRegressor(random_state=0).fit(X[:30], X[:30, 0]).score(X[30:], X[30:, 0]) > 0.7


@pytest.mark.parametrize("others", [["a"], ["a", "b"]])
def test_a_class_with_one_row_keeps_its_column_and_a_small_share(few_rounds, others):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(X[:, 0] > 0, others[0], others[-1]).astype(object)
    y[7] = "lone"
    fitted = AutoBoostClassifier(random_state=0).fit(X, y)
    assert fitted.classes_.tolist() == [*others, "lone"]
    assert 0 < fitted.predict_proba(X)[:, -1].mean() < 0.02
    assert fitted.score(X, y) > 0.97


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.none() | st.floats(), st.sampled_from("abc"), st.integers(0, 3)), min_size=1, max_size=12
    )
)
def test_any_tiny_table_gives_shares_and_values_within_reason(rows):
    frame = pd.DataFrame(rows, columns=["number", "level", "target"])
    X, y = frame.drop(columns="target").astype({"number": float, "level": "category"}), frame["target"]
    assert_allclose(AutoBoostClassifier(random_state=0).fit(X, y).predict_proba(X).sum(axis=1), 1)
    assert np.all(np.abs(AutoBoostRegressor(random_state=0).fit(X, y).predict(X) - 1.5) < 3)


def test_threads_change_no_bit(few_rounds, monkeypatch):
    monkeypatch.setattr(budget, "_THREADED_VALUES", 0)
    X, y = homes(1500, 0)
    labels = np.digitize(y, [-1, 1])
    shares = [AutoBoostClassifier(random_state=1, n_jobs=n).fit(X, labels).predict_proba(X) for n in (1, 4)]
    assert_array_equal(*shares)


def test_rows_without_weight_are_as_good_as_dropped_and_the_unit_of_weight_is_free(few_rounds):
    X, y = homes(1500, 0)
    X, weights = X.drop(columns="street"), np.random.default_rng(0).integers(3, size=len(y)).astype(float)
    weighted = AutoBoostRegressor(random_state=0).fit(X, np.where(weights, y, 1e6), weights * 2.0**-40)
    dropped = AutoBoostRegressor(random_state=0).fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    assert_array_equal(weighted.predict(X), dropped.predict(X))


def test_heavier_rows_count_for_more():
    X, y = np.arange(400.0)[:, np.newaxis] // 200, np.arange(400) % 2
    shares = (
        AutoBoostClassifier(random_state=0).fit(X, y, np.where(y == X[:, 0], 4, 1)).predict_proba([[0], [1]])
    )
    assert_allclose(shares, [[0.8, 0.2], [0.2, 0.8]], atol=0.05)


@pytest.mark.parametrize("n_ticks", [0, 30, 150, 600, 2000])
def test_a_time_limit_is_kept_and_leaves_the_best_model_so_far(monkeypatch, n_ticks):
    """The clock ticks whenever it is read, which is at least once a round."""
    X, y = homes(1500, 0)
    clock = itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock))
        fitted = AutoBoostRegressor(time_limit=n_ticks, random_state=0, n_jobs=1).fit(X, y)
    assert next(clock) < max(n_ticks, 20) + 5
    assert fitted.score(X, y) > (0.7 if n_ticks > 100 else 0)


def test_a_generous_time_limit_changes_nothing(few_rounds):
    X, y = homes(1200, 0)
    fits = [AutoBoostRegressor(time_limit=limit, random_state=0).fit(X, y) for limit in (None, 10**6)]
    assert_array_equal(fits[0].predict(X), fits[1].predict(X))


def test_only_verbose_prints(capsys):
    X, y = [[1], [2], [8], [9]] * 5, [0, 0, 1, 1] * 5
    AutoBoostClassifier().fit(X, y)
    assert capsys.readouterr() == ("", "")
    AutoBoostClassifier(verbose=1).fit(X, y)
    assert "rounds" in capsys.readouterr().err


@pytest.mark.parametrize("limit", [-1, "10s", float("nan")])
def test_a_bad_time_limit_is_refused_by_name_and_leaves_the_earlier_model(limit):
    fitted = AutoBoostRegressor().fit([[1], [2]], [3, 3])
    with pytest.raises(ValueError, match="'time_limit' parameter"):
        fitted.set_params(time_limit=limit).fit([[1], [2]], [4, 4])
    assert fitted.predict([[1]]).tolist() == [3]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [AutoBoostClassifier(), AutoBoostRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows are dealt to other folds"
    },
    xfail_strict=True,
)
def test_scikit_learns_estimator_checks_pass(few_rounds, estimator, check):
    check(estimator)
