import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import dtree

ESTIMATORS = [
    getattr(dtree, family + task)(**parameters)
    for family, parameters in {
        "HistGradientBoosting": {"max_iter": 20, "min_samples_leaf": 1},
        "GradientBoosting": {"n_estimators": 20},
        "AdaBoost": {"n_estimators": 10},
        "Bagging": {"n_estimators": 5},
    }.items()
    for task in ("Classifier", "Regressor")
]


def expected_failures(estimator):
    if not isinstance(estimator, dtree.AdaBoostRegressor | dtree.BaggingClassifier | dtree.BaggingRegressor):
        return {}
    reason = "other rows are drawn once rows are repeated, so the ensembles agree only on average"
    return {f"check_sample_weight_equivalence_on_{layout}_data": reason for layout in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_scikit_learns_estimator_checks_pass(estimator, check):
    check(estimator)
