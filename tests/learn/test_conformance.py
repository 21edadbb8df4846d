import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.learn.samples import ESTIMATORS, small


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    reason = "a bootstrap draws other rows once rows are repeated, so the forests agree only on average"
    return {f"check_sample_weight_equivalence_on_{layout}_data": reason for layout in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [small(kind) for kind in ESTIMATORS], expected_failed_checks=expected_failures, xfail_strict=True
)
def test_scikit_learns_estimator_checks_pass(estimator, check):
    check(estimator)
