import io
import multiprocessing
import os
import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression

import dtree
from dtree import GradientBoostingClassifier, GradientBoostingRegressor
from dtree import HistGradientBoostingClassifier as HistClassifier
from dtree import HistGradientBoostingRegressor as HistRegressor
from dtree.engine.nodes import expand


def frame(n_rows=600, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["town"] = random.choice([f"town {number}" for number in range(20)], n_rows)
    y = (X.a + X.b * X.c + (X.town < "town 2") + random.normal(size=n_rows) / 3).to_numpy()
    return X.mask(random.random(X.shape) < 0.1), y


def fitted(estimator, n_classes=3):
    X, y = frame()
    y = np.digitize(y, [0, 1][: n_classes - 1]) if is_classifier(estimator) else np.exp(y / 3)
    return clone(estimator).set_params(random_state=0).fit(X, y), X, y


EVERY_LINK = [
    (HistClassifier(max_iter=9), 2),
    (HistClassifier(max_iter=9, subsample=0.6), 3),
    (HistClassifier("exponential", max_iter=9), 2),
    (HistRegressor("gamma", max_iter=9), 0),
    (HistRegressor(max_iter=3, max_leaf_nodes=None, min_samples_leaf=1), 0),
    (GradientBoostingClassifier(n_estimators=9), 3),
    (GradientBoostingRegressor(loss="huber", n_estimators=9), 0),
    (dtree.AdaBoostClassifier(n_estimators=9), 3),
    (dtree.AdaBoostRegressor(n_estimators=9), 0),
]


@pytest.mark.parametrize(("estimator", "n_classes"), EVERY_LINK)
def test_files_pickles_single_rows_and_stages_all_predict_the_same(instruction_set, estimator, n_classes):
    model, X, _ = fitted(estimator, n_classes)
    name = "predict_proba" if n_classes else "predict"
    expected, file = getattr(model, name)(X), io.BytesIO()
    model.save(file)
    for copy in dtree.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert_array_equal(getattr(copy, name)(X), expected)
    assert_array_equal(
        [getattr(model, name + "_one")(row) for row in X.to_dict("records")[:80]], expected[:80]
    )
    stages = list(getattr(model, "staged_" + name)(X))
    assert_array_equal(stages[-1], expected)
    shorter = clone(estimator).set_params(**{"max_iter" if hasattr(model, "max_iter") else "n_estimators": 2})
    assert_allclose(stages[1], getattr(fitted(shorter, n_classes)[0], name)(X), rtol=1e-12)


@pytest.mark.parametrize(("estimator", "n_classes"), EVERY_LINK)
def test_importances_find_the_column_that_matters(estimator, n_classes):
    model, X, y = fitted(estimator, n_classes)
    assert model.feature_importances_.argmax() == 0
    assert dtree.permutation_importance(model, X, y, 2, random_state=0).importances_mean.argmax() == 0


@pytest.mark.parametrize(
    "estimator", [HistRegressor(max_iter=5, max_bins=8), GradientBoostingRegressor(n_estimators=5)]
)
def test_training_rows_reach_the_leaves_that_counted_them(estimator):
    model, X, _ = fitted(estimator)
    for tree, leaves in zip(model.model_.trees, model.model_.apply(X).T, strict=True):
        is_leaf = tree.splits.column < 0
        assert_array_equal(
            np.bincount(leaves, minlength=tree.n_nodes)[is_leaf], tree.summaries.n_rows[is_leaf]
        )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_exact_boosting_agrees_with_scikit_learn(n_classes):
    X, y = frame()
    X = X[["a", "b", "c"]].fillna(0).to_numpy(np.float32)
    name, y = ("Classifier", np.digitize(y, [0, 1][: n_classes - 1])) if n_classes else ("Regressor", y)
    weights = np.random.default_rng(0).uniform(1, 2, len(y))  # or splits would tie
    ours, theirs = (
        getattr(module, "GradientBoosting" + name)(n_estimators=8, min_samples_leaf=30).fit(X, y, weights)
        for module in (dtree, ensemble)
    )
    method = "decision_function" if n_classes else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    assert_allclose(ours.train_score_, theirs.train_score_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    "estimator",
    [HistRegressor("quantile", quantile=0.8), GradientBoostingRegressor(loss="quantile", alpha=0.8)],
)
def test_a_quantile_has_its_share_of_rows_below_it(estimator):
    model, X, y = fitted(estimator)
    assert np.mean(y <= model.predict(X)) == pytest.approx(0.8, abs=0.04)


def log_loss_derivatives(y, raw):
    share = 1 / (1 + np.exp(-raw))
    return share - y, share * (1 - share)


@pytest.mark.parametrize(
    ("estimator", "function"),
    [
        (HistRegressor(max_iter=5, early_stopping=True), lambda y, raw: raw - y),
        (HistClassifier(max_iter=5, early_stopping=True, validation_fraction=0.2), log_loss_derivatives),
        (GradientBoostingClassifier(n_estimators=5), log_loss_derivatives),
    ],
)
def test_a_function_as_loss_gives_the_built_in_model_and_is_not_needed_again(estimator, function):
    built_in, X, _ = fitted(estimator, 2)
    custom, file = fitted(clone(estimator).set_params(loss=function), 2)[0], io.BytesIO()
    custom.save(file)
    loaded = dtree.load(io.BytesIO(file.getvalue()))
    assert_allclose(loaded.combined(loaded.schema.read(X)), built_in.model_.combined(loaded.schema.read(X)))
    if hasattr(custom, "validation_score_"):
        assert_allclose(np.diff(custom.validation_score_), np.diff(built_in.validation_score_), rtol=0.01)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss": lambda y, raw: raw[:3]}, "gradient of shape"),
        ({"loss": lambda y, raw: raw * np.nan}, "NaN"),
        ({"loss": lambda y, raw: (raw, -1)}, "hessian"),
        ({"loss": "poisson"}, "non-negative"),
        ({"loss": "quantile"}, "needs the parameter quantile"),
        ({"interaction_cst": [["a", "z"]]}, "interaction_cst names 'z'"),
        ({"monotonic_cst": {"town": 1}}, "no order"),
    ],
)
def test_a_refused_fit_names_the_cause_and_keeps_the_earlier_model(parameters, message):
    model, X, _ = fitted(HistRegressor(max_iter=2))
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(*frame())
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
def test_monotonic_constraints_hold(loss):
    model, X, _ = fitted(
        HistRegressor(loss, max_iter=30, min_samples_leaf=3, monotonic_cst={"a": 1, "b": -1})
    )
    for name, sign in ("a", 1), ("b", -1):
        swept = np.array([model.predict(X[:60].assign(**{name: value})) for value in np.linspace(-3, 3, 25)])
        assert (sign * np.diff(swept, axis=0) >= 0).all()
        assert np.ptp(swept, axis=0).max() > 0


