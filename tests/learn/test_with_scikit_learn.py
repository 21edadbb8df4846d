import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from dtree import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from tests.learn.samples import noisy, small

X, Y = noisy()


def test_a_grid_search_routes_weights_to_a_tree_on_a_raw_frame():
    frame = pd.DataFrame({"plan": ["basic", "plus"] * 100, "seats": X[:, 0]})
    y = (frame["plan"] == "plus") & (frame["seats"] > 0)
    with sklearn.config_context(enable_metadata_routing=True):
        tree = (
            DecisionTreeClassifier().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        )
        search = GridSearchCV(make_pipeline(tree), {"decisiontreeclassifier__max_depth": [1, 2]}, cv=3)
        best = search.fit(frame, y, sample_weight=np.full(200, 2.0)).best_estimator_[-1]
    assert (best.max_depth, best.tree_.weighted_n_node_samples[0]) == (2, 400)


@pytest.mark.parametrize("wrapper", [AdaBoostClassifier, BaggingClassifier, CalibratedClassifierCV])
def test_a_tree_works_inside_scikit_learns_wrappers(wrapper):
    assert wrapper(DecisionTreeClassifier(max_depth=3)).fit(X, Y > 1).score(X, Y > 1) > 0.8


@pytest.mark.parametrize("selector", [SelectFromModel, RFECV])
def test_selectors_keep_the_columns_that_matter(selector):
    assert selector(small(RandomForestRegressor)).fit(X, Y).get_support()[:2].all()


def test_partial_dependence_follows_a_rising_column():
    forest = small(RandomForestClassifier).fit(X, Y > 1)
    (curve,) = partial_dependence(forest, X, [0], grid_resolution=3)["average"]
    assert curve[0] < curve[1] < curve[2]


def test_a_members_seed_suits_numpy():
    for member in small(RandomForestRegressor).fit(X, Y):
        assert isinstance(sklearn.utils.check_random_state(member.random_state), np.random.RandomState)
