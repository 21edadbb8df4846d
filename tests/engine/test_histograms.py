import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dtree.engine import bundles, shapers, simd
from dtree.engine.binning import choose_bins
from dtree.engine.bins import BinnedTable, encode_tables
from dtree.engine.boosting import Booster, Pace, stepped_tree
from dtree.engine.losses import Logistic, Multinomial
from dtree.engine.nodes import link
from dtree.engine.predict import Predictor
from dtree.engine.shapers import HistogramRules, HistogramShaper
from dtree.engine.team import Team
from dtree.table import Table

N_LEVELS = np.array([0, 0, 0, 0, 0, 6], np.int32)


def problem(seed, n_rows):
    """Continuous, gappy, binary, small and categorical columns, with weighted gradients."""
    random = np.random.default_rng(seed)
    X = np.column_stack(
        [*random.normal(size=(2, n_rows)), *random.integers([2, 3, 9, 6], size=(n_rows, 4)).T]
    )
    pulls = X[:, 0] * X[:, 2] + np.sin(X[:, 5] * 2) + random.normal(size=n_rows)
    X[:, [1, 4]] = np.where(
        random.random((n_rows, 2)) < 0.2 + 0.2 * (pulls[:, None] > 0), np.nan, X[:, [1, 4]]
    )
    weights = random.uniform(0.5, 2, n_rows) * (random.random(n_rows) < random.choice([0.6, 0.95]))
    return X, pulls, random.uniform(0.2, 1, n_rows), weights


def shaper_of(X, rules, n_threads=1, n_scores=1):
    table = Table(len(X), X)
    column_bins = choose_bins(table, N_LEVELS, None, X[:, 0], 40, 1)
    return HistogramShaper([table], column_bins, rules, n_threads, n_scores), column_bins


def best_gain(bins, pulls, hessians, rules):
    """Tries every threshold of every column of numbers, with missing values on either side."""
    best = 0
    for column in bins[:5]:
        for cut in range(column.max() + 1):
            for left in (column <= cut, (column <= cut) & (column > 0)):
                if min(left.sum(), (~left).sum()) >= rules.min_rows_leaf:
                    best = max(best, gain_of(left, pulls, hessians, rules.l2))
    return best


def gain_of(left, pulls, hessians, l2):
    merits = [pulls[rows].sum() ** 2 / (hessians[rows].sum() + l2) for rows in (left, ~left, slice(None))]
    return merits[0] + merits[1] - merits[2]


def check_against_brute_force(seed, n_rows, rules):
    X, pulls, hessians, weights = problem(seed, n_rows)
    shaper, column_bins = shaper_of(X, rules)
    shaper.gradients.pulls[:], shaper.gradients.hessians[:] = pulls, hessians
    shape = shaper.shape(weights, weights.sum(), 0, seed)
    bins = encode_tables([Table(n_rows, X)], column_bins, 1)[:, :n_rows]
    pulls, hessians, rights = pulls * weights, hessians * weights, link(shape.splits.column)[1]

    def visit(node, rows, depth):
        assert shape.n_rows[node] == len(rows) >= min(rules.min_rows_leaf, shape.n_rows[0])
        best = best_gain(bins[:, rows], pulls[rows], hessians[rows], rules) if depth < rules.max_depth else 0
        if rights[node] < 0:
            assert best < 1e-3
            return
        left = shape.leaves[rows] < rights[node]
        gain = gain_of(left, pulls[rows], hessians[rows], rules.l2)
        assert gain >= best * 0.995
        assert shape.loss[node] - shape.loss[node + 1] - shape.loss[rights[node]] == pytest.approx(
            gain, 5e-3, 1e-3
        )
        visit(node + 1, rows[left], depth + 1)
        visit(rights[node], rows[~left], depth + 1)

    visit(0, np.flatnonzero(weights), 0)


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(20, 500), st.integers(1, 25), st.sampled_from([0, 3]))
def test_no_threshold_beats_the_chosen_split(instruction_set, seed, n_rows, min_rows, l2):
    check_against_brute_force(seed, n_rows, HistogramRules(max_depth=3, min_rows_leaf=min_rows, l2=l2))


