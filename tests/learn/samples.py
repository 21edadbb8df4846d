"""Small data sets and the lists of estimators that the tests share."""

import numpy as np
from sklearn.base import is_classifier

import dtree

TREES = [
    dtree.DecisionTreeClassifier,
    dtree.DecisionTreeRegressor,
    dtree.ExtraTreeClassifier,
    dtree.ExtraTreeRegressor,
]
FORESTS = [
    dtree.RandomForestClassifier,
    dtree.RandomForestRegressor,
    dtree.ExtraTreesClassifier,
    dtree.ExtraTreesRegressor,
]
ESTIMATORS = TREES + FORESTS


def small(kind, **parameters):
    return kind(**({"n_estimators": 6} if kind in FORESTS else {}) | {"random_state": 0} | parameters)


def noisy(n_rows=200, n_columns=4, seed=0):
    """Values that float32 holds exactly, so that scikit-learn sees the same table."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).astype(np.float32).astype(np.float64)
    return X, X[:, 0] + X[:, 1] ** 2 + rng.normal(size=n_rows) / 2


def problem_for(estimator, **shape):
    X, y = noisy(**shape)
    return X, np.where(y > 1, "high", "low") if is_classifier(estimator) else y


def numbers(estimator, X):
    """The most detailed prediction that the estimator has."""
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)
