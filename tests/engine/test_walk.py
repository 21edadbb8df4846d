import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from dtree.engine import simd
from dtree.engine.walk_guard import check_tree
from dtree.engine.walk_packed import PackedLayout
from dtree.engine.walk_plain import PlainLayout
from dtree.engine.walk_shallow import ShallowLayout
from dtree.engine.walk_slots import Slots
from dtree.engine.walk_tops import ToppedLayout
from tests.engine import naive_walk
from tests.engine.random_trees import AWKWARD, random_rows, random_shape, random_tree


def all_layouts(trees, n_columns):
    plain = PlainLayout(trees, n_columns)
    slots = Slots(plain)
    assert slots.are_enough
    packed = PackedLayout(plain, slots, trees)
    return plain, packed, ToppedLayout(packed, 128)


def assert_naive_results(layouts, trees, X, columns=None):
    expected_mean = naive_walk.mean(trees, X)
    expected_leaves = np.array([naive_walk.leaves_reached(tree, X) for tree in trees])
    in_use = simd.active()
    try:
        for name in simd.AVAILABLE:
            simd.use(name)
            for layout in layouts:
                totals, leaves = np.full(expected_mean.shape, np.nan), np.zeros_like(expected_leaves)
                for start, stop in [(0, len(X) // 30), (len(X) // 30, len(X))]:
                    layout.mean(X if columns is None else columns, totals, start, stop)
                    layout.apply(X if columns is None else columns, leaves, start, stop)
                assert_array_equal(leaves, expected_leaves)
                assert totals.tobytes() == expected_mean.tobytes()
    finally:
        simd.use(in_use)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.sampled_from([0, 1, 5, 70, 400]), min_size=1, max_size=5),
    n_levels=st.lists(st.sampled_from([0, 0, 0, 2, 16, 17, 33, 5000]), min_size=1, max_size=5),
    spread=st.sampled_from(["awkward", "even", "skewed", "tiny"]),
    n_rows=st.sampled_from([1, 5, 63, 64, 65, 300, 1100]),
    width=st.sampled_from([1, 2, 3, 5, 40]),
    has_classes=st.booleans(),
    every_node=st.booleans(),
)
def test_every_layout_gives_the_naive_bits(
    seed, sizes, n_levels, spread, n_rows, width, has_classes, every_node
):
    rng = np.random.default_rng(seed)
    values = {
        "awkward": AWKWARD,
        "even": np.arange(200) / 2,
        "skewed": np.append(np.exp(20 * rng.normal(size=200)), np.inf),
        "tiny": np.arange(30) * 5e-324,
    }[spread]
    shapes = [random_shape(rng, size) for size in sizes]
    trees = [random_tree(rng, shape, n_levels, values, width, has_classes, every_node) for shape in shapes]
    for tree in trees:
        check_tree(tree, np.array(n_levels, np.int32))
    assert_naive_results(all_layouts(trees, len(n_levels)), trees, random_rows(rng, n_rows, n_levels, values))


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        lambda X: [X[:, 0].astype(np.float32), X[:, 1], X[:, 2].copy()],
    ],
    ids=["column-major", "float32", "negative strides", "list of mixed columns"],
)
def test_the_arrangement_of_a_table_changes_nothing(arrange):
    rng = np.random.default_rng(0)
    values, n_levels = rng.normal(size=100), [0, 40, 0]
    trees = [random_tree(rng, random_shape(rng, 200), n_levels, values) for _ in range(3)]
    X = random_rows(rng, 500, n_levels, values).astype(np.float32).astype(np.float64)
    assert_naive_results(all_layouts(trees, 3), trees, X, arrange(X))


def test_far_children_and_more_thresholds_than_a_slot_holds():
    rng = np.random.default_rng(1)
    values = rng.normal(size=300_000)
    trees = [random_tree(rng, random_shape(rng, 200_000), [0, 0], values)]
    plain, packed, topped = all_layouts(trees, 2)
    assert packed.n_detours > 0
    assert Slots(plain).size > 6
    assert_naive_results([plain, packed, topped], trees, random_rows(rng, 3000, [0, 0], values))


def test_more_trees_than_share_their_bitmaps_even_from_the_middle_of_a_group():
    rng = np.random.default_rng(8)
    values, n_levels = rng.normal(size=50), [0, 9, 300]
    trees = [random_tree(rng, random_shape(rng, 12), n_levels, values) for _ in range(270)]
    X, layouts = random_rows(rng, 600, n_levels, values), all_layouts(trees, 3)
    assert layouts[2].n_top_splits > 10 * len(trees)
    assert_naive_results(layouts, trees, X)
    for layout in layouts:
        totals = np.zeros(len(X))
        layout.add(X, totals, 1, 0, len(X), range(100, 260))
        assert_array_equal(totals / 160, naive_walk.mean(trees[100:260], X)[:, 0])


@pytest.mark.parametrize("n_rows", [1, 33, 700])
def test_small_trees_asked_of_all_rows_give_the_naive_bits(n_rows):
    rng = np.random.default_rng(n_rows)
    values, n_levels = np.append(rng.normal(size=900), AWKWARD), [0, 0, 9, 300]
    trees = [random_tree(rng, random_shape(rng, size), n_levels, values) for size in [0, 255, 30, 3] * 4]
    X, layout = random_rows(rng, n_rows, n_levels, values), ShallowLayout(PlainLayout(trees, 4))
    assert layout.is_usable
    totals = np.zeros(n_rows)
    layout.add(X, totals, 1, 0, n_rows)
    assert_array_equal(totals / len(trees), naive_walk.mean(trees, X)[:, 0])