def test_splits_are_best_across_blocks_and_bundles(instruction_set):
    check_against_brute_force(1, 20_000, HistogramRules(max_depth=2, min_rows_leaf=20))


@pytest.mark.parametrize("n_columns", range(1, 16))
def test_every_byte_of_a_panel_is_counted(instruction_set, n_columns):
    X = np.random.default_rng(0).integers(100, size=(600, n_columns)).astype(float)
    table, n_levels = Table(len(X), X), np.zeros(n_columns, np.int32)
    column_bins = choose_bins(table, n_levels, None, X[:, 0], 255, 1)
    shaper = HistogramShaper([table], column_bins, HistogramRules(max_leaves=3), 1)
    for column, values in enumerate(X.T):
        shaper.gradients.pulls[:], shaper.gradients.hessians[:] = 4 * (values < 30) + (values < 10), 1
        shape = shaper.shape(None, len(X), 0, 0)
        assert_array_equal(shape.splits.column, [column, column, -1, -1, -1])
        assert_array_equal(shape.n_rows[1:3], [np.sum(values < 30), np.sum(values < 10)])


def test_every_row_of_a_long_table_is_labelled_with_the_leaf_that_it_reaches():
    X, pulls, hessians, _ = problem(3, 70_001)
    shaper, _ = shaper_of(X, HistogramRules(max_leaves=40))
    shaper.gradients.pulls[:], shaper.gradients.hessians[:] = pulls, hessians
    shape = shaper.shape(None, len(X), 0, 0)
    tree = stepped_tree(shape, np.zeros(len(shape.n_rows)), None, Pace(1))
    assert_array_equal(shape.leaves, Predictor([tree], 6).leaves(Table(len(X), X), 1)[:, 0])


def boosted_bytes(rules, n_threads=1, n_rows=20_000, subsample=0.7):
    X, pulls, _, weights = problem(0, n_rows)
    shaper, _ = shaper_of(X, rules, n_threads)
    scores, y = np.zeros((1, n_rows)), (pulls > 0).astype(float)
    booster = Booster(shaper, Logistic(), y, weights, scores, Pace(0.5, subsample=subsample))
    with shaper.team:
        trees = [booster.add_round(seed)[0] for seed in range(4)]
    return [part.tobytes() for tree in trees for part in (*tree.splits, *tree.summaries[:4], scores)]


RULES = HistogramRules(max_leaves=20, min_rows_leaf=5, share_tried=0.8)


@pytest.mark.parametrize("monotonic", [None, np.array([1, 0, 0, 0, -1, 0], np.int8)])
def test_every_instruction_set_gives_the_same_bits(instruction_set, monotonic):
    found = boosted_bytes(replace(RULES, monotonic=monotonic))
    simd.use("portable")
    assert found == boosted_bytes(replace(RULES, monotonic=monotonic))


@pytest.mark.parametrize("plan", [(2, True), (3, True), (16, True), (2, False), (7, False)])
def test_threads_give_the_same_bits_however_they_share_the_work(monkeypatch, plan):
    alone = boosted_bytes(RULES)
    monkeypatch.setattr(shapers, "plan_threads", lambda *sizes: plan)
    assert boosted_bytes(RULES, plan[0]) == alone


@pytest.mark.parametrize("n_threads", [2, 3, 16])
def test_growing_the_classes_trees_on_threads_changes_no_bit(n_threads):
    X, pulls, _, weights = problem(0, 30_000)
    y, rules = np.digitize(pulls, [-2, -1, 0, 1, 2]).astype(float), replace(RULES, most_cuts=5)

    def boosted(n_threads):
        shaper, scores = shaper_of(X, rules, n_threads, 6)[0], np.zeros((6, len(X)))
        assert len(shaper.twins) == (min(n_threads, 6) if n_threads > 1 else 0)
        booster = Booster(shaper, Multinomial(6), y, weights, scores, Pace(0.5, subsample=0.7))
        with shaper.team:
            trees = [tree for seed in range(3) for tree in booster.add_round(seed)]
        return [part.tobytes() for tree in trees for part in (*tree.splits, *tree.summaries[:4], scores)]

    assert boosted(n_threads) == boosted(1)


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_in_any_thread_cancels_the_others_and_is_raised(failing):
    has_begun, was_told = threading.Barrier(2, timeout=30), []

    def work(part, cancelled):
        has_begun.wait()
        if part == failing:
            raise MemoryError
        was_told.append(cancelled.wait(30))

    with Team(2) as team, pytest.raises(MemoryError):
        team.share(work)
    assert was_told == [True]


