import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score

from dtree import RandomForestClassifier, RandomForestRegressor
from tests.learn.samples import FORESTS, noisy, numbers, problem_for, small

every_forest = pytest.mark.parametrize("kind", FORESTS)
X, Y = noisy()
LABELS = np.where(Y > 1, "high", "low")


@every_forest
def test_a_forest_is_the_mean_of_its_members(kind):
    X, y = problem_for(kind())
    forest = small(kind, max_depth=4).fit(X, y).set_params(max_depth=9)
    assert len(forest) == 6
    assert forest[0] is forest.estimators_[0]
    assert all(type(member) is type(forest.estimator_) and member.max_depth == 4 for member in forest)
    assert len({member.tree_.threshold.tobytes() for member in forest}) == 6
    assert_allclose(numbers(forest, X), np.mean([numbers(member, X) for member in forest], axis=0))
    assert_allclose(forest.feature_importances_, np.mean([m.feature_importances_ for m in forest], axis=0))
    assert_array_equal(forest.apply(X).T, [member.apply(X) for member in forest])
    paths, starts = forest.decision_path(X)
    assert_array_equal(paths[:, starts[2] : starts[3]].toarray(), forest[2].decision_path(X).toarray())


def test_hard_voting_counts_the_trees_choices():
    forest = RandomForestClassifier(7, max_depth=2, voting="hard", random_state=0).fit(X, LABELS)
    votes = np.mean([member.predict(X) == "low" for member in forest], axis=0)
    assert_allclose(forest.predict_proba(X)[:, 1], votes)
    assert_array_equal(forest.predict(X) == "low", votes > 0.5)


@pytest.mark.parametrize(
    ("max_samples", "n_draws"), [(None, 200), (30, 30), (0.25, 50), (1.5, 300), (1e-9, 1)]
)
def test_the_listed_samples_are_what_the_trees_grew_on(max_samples, n_draws):
    forest = small(RandomForestRegressor, max_samples=max_samples).fit(X, Y)
    for member, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert len(rows) == member.tree_.weighted_n_node_samples[0] == n_draws
        assert member.tree_.value[0, 0, 0] == pytest.approx(Y[rows].mean())


def test_without_a_bootstrap_every_tree_has_every_row_with_weight():
    forest = small(RandomForestRegressor, bootstrap=False).fit(X, Y, Y > 0)
    assert_array_equal(forest.estimators_samples_, [np.flatnonzero(Y > 0)] * 6)


def test_every_tree_is_pruned():
    full, pruned = (small(RandomForestRegressor, ccp_alpha=alpha).fit(X, Y) for alpha in (0, 0.05))
    assert all(1 < b.get_n_leaves() < a.get_n_leaves() / 4 for a, b in zip(full, pruned, strict=True))


def test_rows_are_scored_only_by_trees_that_did_not_draw_them():
    with pytest.warns(UserWarning, match="n_estimators"):
        forest = RandomForestRegressor(3, oob_score=True, random_state=0).fit(X, Y)
    drawn = [np.isin(np.arange(len(Y)), rows) for rows in forest.estimators_samples_]
    expected = np.ma.array([member.predict(X) for member in forest], mask=drawn).mean(axis=0)
    assert expected.mask.any()
    assert_allclose(forest.oob_prediction_, expected.filled(np.nan))
    assert forest.oob_score_ == pytest.approx(r2_score(Y[~expected.mask], expected.compressed()))


def test_a_scoring_function_gets_the_labels_of_the_rows_with_weight():
    weights = X[:, 3] > 0
    forest = RandomForestClassifier(40, oob_score=lambda *both: both, random_state=0).fit(X, LABELS, weights)
    truth, predicted = forest.oob_score_
    assert_array_equal(truth, LABELS[weights])
    assert_array_equal(predicted, forest.classes_[forest.oob_decision_function_[weights].argmax(axis=1)])
    assert forest.set_params(oob_score=True).fit(X, LABELS, weights).oob_score_ == np.mean(truth == predicted)


def test_several_outputs_are_scored_out_of_bag():
    y = np.column_stack([np.digitize(X[:, 0], [-1, 1]), X[:, 1] > 0])
    forest = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, y)
    assert forest.oob_decision_function_.shape == (200, 3, 2)
    assert forest.oob_score_ == (forest.oob_decision_function_.argmax(axis=1) == y).all(axis=1).mean() > 0.9
    assert RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, y).oob_prediction_.shape == (
        200,
        2,
    )


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {True: 1000}])
def test_a_rare_heavy_class_is_still_held_out(class_weight):
    forest = RandomForestClassifier(400, max_depth=1, class_weight=class_weight, random_state=0)
    samples = forest.fit(X, np.arange(200) < 5).estimators_samples_
    held_out = np.mean([np.bincount(rows, minlength=200) == 0 for rows in samples], axis=0)
    assert held_out.min() > 0.27


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("weights", [None, np.abs(X[:, 2])])
def test_balanced_subsample_balances_every_tree(bootstrap, weights):
    forest = small(RandomForestClassifier, class_weight="balanced_subsample", bootstrap=bootstrap)
    assert_allclose([member.tree_.value[0, 0] for member in forest.fit(X, Y > 2, weights)], 0.5)


@every_forest
@pytest.mark.parametrize("make_state", [int, np.random.RandomState])
def test_a_warm_start_equals_one_cold_fit(kind, make_state):
    X, y = problem_for(kind())
    cold = kind(40, bootstrap=True, oob_score=True, random_state=make_state(5)).fit(X, y)
    warm = kind(3, bootstrap=True, warm_start=True, random_state=make_state(5)).fit(X, y)
    warm.set_params(n_estimators=40, oob_score=True).fit(X, y)
    assert_array_equal(numbers(warm, X), numbers(cold, X))
    assert_array_equal(warm.estimators_samples_, cold.estimators_samples_)
    assert warm.oob_score_ == cold.oob_score_


def test_a_warm_start_on_other_rows_keeps_the_classes_apart():
    forest = RandomForestClassifier(2, warm_start=True, random_state=0).fit(X, LABELS)
    forest.set_params(n_estimators=4).fit(X[:9], ["low"] * 9)
    assert forest[3].predict_proba(X[:1]).tolist() == [[0, 1]]
    assert [len(rows) for rows in forest.estimators_samples_] == [200, 200, 9, 9]


@pytest.mark.parametrize(
    ("parameters", "y", "cause"),
    [
        ({"n_estimators": 1}, LABELS, "n_estimators=1"),
        ({}, ["other"] * 200, "'other'"),
        ({}, np.column_stack([LABELS, LABELS]), "2 outputs"),
        ({"oob_score": True}, LABELS[::-1], "other data"),
    ],
)
def test_a_warm_start_that_cannot_work_is_refused(parameters, y, cause):
    forest = RandomForestClassifier(2, warm_start=True).fit(X, LABELS)
    with pytest.raises(ValueError, match=cause):
        forest.set_params(**{"n_estimators": 4} | parameters).fit(X, y)
    assert len(forest) == len(forest.estimators_samples_) == 2


def test_a_warm_start_that_adds_nothing_warns():
    forest = RandomForestRegressor(2, warm_start=True).fit(X, Y)
    before = forest.predict(X)
    with pytest.warns(UserWarning, match="n_estimators"):
        assert_array_equal(forest.fit(X, -Y).predict(X), before)


def test_only_verbose_shows_a_progress_bar(capsys):
    forest = RandomForestRegressor(7).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    clone(forest).set_params(verbose=1).fit(X, Y)
    assert "7/7" in capsys.readouterr().err