@pytest.mark.parametrize(
    ("constraint", "is_allowed"),
    [
        ([["a", 1], [1, 2]], lambda used: used <= {0, 1} or used <= {1, 2} or used == {3}),
        ("pairwise", lambda used: len(used) <= 2),
        ("no_interactions", lambda used: len(used) <= 1),
    ],
)
def test_only_allowed_columns_meet_on_the_way_to_a_leaf(constraint, is_allowed):
    for tree in fitted(HistRegressor(max_iter=20, interaction_cst=constraint))[0].model_.trees:
        nodes, used = expand(tree), {0: set()}
        for node in np.flatnonzero(nodes.column >= 0):
            used[nodes.left[node]] = used[nodes.right[node]] = used[node] | {nodes.column[node]}
        assert all(map(is_allowed, used.values()))


def test_a_thousand_informative_levels_are_all_learned():
    random = np.random.default_rng(0)
    levels, effects = random.integers(1000, size=20_000), random.normal(size=1000)
    model = HistRegressor(max_iter=40, categorical_features=[0], early_stopping=False)
    model.fit(levels[:, None], effects[levels] + random.normal(size=len(levels)) / 2)
    assert model.score(np.arange(1000)[:, None], effects) > 0.95


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-300, 0), (2.0**300, 0), (1, 1e9)])
def test_the_unit_of_the_target_does_not_matter(scale, offset):
    X, y = frame()
    plain, moved = (HistRegressor(max_iter=5).fit(X, target).predict(X) for target in (y, y * scale + offset))
    assert_allclose((moved - offset) / scale, plain, atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (HistClassifier(subsample=0.7, max_features=0.5, early_stopping=True), "max_iter"),
        (GradientBoostingClassifier(subsample=0.7, max_features=2), "n_estimators"),
    ],
)
def test_a_warm_start_continues_the_same_fit(estimator, name):
    whole, X, y = fitted(clone(estimator).set_params(**{name: 8}))
    parts = (
        fitted(clone(estimator).set_params(**{name: 3}, warm_start=True))[0].set_params(**{name: 8}).fit(X, y)
    )
    assert_array_equal(parts.predict_proba(X), whole.predict_proba(X))
    assert_array_equal(parts.train_score_, whole.train_score_)


