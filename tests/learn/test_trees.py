import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as theirs

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.learn.samples import noisy, numbers

X, Y = noisy(400)
LABELS = np.digitize(Y, [0, 1.5])
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, len(Y))
TASKS = {
    "gini": ("Classifier", "gini", LABELS),
    "entropy": ("Classifier", "entropy", LABELS),
    "log_loss, two outputs": ("Classifier", "log_loss", np.column_stack([LABELS, X[:, 2] > Y])),
    "squared_error": ("Regressor", "squared_error", Y),
    "squared_error, two outputs": ("Regressor", "squared_error", np.column_stack([Y, X[:, 2]])),
    "poisson": ("Regressor", "poisson", np.exp(Y / 3)),
}


def both(task, **parameters):
    kind, criterion, y = TASKS[task]
    kinds = (getattr(library, f"DecisionTree{kind}") for library in (dtree, theirs))
    return [kind(criterion=criterion, random_state=0, **parameters).fit(X, y, WEIGHTS) for kind in kinds]


@pytest.mark.parametrize("task", TASKS)
def test_tree_and_its_attributes_equal_scikit_learns(task):
    ours, reference = both(task, max_depth=3, min_samples_leaf=20, min_impurity_decrease=1e-9)
    arrays = (
        "children_left children_right feature threshold impurity n_node_samples weighted_n_node_samples value"
    )
    sizes = "node_count n_leaves max_depth n_features n_outputs n_classes max_n_classes"
    for name in f"{arrays} {sizes}".split():
        assert_allclose(
            getattr(ours.tree_, name), getattr(reference.tree_, name), atol=1e-9, strict=True, err_msg=name
        )
    for name in ("feature_importances_", "max_features_", "n_outputs_", "n_features_in_"):
        assert_allclose(getattr(ours, name), getattr(reference, name), atol=1e-9)
    assert_allclose(*(each.tree_.compute_feature_importances(normalize=False) for each in (ours, reference)))
    assert_allclose(ours.tree_.predict(X), reference.tree_.predict(X.astype(np.float32)), atol=1e-9)
    assert_array_equal(ours.tree_.compute_node_depths(), reference.tree_.compute_node_depths())
    assert (ours.get_depth(), ours.get_n_leaves()) == (reference.get_depth(), reference.get_n_leaves())
    assert_array_equal(ours.apply(X), reference.apply(X))
    assert_array_equal(ours.decision_path(X).toarray(), reference.decision_path(X).toarray())
    assert_allclose(ours.predict(X), reference.predict(X))


@pytest.mark.parametrize("task", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "limit",
    [
        {"min_samples_split": 0.3},
        {"min_samples_split": 150},
        {"min_samples_leaf": 0.101},
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 0.02},
        {"max_leaf_nodes": 6},
        {"ccp_alpha": 0.03},
    ],
    ids=str,
)
def test_each_limit_stops_where_scikit_learns_does(task, limit):
    ours, reference = both(task, **limit)
    assert_allclose(numbers(ours, X), numbers(reference, X), atol=1e-9)


def test_absolute_error_predicts_medians():
    tree = DecisionTreeRegressor(criterion="absolute_error", max_depth=2).fit(X, Y)
    leaves = tree.apply(X)
    assert_allclose(tree.predict(X), [np.median(Y[leaves == leaf]) for leaf in leaves])


def test_the_pruning_path_equals_scikit_learns_and_fits_nothing():
    tree = DecisionTreeRegressor(min_samples_leaf=10, ccp_alpha=0.5)
    path = tree.cost_complexity_pruning_path(X, Y, WEIGHTS)
    expected = theirs.DecisionTreeRegressor(min_samples_leaf=10).cost_complexity_pruning_path(X, Y, WEIGHTS)
    assert_allclose(path.ccp_alphas, expected.ccp_alphas)
    assert_allclose(path.impurities, expected.impurities)
    assert not hasattr(tree, "model_")


@pytest.mark.parametrize(
    ("given", "count"), [(None, 30), ("sqrt", 5), ("log2", 4), (7, 7), (0.5, 15), (0.01, 1)]
)
def test_max_features_counts_columns(given, count):
    assert DecisionTreeRegressor(max_features=given).fit(*noisy(20, 30)).max_features_ == count


