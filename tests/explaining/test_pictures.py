import io
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.transforms import Bbox
from sklearn.inspection import DecisionBoundaryDisplay, PartialDependenceDisplay
from sklearn.metrics import ConfusionMatrixDisplay

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, plot_importance, plot_tree
from tests.explaining.frames import HOSTILE, customers, fitted, graded, hostile, reloaded
from tests.learn.samples import noisy

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts_of(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("kind", ["classes", "values", "hostile"])
def test_thirty_leaves_are_legible_and_nothing_overlaps(kind):
    X, y = hostile() if kind == "hostile" else customers()
    y = {"classes": graded, "values": np.asarray, "hostile": np.random.default_rng(0).permutation}[kind](y)
    tree = (DecisionTreeRegressor if kind == "values" else DecisionTreeClassifier)(max_leaf_nodes=30).fit(
        X, y
    )
    ax = plot_tree(tree)
    ax.figure.canvas.draw()
    boxes = [each.get_window_extent() for each in ax.patches if each.get_edgecolor()[3]]
    texts = [each.get_window_extent().padded(-1.5) for each in ax.texts]
    assert len(boxes) == 59
    assert min(each.get_fontsize() for each in ax.texts) >= 9
    assert not any(a.overlaps(b) for group in (boxes, texts) for a, b in combinations(group, 2))
    for text in texts:
        assert all(Bbox.union([box, text]).bounds == box.bounds for box in boxes if box.overlaps(text))


def test_text_shrinks_with_the_axes_that_it_is_given():
    tree, (figure, ax) = DecisionTreeClassifier().fit([[1], [8]], ["low", "high"]), plt.subplots()
    assert plot_tree(reloaded(tree), ax=ax) is ax
    assert {"≤ 4.5", "> 4.5", "or missing", "low", "high"} <= {each.get_text() for each in ax.texts}
    before = ax.texts[0].get_fontsize()
    figure.set_size_inches(figure.get_size_inches() / 2)
    figure.canvas.draw()
    assert ax.texts[0].get_fontsize() == pytest.approx(before / 2)
    assert max(each.get_fontsize() for each in plot_tree(tree, fontsize=6).texts) == 6


def test_bars_show_the_shares_of_the_classes():
    ax = plot_tree(DecisionTreeClassifier().fit([[0]] * 4, list("abbb")))
    track, first, second = (path.get_extents().width for path in ax.collections[-1].get_paths())
    assert (first / track, second / track) == (0.25, 0.75)


def test_folded_branches_account_for_every_leaf():
    tree = DecisionTreeRegressor().fit(*noisy())
    for limit, n_boxes in ({"max_leaves": 5}, 5), ({"max_depth": 0}, 2):
        details = [each.get_text() for each in plot_tree(tree, **limit).texts if "folded" in each.get_text()]
        n_folded = sum(int(detail.split()[-3]) for detail in details)
        assert n_folded + n_boxes - len(details) == tree.get_n_leaves()


@pytest.mark.parametrize("option", ["filled", "rounded", "impurity", "proportion"])
def test_each_option_changes_the_picture(option):
    tree = DecisionTreeRegressor(max_depth=2).fit(*noisy())
    assert export_graphviz(tree, **{option: True}) != export_graphviz(tree, **{option: False})


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_users_text_as_it_is(tmp_path):
    tree, file = DecisionTreeClassifier().fit(*hostile()), io.StringIO()
    export_graphviz(tree, tmp_path / "tree.dot")
    export_graphviz(tree, file)
    assert file.getvalue() == export_graphviz(tree)
    drawn = subprocess.run(["dot", "-Tsvg", tmp_path / "tree.dot"], capture_output=True, check=True)
    assert {name if name.isprintable() else repr(name) for name in HOSTILE} <= set(texts_of(drawn.stdout))


def test_a_fitted_tree_draws_itself_in_a_notebook():
    tree = DecisionTreeClassifier()
    assert "<svg" not in tree._repr_mimebundle_()["text/html"]
    bundle = tree.fit(*hostile())._repr_mimebundle_()
    assert bundle["text/plain"] == "DecisionTreeClassifier()"
    assert HOSTILE[0] in texts_of(bundle["text/html"])


def test_importance_bars_are_sorted_and_names_stay_text():
    X, y = hostile()
    tree = DecisionTreeClassifier().fit(X, y)
    falls = dtree.permutation_importance(tree, X, y, random_state=0)
    for source, sizes in (tree, tree.feature_importances_), (falls, falls.importances_mean):
        ax = plot_importance(source, max_columns=2)
        ax.figure.canvas.draw()
        assert [bar.get_width() for bar in ax.patches] == sorted(sizes)[::-1][:2]
        assert [label.get_text() for label in ax.get_yticklabels()] == X.columns[
            np.argsort(-sizes)[:2]
        ].tolist()


def test_the_pruning_curve_marks_the_chosen_tree():
    tree, (_, ax) = dtree.DecisionTreeRegressorCV(cv=3).fit(*noisy()), plt.subplots()
    curve, chosen = dtree.plot_pruning(tree, ax=ax).lines
    assert curve.get_ydata().tolist() == tree.cv_results_["mean_loss"].tolist()
    assert chosen.get_xdata().tolist() == [tree.get_n_leaves()]
    with pytest.raises(TypeError, match="DecisionTreeRegressorCV"):
        dtree.plot_pruning(DecisionTreeRegressor().fit(*noisy()))


@pytest.mark.parametrize("function", [plot_tree, export_graphviz])
def test_an_ensemble_is_sent_to_its_summary(function):
    booster, X, _ = fitted("GradientBoostingRegressor")
    with pytest.raises(ValueError, match=r"rules\(model, X\).tree"):
        function(booster)
    assert function(dtree.rules(booster, X).tree)


@pytest.mark.parametrize(
    "name",
    [
        "DecisionTreeClassifier",
        "RandomForestClassifier",
        "GradientBoostingClassifier",
        "HistGradientBoostingClassifier",
    ],
)
def test_scikit_learns_displays_take_our_estimators(name):
    X, _ = noisy(n_columns=2)
    model = getattr(dtree, name)(max_depth=2).fit(X, X[:, 0] > 0)
    regions = DecisionBoundaryDisplay.from_estimator(model, X, grid_resolution=10).response
    assert regions[:, 0].mean() < 0.5 < regions[:, -1].mean()
    (curve,) = PartialDependenceDisplay.from_estimator(model, X, [0], grid_resolution=4).pd_results[0].average
    assert curve[0] < 0.4 < 0.6 < curve[-1]
    assert ConfusionMatrixDisplay.from_estimator(model, X, X[:, 0] > 0).confusion_matrix.trace() > 190