def test_a_cancelled_tree_stops_growing():
    X, pulls, hessians, _ = problem(0, 2000)
    shaper, cancelled = shaper_of(X, HistogramRules())[0], threading.Event()
    shaper.heed(cancelled)
    shaper.gradients.pulls[:], shaper.gradients.hessians[:] = pulls, hessians
    assert len(shaper.shape(None, len(X), 0, 0).n_rows) > 2000
    cancelled.set()
    assert len(shaper.shape(None, len(X), 0, 0).n_rows) < 200


def test_bundling_columns_changes_no_bit(monkeypatch):
    X = problem(0, 20_000)[0]
    column_bins = shaper_of(X, RULES)[1]
    assert BinnedTable(encode_tables([Table(len(X), X)], column_bins, 1), column_bins, 1).n_bytes < 6
    bundled = boosted_bytes(RULES)
    monkeypatch.setattr(bundles, "_MAX_BUNDLED_BINS", 0)
    assert boosted_bytes(RULES) == bundled


def test_running_out_of_room_for_histograms_changes_no_bit():
    assert boosted_bytes(replace(RULES, histogram_bytes=0)) == boosted_bytes(RULES)


def test_one_huge_gradient_overflows_no_sum():
    X, pulls, hessians, _ = problem(2, 30_000)
    shaper, _ = shaper_of(X, HistogramRules(max_leaves=2))
    row = X[:, 0].argmax()
    pulls[row] = 1e12
    shaper.gradients.pulls[:], shaper.gradients.hessians[:] = pulls, hessians
    shape = shaper.shape(None, len(X), 0, 0)
    assert_array_equal(shape.n_rows[1:], np.bincount(shape.leaves)[1:])
    assert_allclose(shape.loss[0], gain_of(shape.leaves == 1, pulls, hessians, 0), rtol=0.01)
    assert shape.n_rows[shape.leaves[row]] < len(X) / 20


def test_bins_hold_about_equal_counts_beside_a_common_value():
    values = np.random.default_rng(0).normal(size=20_000)
    values[::2] = 0
    table = Table(len(values), [values])
    column_bins = choose_bins(table, np.zeros(1, np.int32), None, values, 51, 1)
    counts = np.sort(np.bincount(encode_tables([table], column_bins, 1)[0, : len(values)])[1:])
    assert len(counts) == 51
    assert 100 <= counts[0] <= counts[-2] <= 220
    assert 10_000 <= counts[-1] <= 10_100


def root_cuts(X, pulls, rules, seeds):
    shaper = shaper_of(X, rules)[0]
    for seed in seeds:
        shaper.gradients.pulls[:], shaper.gradients.hessians[:] = pulls, 1
        yield shaper.shape(None, len(X), 1e-3, seed)


@pytest.mark.parametrize("seed", range(6))
def test_offering_as_many_random_cuts_as_there_are_bins_finds_the_best(seed):
    X, pulls, _, _ = problem(seed, 300)
    rules = HistogramRules(max_leaves=12, min_rows_leaf=1 + 7 * seed)
    (every,), (offered,) = (root_cuts(X, pulls, replace(rules, most_cuts=n), [0]) for n in (0, 255))
    assert_array_equal(offered.leaves, every.leaves)


def test_one_random_cut_may_fall_anywhere_that_leaves_enough_rows():
    X = np.zeros((30, 6))
    X[:, 0] = np.arange(30)
    rules = HistogramRules(max_leaves=2, min_rows_leaf=5, most_cuts=1)
    thresholds = {shape.splits.threshold[0] for shape in root_cuts(X, X[:, 0], rules, range(300))}
    assert thresholds == set(np.arange(4.5, 25))
