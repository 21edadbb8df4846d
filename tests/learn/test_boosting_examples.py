import numpy as np

from tests.learn.test_pruning_examples import run  # noqa: F401


def test_a_high_learning_rate_fits_sooner_and_tests_worse(run):  # noqa: F811
    losses = np.array([line.get_ydata() for line in run("learning_rates")["panel"].lines])
    assert (np.diff(losses[1::2, -1]) > 0).all()
    assert losses[0].min() > 1.2 * losses[2].min()


def test_fewer_columns_make_bagged_trees_less_alike(run):  # noqa: F811
    every, most, few = run("bagging_variance")["correlations"].values()
    assert every > most > few > 0
