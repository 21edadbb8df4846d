import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from dtree.learn.auto import lookups
from dtree.learn.auto.formulas import formulas, values_to_fit
from dtree.learn.auto.members import View
from dtree.learn.auto.task import task_of
from dtree.table import read_training_data
from dtree.table.derived import Formula


def task_for(X, y, classify=False):
    return task_of(read_training_data(X, y, None, classify=classify), seed=0)


def levels_and_targets(n_rows=2000, n_levels=500):
    random = np.random.default_rng(0)
    codes = random.integers(n_levels, size=n_rows)
    X = pd.DataFrame({"level": pd.Categorical(codes), "a": random.random(n_rows), "b": random.random(n_rows)})
    return X, random.normal(size=n_levels)[codes], random.normal(size=n_rows)


def test_a_lookups_training_values_do_not_give_away_a_rows_own_target():
    X, _, noise = levels_and_targets()
    task = task_for(X, noise)
    ((lookup, values),) = lookups.lookups(task, (0,))
    assert abs(np.corrcoef(values, noise)[0, 1]) < 0.08
    assert np.corrcoef(lookup.values(task.table), noise)[0, 1] > 0.3


def test_a_lookup_shrinks_a_levels_mean_by_the_ratio_of_noise_to_signal():
    X, signal, noise = levels_and_targets(20_000, 2000)
    y = signal + 3 * noise
    task = task_for(X, y)
    ((lookup, _),) = lookups.lookups(task, (0,))
    by_level = pd.Series(y - y.mean()).groupby(X["level"], observed=True)
    expected = y.mean() + by_level.transform("sum") / (by_level.transform("size") + 3**2)
    assert_allclose(lookup.values(task.table), expected, atol=0.15)


def test_only_the_commonest_keys_are_listed_and_the_others_train_on_the_default(monkeypatch):
    monkeypatch.setattr(lookups, "_MOST_KEYS", 50)
    X, signal, _ = levels_and_targets()
    task = task_for(X, signal)
    ((lookup, values),) = lookups.lookups(task, (0,))
    is_listed = np.isin(task.table.column(0), lookup.keys)
    sizes = X.groupby("level", observed=True)["a"].transform("size")
    assert len(lookup.keys) == 50
    assert sizes[is_listed].min() >= sizes[~is_listed].max()
    assert_array_equal(values[~is_listed], lookup.default)


def test_held_out_targets_have_no_say_in_a_views_columns_or_bins():
    X, signal, noise = levels_and_targets()
    held, y = np.arange(0, len(X), 5), signal + noise
    changed = y.copy()
    changed[held] = 100 * noise[held]
    one, other = (View(task_for(X, targets), held, True, 1) for targets in (y, changed))
    assert one.derived
    assert_array_equal(one.table.columns, other.table.columns)
    assert_array_equal(one.bins[0].bin_of_level, other.bins[0].bin_of_level)


def test_formulas_take_only_plain_numbers_and_match_their_units():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "metres": random.random(500),
            "flag": random.random(500) < 0.5,
            "date": pd.date_range("2020-01-01", periods=500),
            "millimetres": np.linspace(0, 1000, 500),
        }
    )
    found = list(formulas(task_for(X, X["metres"]), [0, 1, 2, 3], 8))
    assert {frozenset(formula.sources) for formula in found} == {frozenset({0, 3})}
    assert_allclose(
        [formula.factor for formula in found if formula.operator == "+"], [1e-3, -1e-3], rtol=0.11
    )


def test_sums_that_differ_only_by_rounding_are_one_value():
    table = task_for(np.array([[0.1, 0.2], [0.3, 0.0], [0.3, 0.0001]]), [1.0, 2.0, 3.0]).table
    values = values_to_fit(Formula((0, 1), "+"), table)
    assert values[0] == values[1] < values[2]


def test_folds_are_disjoint_and_never_take_all_rows_of_a_class():
    y = np.repeat([0, 1, 2, 3], [50, 7, 2, 1])
    folds = task_for(np.zeros((60, 1)), y, classify=True).folds()
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(59))
    assert all(set(np.delete(y, fold)) == {0, 1, 2, 3} for fold in folds)
