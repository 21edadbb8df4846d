from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from dtree.engine.binning import choose_bins
from dtree.engine.bins import BinnedTable, encode_tables
from dtree.engine.gradients import Gradients
from dtree.engine.scout import Scout
from dtree.engine.shapers import HistogramRules, HistogramShaper, shape_of
from dtree.engine.shard_tree import ShardTree, Workbench
from dtree.engine.team import Team
from dtree.table import Table
from tests.engine.test_histograms import N_LEVELS, problem

N_ROWS = 2000


def shape_in_shards(X, pulls, hessians, weights, column_bins, rules, stops, likely_gain):
    """The tree with each row's leaf, and the number of trips that it took."""
    shards = []
    for start, stop in pairwise([0, *stops, N_ROWS]):
        bins = encode_tables([Table(stop - start, X[start:stop])], column_bins, 1)
        table, gradients = BinnedTable(bins, column_bins, 1, is_shard=True), Gradients(stop - start, Team(1))
        gradients.pulls[:], gradients.hessians[:] = pulls[start:stop], hessians[start:stop]
        gradients.weigh(weights[start:stop], weights.sum())
        leaves = np.empty(stop - start, np.int32)
        shards.append(
            (ShardTree(table, leaves, np.count_nonzero(weights[start:stop])), gradients, start, leaves)
        )
    measures = np.array([gradients.measures for _, gradients, _, _ in shards])
    scout = Scout(table, rules, N_ROWS, weights.sum(), measures, 7, 0, likely_gain)
    bench = Workbench(table.histogram_size)

    totals, n_trips = np.zeros((1, table.histogram_size), np.int32), 1
    for tree, gradients, start, _ in shards:
        tree.start(gradients, scout.units, start, bench, totals[0])
    scout.receive(totals)
    while orders := scout.orders():
        totals, n_trips = np.zeros((scout.n_awaited, table.histogram_size), np.int32), n_trips + 1
        for tree, *_ in shards:
            tree.follow(orders, bench, totals)
        scout.receive(totals)
    arrays, orders, numbers = scout.finish()
    for tree, *_ in shards:
        tree.follow(orders)
        tree.label(numbers)
    return shape_of(arrays, np.concatenate([leaves for *_, leaves in shards])), n_trips


def compare(seed, rules, stops, likely_gain):
    X, pulls, hessians, weights = problem(seed, N_ROWS)
    order = np.argsort(X[:, 2], kind="stable")  # a column is then constant in some shards
    X, pulls, hessians, weights = X[order], pulls[order], hessians[order], weights[order]
    column_bins = choose_bins(Table(N_ROWS, X), N_LEVELS, None, pulls, 40, 1)
    shaper = HistogramShaper([Table(N_ROWS, X)], column_bins, rules, 1)
    shaper.gradients.pulls[:], shaper.gradients.hessians[:] = pulls, hessians
    local = shaper.shape(weights, weights.sum(), 0, 7)
    ours, n_trips = shape_in_shards(X, pulls, hessians, weights, column_bins, rules, stops, likely_gain)
    for left, right in zip([*ours.splits, *ours[1:]], [*local.splits, *local[1:]], strict=True):
        assert_array_equal(left, right)
    return n_trips


RULES = st.builds(
    HistogramRules,
    max_leaves=st.sampled_from([2, 3, 31, 200]),
    max_depth=st.sampled_from([1, 4, 99]),
    min_rows_leaf=st.sampled_from([1, 30, 1500]),
    l2=st.sampled_from([0.0, 5.0]),
    share_tried=st.sampled_from([1.0, 0.4]),
    most_cuts=st.sampled_from([0, 3]),
    monotonic=st.sampled_from([None, np.array([1, -1, 0, 0, 0, 0], np.int8)]),
    most_interacting=st.sampled_from([2, 99]),
)


@settings(max_examples=60)
@given(
    st.integers(0, 99),
    RULES,
    st.sets(st.integers(1, N_ROWS - 1), max_size=4).map(sorted),
    st.sampled_from([0, 3, np.inf]),
)
def test_shards_and_guesses_change_nothing_in_a_tree(instruction_set, seed, rules, stops, likely_gain):
    compare(seed, rules, stops, likely_gain)


def test_guessing_saves_most_trips():
    rules = HistogramRules(max_leaves=64, min_rows_leaf=5)
    assert compare(0, rules, [700], 0) < compare(0, rules, [700], np.inf) / 3