@pytest.mark.parametrize(("scoring", "factor"), [("loss", 0.5), ("neg_mean_squared_error", 1)])
def test_early_stopping_watches_the_given_rows(scoring, factor):
    X_val, y_val = frame(200, seed=1)
    model = HistRegressor(max_iter=500, learning_rate=0.5, scoring=scoring, n_iter_no_change=3)
    model.fit(*frame(), X_val=X_val, y_val=y_val)
    errors = [np.mean((predicted - y_val) ** 2) for predicted in model.staged_predict(X_val)]
    assert 3 < model.n_iter_ < 100
    assert_allclose(model.validation_score_[1:], -factor * np.array(errors))
    assert_array_equal(
        model.predict(X_val), clone(model).set_params(max_iter=model.n_iter_).fit(*frame()).predict(X_val)
    )


def test_holding_rows_out_keeps_a_class_of_one_row():
    X, y = frame()
    labels = np.where(np.arange(len(y)) == 7, 2, y > 0)
    model = HistClassifier(max_iter=3, early_stopping=True, validation_fraction=0.9).fit(X, labels)
    assert model.model_.trees[0].summaries.n_rows[0] == 60
    assert model.model_.finish(model.model_.base)[2] == pytest.approx(1 / 60)


def test_a_foreign_init_predicts_and_pickles_but_says_why_it_cannot_be_saved():
    X = np.arange(50.0)[:, None]
    model = GradientBoostingRegressor(init=LinearRegression(), n_estimators=3).fit(X, 2 * X[:, 0])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict([[1000]]), 2000)
    with pytest.raises(TypeError, match=r"LinearRegression.*pickled"):
        model.save(io.BytesIO())
    model.set_params(init=None).fit(X, X[:, 0]).save(io.BytesIO())


def threaded_prediction(max_iter=3):
    X = np.random.default_rng(0).normal(size=(20_000, 12))
    return HistRegressor(max_iter=max_iter, n_jobs=2, early_stopping=False).fit(X, X[:, 0]).predict(X[:5])


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_the_threads_inside_a_tree():
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        threaded_prediction(max_iter=10**6)
    timer.join()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dtree")]


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_with_threads():
    expected = threaded_prediction()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(threaded_prediction).get(60), expected)


def test_each_round_of_a_warm_start_keeps_its_own_settings_and_place():
    model, X, y = fitted(GradientBoostingRegressor(n_estimators=2, max_depth=1, warm_start=True))
    model.set_params(n_estimators=3, max_depth=2, subsample=0.5).fit(X, y)
    assert [tree.max_depth for tree in model.estimators_[:, 0]] == [1, 1, 2]
    assert (model.oob_scores_ > 0).tolist() == [False, False, True]


def test_exact_boosting_refuses_a_single_class():
    with pytest.raises(ValueError, match="only 1 class"):
        GradientBoostingClassifier().fit([[1], [2]], [0, 1], sample_weight=[0, 1])


@pytest.mark.parametrize(
    "estimator", [HistClassifier(max_iter=5), GradientBoostingClassifier(n_estimators=5)]
)
def test_a_function_as_loss_takes_rows_by_classes(estimator):
    def softmax_derivatives(y, raw):
        shares = np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True)
        return shares - np.eye(3)[y], 1.5 * shares * (1 - shares)

    built_in, X, _ = fitted(estimator)
    custom = fitted(clone(estimator).set_params(loss=softmax_derivatives))[0]
    assert_allclose(custom.predict_proba(X), built_in.predict_proba(X), atol=0.03)
