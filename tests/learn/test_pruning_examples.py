"""The pictures in examples/ and the pages on pruning and importance show what they say."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(monkeypatch):
    """Runs a script up to its finished picture, and returns its variables."""
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    yield lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    plt.close("all")


def numbers_in_titles(panels):
    return [[float(number) for number in re.findall(r"\d[\d.]*", panel.get_title())] for panel in panels]


def test_the_deep_tree_wins_in_training_and_loses_in_test(run):
    (_, shallow_train, shallow_test), (_, train, test) = numbers_in_titles(run("decision_regions")["panels"])
    assert train > shallow_train
    assert test < shallow_test


def test_the_pruned_tree_is_closest_to_the_sine(run):
    shallow, pruned, deep = (numbers[-1] for numbers in numbers_in_titles(run("noisy_sine")["panels"]))
    assert pruned < min(shallow, deep) / 2


def test_forests_improve_with_trees_and_out_of_bag_catches_up(run):
    scores = np.array([line.get_ydata() for line in run("forest_size")["panel"].lines])
    assert scores.shape == (6, 5)
    assert (scores[:, -1] > scores[:, 0] + 0.1).all()
    assert abs(scores[::2, -1] - scores[1::2, -1]).max() < 0.03


def test_gini_and_entropy_score_alike(run):
    gini, entropy = (bars.lines[0].get_ydata() for bars in run("gini_or_entropy")["accuracy"].containers)
    assert len(gini) == 5
    assert abs(gini - entropy).max() < 0.03


def test_noise_fools_only_impurity_importance(run):
    script = run("importance")
    assert script["forest"].feature_importances_.argmax() == 3
    assert all(abs(result.importances_mean[3]) < 0.01 for result in script["shuffled"].values())


def test_the_pruning_curve_has_a_valley(run):
    script = run("pruning_curve")
    assert script["loss"].min() < 0.8 * min(script["loss"][[0, -1]])
    assert (np.diff(script["training_loss"]) > 0).all()