def test_only_a_tree_that_draws_something_depends_on_its_seed():
    def distinct(**parameters):
        trees = (DecisionTreeClassifier(**parameters).fit(X.round(), LABELS) for _ in range(5))
        return len({tree.tree_.feature.tobytes() for tree in trees})

    assert distinct() == distinct(max_features=1.0) == distinct(splitter="random", random_state=3) == 1
    assert min(distinct(max_features=1), distinct(splitter="random")) > 1


def test_class_weights_multiply_over_outputs_and_with_sample_weights():
    y = np.column_stack([LABELS, X[:, 2] > 0])
    weighted = DecisionTreeClassifier(max_depth=3, class_weight=[{2: 3}, {0: 0.5, 1: 1}]).fit(X, y, WEIGHTS)
    by_hand = WEIGHTS * np.where(y[:, 0] == 2, 3, 1) * np.where(y[:, 1], 1, 0.5)
    assert_allclose(weighted.tree_.value, DecisionTreeClassifier(max_depth=3).fit(X, y, by_hand).tree_.value)


def test_balanced_classes_weigh_the_same():
    view = DecisionTreeClassifier(class_weight="balanced").fit(X, LABELS, WEIGHTS).tree_
    assert_allclose(view.value[0, 0] * view.weighted_n_node_samples[0], WEIGHTS.sum() / 3)


def test_log_probabilities_reach_minus_infinity_without_a_warning():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert tree.predict_log_proba([[0]]).tolist() == [[0, -np.inf]]


@pytest.mark.parametrize(("y", "cause"), [([1, -1], "negative in row 1"), ([0, 0], "zero")])
def test_poisson_refuses_what_is_no_count(y, cause):
    with pytest.raises(ValueError, match=f"{cause}.*poisson"):
        DecisionTreeRegressor(criterion="poisson").fit([[0], [1]], y)


def test_the_view_spells_out_levels_and_refuses_writes():
    tree = DecisionTreeRegressor().fit([["a"], ["b"], ["c"]] * 20, [1, 5, 1] * 20)
    assert tree.tree_.left_levels(0) == [level for level in "abc" if tree.apply([[level]])[0] == 1]
    with pytest.raises(ValueError, match="read-only"):
        tree.tree_.children_left[0] = -1


@pytest.mark.parametrize("n_classes", range(2, 14))
def test_classes_that_tie_in_several_outputs_get_equal_shares_and_the_first_wins(n_classes):
    y = np.column_stack([np.arange(n_classes), np.arange(n_classes)[::-1]])
    tree = DecisionTreeClassifier().fit(np.zeros((n_classes, 1)), y)
    assert_array_equal(tree.predict_proba([[0]]), np.full((2, 1, n_classes), 1 / n_classes))
    assert_array_equal(tree.predict([[0]]), [[0, 0]])


def test_a_huge_target_of_weight_zero_changes_no_split():
    y, weights = np.append(1e300, Y[1:]), np.append(0, np.ones(len(Y) - 1))
    with_row, without = DecisionTreeRegressor().fit(X, y, weights), DecisionTreeRegressor().fit(X[1:], Y[1:])
    assert_array_equal(with_row.tree_.threshold, without.tree_.threshold)


def test_any_number_of_threads_may_be_asked_for():
    assert_array_equal(DecisionTreeRegressor(n_jobs=2**40).fit(X, Y).predict(X), Y)


def test_classes_that_tie_in_several_outputs_stay_tied_when_pruned():
    rng = np.random.default_rng(0)
    for _ in range(20):
        y = np.column_stack([rng.permutation(30) % 3, rng.permutation(30) % 2])
        stump = DecisionTreeClassifier(ccp_alpha=9).fit(rng.random((30, 1)), y)
        assert_array_equal(stump.predict([[0]]), [[0, 0]])


def test_check_input_false_gives_the_same_results_and_errors():
    X, y = np.array([[1, np.inf], [2, np.nan], [3, 0]]), [0, 1, 0]
    checked = DecisionTreeClassifier().fit(X, y)
    tree = DecisionTreeClassifier().fit(X.tolist(), y, check_input=False)
    for method in "predict", "predict_proba", "apply":
        assert_array_equal(getattr(tree, method)(X, check_input=False), getattr(checked, method)(X))
    for method in tree.predict, tree.predict_proba, tree.apply, tree.decision_path:
        with pytest.raises(ValueError, match="expecting 2 features"):
            method(X[:, :1], check_input=False)
