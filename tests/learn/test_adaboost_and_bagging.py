import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.datasets import load_wine, make_friedman1
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import dtree
from tests.learn.test_boosting import frame

WINE = load_wine(return_X_y=True)


def test_samme_gives_the_weights_worked_out_by_hand():
    # Round 1 cuts at 2.5 and misses the fifth row: error 1/5. That row then weighs 4 to the others' 1.
    # Round 2 cuts at 4.5 and misses two light rows: error 2/8. They then weigh 3 each, of 12 in all.
    # Round 3 cuts at 4.5 again, now for the other class on the left, and misses rows 1 and 2: error 2/12.
    model = dtree.AdaBoostClassifier(n_estimators=3).fit([[1], [2], [3], [4], [5]], [0, 0, 1, 1, 0])
    assert_allclose(model.estimator_errors_, [1 / 5, 2 / 8, 2 / 12])
    assert_allclose(model.estimator_weights_, np.log([4, 3, 5]))


def test_samme_agrees_with_scikit_learn():
    ours, theirs = (module.AdaBoostClassifier(n_estimators=6).fit(*WINE) for module in (dtree, ensemble))
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.decision_function(WINE[0]), theirs.decision_function(WINE[0]), atol=1e-12)
    assert_allclose(ours.predict_proba(WINE[0]), theirs.predict_proba(WINE[0]))


@pytest.mark.parametrize(
    ("loss", "shaped"), [("linear", abs), ("square", np.square), ("exponential", lambda e: 1 - np.exp(-e))]
)
def test_r2_follows_druckers_steps_and_predicts_the_weighted_median(loss, shaped):
    X, y = make_friedman1(200, random_state=0)
    model = dtree.AdaBoostRegressor(n_estimators=5, loss=loss, random_state=0).fit(X, y)
    predictions, weights = np.array([tree.predict(X) for tree in model.estimators_]), np.ones(len(y))
    for predicted, error, say in zip(
        predictions, model.estimator_errors_, model.estimator_weights_, strict=True
    ):
        misses = shaped(abs(predicted - y) / abs(predicted - y).max())
        assert_allclose([error, say], [np.average(misses, weights=weights), np.log(1 / error - 1)])
        weights *= (error / (1 - error)) ** (1 - misses)
    medians = np.quantile(predictions, 0.5, axis=0, weights=model.estimator_weights_, method="inverted_cdf")
    assert_array_equal(model.predict(X), medians)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_bag_is_the_mean_of_members_on_their_own_rows_and_columns(bootstrap):
    X, y = make_friedman1(200, random_state=0)
    model = dtree.BaggingRegressor(
        max_samples=0.5, max_features=4, bootstrap=bootstrap, bootstrap_features=bootstrap, random_state=0
    ).fit(X, y)
    members = list(zip(model.estimators_, model.estimators_features_, model.estimators_samples_, strict=True))
    assert_allclose(
        model.predict(X), np.mean([tree.predict(X[:, columns]) for tree, columns, _ in members], axis=0)
    )
    for tree, columns, rows in members:
        assert (len(columns), len(rows), len(set(rows)) < 100) == (4, 100, bootstrap)
        assert_allclose(tree.predict(X[rows][:, columns]), y[rows])


def test_out_of_bag_predictions_use_only_the_trees_that_lack_the_row():
    X, y = frame(100)
    model = dtree.BaggingRegressor(n_estimators=30, oob_score=True, random_state=0).fit(X, y)
    is_out = [~np.isin(np.arange(100), rows) for rows in model.estimators_samples_]
    predictions = [tree.predict(X) for tree in model.estimators_]
    assert_allclose(model.oob_prediction_, np.average(predictions, axis=0, weights=is_out))


def test_bagging_is_the_same_with_threads_and_with_a_warm_start():
    X, y = frame()
    whole = dtree.BaggingRegressor(n_estimators=6, max_features=3, random_state=0, n_jobs=1).fit(X, y)
    parts = dtree.BaggingRegressor(n_estimators=2, max_features=3, random_state=0, n_jobs=2, warm_start=True)
    assert_array_equal(parts.fit(X, y).set_params(n_estimators=6).fit(X, y).predict(X), whole.predict(X))


@pytest.mark.parametrize("name", ["AdaBoostClassifier", "BaggingClassifier"])
def test_another_base_is_scikit_learns_work_and_can_only_be_pickled(name):
    ours, theirs = (
        getattr(module, name)(GaussianNB(), random_state=0).fit(*WINE) for module in (dtree, ensemble)
    )
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict_proba(WINE[0]), theirs.predict_proba(WINE[0]))
    assert len(ours.estimators_) == len(theirs.estimators_)
    with pytest.raises(TypeError, match=r"GaussianNB.*pickled"):
        ours.save(io.BytesIO())
    ours.set_params(estimator=None).fit(*WINE).save(io.BytesIO())
    assert isinstance(ours.estimators_[0], dtree.DecisionTreeClassifier)


def test_scikit_learns_committees_take_dtree_members_and_raw_frames():
    (X, y), (X_test, y_test) = frame(), frame(seed=1)
    members = [
        ("bag", dtree.BaggingRegressor(random_state=0)),
        ("boost", dtree.HistGradientBoostingRegressor(max_iter=30)),
    ]
    for committee in ensemble.VotingRegressor(members), ensemble.StackingRegressor(members, Ridge(), cv=2):
        assert committee.fit(X, y).score(X_test, y_test) > 0.5
    voters = [
        ("ada", dtree.AdaBoostClassifier()),
        ("boost", dtree.GradientBoostingClassifier(n_estimators=30)),
    ]
    assert ensemble.VotingClassifier(voters, voting="soft").fit(X, y > 0).score(X_test, y_test > 0) > 0.75