def test_small_trees_may_ask_about_more_columns_than_can_be_packed():
    rng, n_levels = np.random.default_rng(10), [0] * 6000
    trees = [random_tree(rng, random_shape(rng, 250), n_levels, [0.0, 1.0]) for _ in range(40)]
    X, layout, totals = rng.normal(size=(3, 6000)), ShallowLayout(PlainLayout(trees, 6000)), np.zeros(3)
    assert layout.is_usable
    assert layout.n_slots > 4096
    layout.add(X, totals, 1, 0, 3)
    assert_array_equal(totals / len(trees), naive_walk.mean(trees, X)[:, 0])


def test_a_top_that_is_full_leaves_the_other_busy_splits_to_walks():
    rng = np.random.default_rng(9)
    chain = [True, False] * 300 + [False]
    tree = random_tree(rng, np.array([True, True, *chain, *chain, True, *chain, *chain]), [0], [0.0])
    n_rows = np.where(np.arange(tree.n_leaves) % 301 == 300, 10_000, 1).astype(np.int32)
    thresholds = np.concatenate([[599.5, 299.5], np.arange(600.0), [899.5], np.arange(600.0, 1200)])
    trees = [
        tree._replace(
            splits=tree.splits._replace(threshold=thresholds),
            summaries=tree.summaries._replace(n_rows=n_rows),
        )
    ]
    layouts = all_layouts(trees, 1)
    assert layouts[2].n_top_splits == 1023
    assert_naive_results(layouts, trees, np.arange(1201.0)[:, np.newaxis])


def test_every_threshold_is_told_from_its_neighbours_across_slots():
    """A complete tree over one column, whose leaf for each row is known."""
    n_splits, is_split, thresholds, spans = 2**17 - 1, [], [], [(0, 2**17)]
    while spans:
        low, high = spans.pop()
        is_split.append(high - low > 1)
        if high - low > 1:
            middle = (low + high) // 2
            thresholds.append(middle - 1.0)
            spans += [(middle, high), (low, middle)]
    tree = random_tree(np.random.default_rng(2), np.array(is_split), [0], [0.0])
    trees = [tree._replace(splits=tree.splits._replace(threshold=np.array(thresholds)))]
    X = np.arange(n_splits + 1.0)[:, np.newaxis]
    for layout in all_layouts(trees, 1):
        totals = np.zeros(len(X))
        layout.mean(X, totals, 0, len(X))
        assert_array_equal(totals, tree.summaries.values)


@pytest.mark.parametrize("leans", ["left", "right"])
def test_a_tree_ten_thousand_levels_deep(leans):
    depth = 10_000
    shape = [True] * depth + [False] * (depth + 1) if leans == "left" else [True, False] * depth + [False]
    tree = random_tree(np.random.default_rng(3), np.array(shape), [0], [0.0])
    thresholds = np.arange(depth, 0.0, -1) if leans == "left" else np.arange(0.0, depth)
    trees = [tree._replace(splits=tree.splits._replace(threshold=thresholds))]
    assert_naive_results(all_layouts(trees, 1), trees, np.linspace(-1, depth + 1, 40)[:, np.newaxis])


@pytest.mark.parametrize("n_levels", [[2_000_000_000], [0] * 5000], ids=["levels", "columns"])
def test_what_cannot_be_packed_still_walks(n_levels):
    rng = np.random.default_rng(4)
    trees = [random_tree(rng, random_shape(rng, 300 if n_levels[0] else 20_000), n_levels, [0.0])]
    plain = PlainLayout(trees, len(n_levels))
    assert not Slots(plain).are_enough
    X = random_rows(rng, 60, n_levels, [0.0])
    X[:30, 0] = np.resize(trees[0].splits.levels, 30)
    assert_naive_results([plain], trees, X)


def test_levels_that_collide_in_any_small_table_are_listed():
    tree = random_tree(np.random.default_rng(7), np.array([True, False, False]), [60_000], [0.0])
    levels = np.array([3, 3 + 2**14, 3 + 2**15], np.int32)
    trees = [tree._replace(splits=tree.splits._replace(levels=levels, level_counts=np.array([3], np.int32)))]
    assert_naive_results(all_layouts(trees, 1), trees, np.arange(60_000.0)[:, np.newaxis])


def test_a_value_that_is_no_level_goes_where_missing_goes():
    rng = np.random.default_rng(5)
    trees = [random_tree(rng, random_shape(rng, 50), [9, 3000], [0.0])]
    X = np.repeat([[np.nan], [-1], [-np.inf], [np.inf], [3000], [65_536], [2**32], [1e300]], 2, axis=1)
    for layout in all_layouts(trees, 2):
        leaves = np.zeros((1, len(X)), np.intp)
        layout.apply(X, leaves, 0, len(X))
        assert_array_equal(leaves, leaves[0, 0])


@pytest.mark.parametrize(
    "columns",
    [
        np.zeros((4, 1)),
        np.zeros((3, 2)),
        np.zeros((4, 2), np.int64),
        np.zeros((4, 2), ">f8"),
        np.zeros((4, 2, 1)),
        np.zeros(()),
        [np.zeros(4)],
        [np.zeros(4), np.zeros(3)],
    ],
)
def test_a_table_that_does_not_fit_is_refused_not_read(columns):
    rng = np.random.default_rng(6)
    layout = PlainLayout([random_tree(rng, random_shape(rng, 5), [0, 0], [0.0])], 2)
    with pytest.raises(ValueError, match="table"):
        layout.mean(columns, np.zeros(4), 0, 4)
