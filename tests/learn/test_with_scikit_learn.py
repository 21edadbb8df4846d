"""dtree's estimators inside scikit-learn's own tools."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import cpu_count
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dtree
from dtree.engine.threads import thread_count
from tests.learn.samples import noisy, numbers

FAMILIES = {
    "DecisionTree": {"max_depth": 4},
    "ExtraTree": {"max_depth": 6, "max_features": None},
    "RandomForest": {"n_estimators": 8},
    "ExtraTrees": {"n_estimators": 8},
    "Bagging": {"n_estimators": 8},
    "AdaBoost": {"n_estimators": 8},
    "GradientBoosting": {"n_estimators": 20},
    "HistGradientBoosting": {"max_iter": 20, "min_samples_leaf": 5},
}
CLASSIFIERS, REGRESSORS = (
    [getattr(dtree, family + task)(random_state=0, **small) for family, small in FAMILIES.items()]
    for task in ("Classifier", "Regressor")
)
X, Y = noisy()
FRAME = pd.DataFrame(
    {
        "plan": np.resize(np.array(["basic", "plus", "pro", None], object), len(X)),
        "seats": np.where(X[:, 1] > 1.5, np.nan, X[:, 0]),
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(X[:, 2].round(1), "D"),
    }
)
SPEND = 3.0 * (FRAME["plan"] == "plus") + X[:, 0]
WEIGHTS = np.random.default_rng(0).lognormal(size=len(X))


def each_of(estimators):
    """A fixture that gives a fresh copy of each."""
    fixture = pytest.fixture(params=estimators, ids=lambda estimator: type(estimator).__name__)
    return fixture(lambda request: clone(request.param))


estimator, classifier, regressor = map(each_of, [CLASSIFIERS + REGRESSORS, CLASSIFIERS, REGRESSORS])


def target_for(estimator):
    return np.where(SPEND > 1, "stayed", "left") if is_classifier(estimator) else SPEND


def test_a_pipeline_passes_a_raw_frame_through(estimator):
    y, kept = target_for(estimator), FRAME.drop(columns="joined")
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame[kept.columns]), clone(estimator))
    assert_array_equal(numbers(pipeline.fit(FRAME, y), FRAME), numbers(estimator.fit(kept, y), kept))


def test_two_processes_search_and_validate_as_one_does(estimator):
    y, grid = target_for(estimator), {"random_state": [1, 2]}
    one, two = (GridSearchCV(estimator, grid, cv=2, n_jobs=n).fit(FRAME, y).cv_results_ for n in (1, 2))
    assert_array_equal(one["mean_test_score"], two["mean_test_score"])
    one, two = (cross_validate(estimator, FRAME, y, cv=2, n_jobs=n)["test_score"] for n in (1, 2))
    assert_array_equal(one, two)
    assert two.min() > 0.5


def test_two_processes_share_the_cores_out(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    found = cross_validate(
        REGRESSORS[0], X, Y, cv=2, n_jobs=2, scoring=lambda fitted, X, y: thread_count(fitted.n_jobs)
    )
    assert found["test_score"].max() <= max(1, cpu_count() // 2)


def test_weights_are_routed_through_a_search_and_a_pipeline(estimator):
    y = target_for(estimator)
    expected = numbers(clone(estimator).fit(FRAME, y, sample_weight=WEIGHTS), FRAME)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(Pipeline([("model", estimator)]), {"model__random_state": [0]}, cv=2)
        assert_array_equal(numbers(search.fit(FRAME, y, sample_weight=WEIGHTS), FRAME), expected)


def test_bagging_routes_the_weights_that_its_estimator_asks_for():
    bag = dtree.BaggingRegressor(dtree.DecisionTreeRegressor(), random_state=0)
    expected = clone(bag).fit(X, Y, WEIGHTS).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        bag.estimator.set_fit_request(sample_weight=True)
        assert_array_equal(make_pipeline(bag).fit(X, Y, sample_weight=WEIGHTS).predict(X), expected)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_probabilities_are_calibrated_on_a_raw_frame(classifier, method):
    y = target_for(classifier)
    calibrated = CalibratedClassifierCV(classifier, method=method, cv=2).fit(FRAME, y)
    assert log_loss(y, calibrated.predict_proba(FRAME)) < 0.45


def test_selectors_keep_the_columns_that_matter(regressor):
    assert SelectFromModel(regressor).fit(X, Y).get_support().tolist() == [True, True, False, False]
    assert RFECV(regressor, cv=2).fit(X, Y).get_support()[:2].all()


def test_a_selector_keeps_a_text_column_of_a_raw_frame():
    selector = SelectFromModel(REGRESSORS[2], max_features=1).set_output(transform="pandas")
    assert selector.fit_transform(FRAME, SPEND).equals(FRAME[["plan"]])


def test_partial_dependence_follows_a_number_and_a_category(estimator):
    frame = FRAME.fillna({"plan": "none", "seats": 0})
    estimator.fit(frame, target_for(estimator))
    (by_seats,) = partial_dependence(estimator, frame, ["seats"], grid_resolution=2)["average"]
    by_plan = partial_dependence(estimator, frame, ["plan"], categorical_features=["plan"])
    assert by_seats[0] < by_seats[1]
    assert by_plan["grid_values"][0][by_plan["average"].argmax()] == "plus"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Since version 1.10")
def test_an_imputer_recovers_a_column_from_the_others(regressor):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401 (1.9 needs it)
    from sklearn.impute import IterativeImputer

    whole = np.column_stack([X[:, :2], 2 * X[:, 0]])
    gappy = whole.copy()
    gappy[::5, 2] = np.nan
    imputed = IterativeImputer(regressor, max_iter=2).fit_transform(gappy)
    assert np.abs(imputed - whole)[::5, 2].mean() < whole[:, 2].std() / 4


def test_a_refit_after_set_params_equals_a_fresh_fit(estimator):
    y = target_for(estimator)
    size = next(name for name in ("max_depth", "n_estimators") if name in estimator.get_params())
    before = numbers(estimator.fit(FRAME, y), FRAME)
    after = numbers(estimator.set_params(**{size: 1}).fit(FRAME, y), FRAME)
    assert_array_equal(after, numbers(clone(estimator).fit(FRAME, y), FRAME))
    assert not np.array_equal(after, before)
    assert not hasattr(estimator.fit(X, y), "feature_names_in_")


def test_a_class_without_weight_keeps_its_column_of_probabilities(classifier):
    y = np.digitize(Y, [0.5, 1.5])
    weights = (y != 1).astype(float)
    vote = ensemble.VotingClassifier([("ours", classifier), ("linear", LogisticRegression())], voting="soft")
    assert set(vote.fit(X, y, sample_weight=weights).predict(X)) == {0, 2}
    shares = cross_val_predict(classifier, X, y, method="predict_proba", params={"sample_weight": weights})
    assert_allclose(shares.sum(axis=1), 1)
    assert 1 not in shares.argmax(axis=1)


@pytest.mark.parametrize("wrapper", [ensemble.AdaBoostClassifier, ensemble.BaggingClassifier])
def test_a_tree_works_inside_scikit_learns_ensembles(wrapper):
    tree = dtree.DecisionTreeClassifier(max_depth=3)
    assert wrapper(tree, random_state=0).fit(X, Y > 1).score(X, Y > 1) > 0.8


@pytest.mark.parametrize("ours", REGRESSORS[2:7], ids=lambda ours: type(ours).__name__)
def test_an_ensemble_is_a_sequence_of_its_members(ours):
    fitted = clone(ours).fit(X, Y)
    assert len(fitted) == len(list(fitted)) == ours.n_estimators
    assert np.ravel(fitted[-1])[0] is np.ravel(fitted.estimators_[-1])[0]


def test_a_members_seed_suits_numpy():
    for member in clone(REGRESSORS[2]).fit(X, Y):
        assert isinstance(sklearn.utils.check_random_state(member.random_state), np.random.RandomState)


def test_each_round_of_a_warm_start_keeps_its_parameters_and_its_place_out_of_bag():
    booster = dtree.GradientBoostingRegressor(n_estimators=2, max_depth=1, warm_start=True).fit(X, Y)
    booster.set_params(n_estimators=3, max_depth=2, subsample=0.5).fit(X, Y)
    assert [member.max_depth for (member,) in booster] == [1, 1, 2]
    assert (booster.oob_scores_ > 0).tolist() == (booster.oob_improvement_ != 0).tolist() == [0, 0, 1]


@pytest.mark.parametrize("init", [LogisticRegression, dtree.DecisionTreeRegressor()])
def test_an_init_that_cannot_give_probabilities_is_named(init):
    with pytest.raises(ValueError, match=r"'init' .* has predict_proba"):
        dtree.GradientBoostingClassifier(init=init).fit(X, Y > 1)


def test_split_kind_tells_leaves_thresholds_and_levels_apart():
    tree = dtree.DecisionTreeRegressor(max_depth=2).fit(FRAME, SPEND).tree_
    assert tree.split_kind.tolist() == [1, 0, -1, -1, 0, -1, -1]
