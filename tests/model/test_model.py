import copy
import multiprocessing
import pickle
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dtree.engine import predict
from dtree.engine.walk_packed import PackedLayout
from dtree.table import Schema, Table
from tests.engine import naive_walk
from tests.model.models import KINDS, combined, random_model, rows

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_predictions_are_the_mean_of_the_trees_at_any_batch_size(kind):
    model, X = random_model(*KINDS[kind]), rows(3000)
    expected = naive_walk.mean(model.trees, X)
    for size in [1, 1, 10, 100, 3000]:
        assert combined(model, X[:size]).tobytes() == expected[:size].tobytes()
    assert isinstance(model._predictor._best, PackedLayout)


@pytest.mark.parametrize("kind", ["binary", "many classes", "two labels"])
def test_a_vote_counts_each_trees_first_likeliest_class(kind):
    soft, X = random_model(*KINDS[kind]), rows()
    choices = np.array([replace(soft, trees=[tree]).predict(X).reshape(len(X), -1) for tree in soft.trees])
    shares = [(choices[:, :, [output]] == labels).mean(axis=0) for output, labels in enumerate(soft.classes)]
    assert_array_equal(combined(replace(soft, combine="vote"), X), np.hstack(shares))


@every_kind
def test_one_row_gives_the_bits_of_the_batch(kind):
    model, X = random_model(*KINDS[kind], names=["a", "b", "c"]), rows(30)
    unnamed = random_model(*KINDS[kind])
    for row, label, shares in zip(X, unnamed.predict(X), combined(unnamed, X), strict=True):
        assert_array_equal(unnamed.predict_one(row), label)
        for given in [row, row.tolist(), dict(zip("cba", row[::-1], strict=True))]:
            assert_array_equal(model.predict_one(given), label)
            if model.classes is not None:
                assert_array_equal(np.hstack(model.predict_proba_one(given)), shares)


@pytest.mark.parametrize("n_rows", [1, 40, 300])
@pytest.mark.parametrize("scores_per_run", [1, 1000, 10**6])
@pytest.mark.parametrize("combine", ["sum", "three sums", "vote"])
def test_each_stage_has_the_bits_of_a_model_that_ends_there(monkeypatch, combine, scores_per_run, n_rows):
    monkeypatch.setattr(predict, "_SCORES_PER_RUN", scores_per_run)
    monkeypatch.setattr(predict, "_MIN_FIRST_SHALLOW_WALKS", 0)
    model = {
        "sum": replace(random_model(combine="sum", n_trees=15), base=np.array([0.1])),
        "three sums": replace(
            random_model(combine="sum", n_trees=15),
            classes=[np.arange(3)],
            link="softmax",
            base=np.arange(3) / 7,
        ),
        "vote": random_model(*KINDS["many classes"], "vote"),
    }[combine]
    table, per_round = model.read(rows(n_rows)), 3 if combine == "three sums" else 1
    ends = range(per_round, len(model.trees) + 1, per_round)
    expected = np.array([replace(model, trees=model.trees[:end]).scores(table) for end in ends])
    stages = []
    for run in model.staged_scores(table):
        stages.append(run.copy())
        run[:] = np.nan  # a caller may write to what it was given
    assert np.concatenate(stages).tobytes() == expected.tobytes()


def test_a_wide_polars_frame_predicts_as_its_matrix_does():
    import polars as pl  # not at the top: it crashes ThreadSanitizer, which runs another test here

    X = np.tile(rows(), 50)
    model = replace(random_model(), schema=Schema.of_numbers(150))
    assert model.columns_asked == [0, 1, 2]
    assert_array_equal(model.predict(pl.from_numpy(X, orient="row")), naive_walk.mean(model.trees, X)[:, 0])


def test_one_prediction_is_a_python_scalar():
    assert type(random_model().predict_one([0, 0, 0])) is float
    assert type(random_model(*KINDS["many classes"]).predict_one([0, 0, 0])) is int


def test_labels_of_unlike_outputs_keep_their_types():
    model = random_model([np.array(["a", "b"]), np.array([1, 2])], 2)
    assert [type(label) for label in model.predict(rows(1))[0]] == [str, int]


def test_the_number_of_threads_changes_no_bit():
    model, X = random_model(n_trees=40), rows(20_001)
    assert model.predict(X, 1).tobytes() == model.predict(X, 5).tobytes()
    assert_array_equal(model.apply(X, 1), model.apply(X, 5))


def test_many_threads_share_a_model_from_its_first_call():
    model, X = random_model(n_trees=30, n_splits=500), rows(2000)
    expected, sizes = naive_walk.mean(model.trees, X)[:, 0], [1, 2000, 30, 700] * 10
    with ThreadPoolExecutor(8) as pool:
        for size, result in zip(sizes, pool.map(lambda size: model.predict(X[:size]), sizes), strict=True):
            assert_array_equal(result, expected[:size])


@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_forked_while_a_layout_is_derived_can_predict():
    model, X = random_model(), rows()
    with predict._deriving:
        pool = multiprocessing.get_context("fork").Pool(1)
    with pool:
        assert_array_equal(pool.apply_async(model.predict, [X]).get(timeout=60), model.predict(X))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_prediction_that_would_take_many_minutes(n_jobs):
    model = random_model(n_trees=1)
    model, X = replace(model, trees=model.trees * 20_000), np.broadcast_to(rows(1), (20_000_000, 3))
    model.predict(X[:1000])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            model.predict(X, n_jobs)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_memory_is_bounded_by_a_block_not_by_rows_times_trees():
    model, X = random_model(n_trees=50), rows(200_000)
    model.predict(X[:1000])
    tracemalloc.start()
    result = model.predict(X, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * result.nbytes


def test_labels_do_not_cost_rows_times_classes():
    model, X = random_model([np.arange(1000)], n_trees=2), rows(30_000)
    expected = model.predict_proba(X[-3000:]).argmax(axis=1)
    tracemalloc.start()
    labels = model.predict(X, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels[-3000:], expected)
    assert peak < 8 * 1000 * len(X) / 10


def test_a_decision_path_runs_from_each_root_to_the_leaf_applied():
    model, X = random_model(), rows(40)
    paths, offsets = model.decision_path(X)
    assert_array_equal(np.diff(offsets), [tree.n_nodes for tree in model.trees])
    for index, tree in enumerate(model.trees):
        right, leaves = naive_walk.right_children(tree), naive_walk.leaves_reached(tree, X)
        assert_array_equal(model.apply(X)[:, index], leaves)
        for passed, leaf in zip(paths.toarray()[:, offsets[index] : offsets[index + 1]], leaves, strict=True):
            path = [0]
            while path[-1] != leaf:
                path.append(right[path[-1]] if leaf >= right[path[-1]] else path[-1] + 1)
            assert_array_equal(np.flatnonzero(passed), path)


@every_kind
@pytest.mark.parametrize(("n_trees", "n_rows"), [(3, 9), (3, 2500), (140, 1301)])
def test_out_of_bag_averages_only_the_trees_that_did_not_draw_a_row(kind, n_trees, n_rows):
    model, X = random_model(*KINDS[kind], n_trees=n_trees), rows(n_rows)
    draws = np.random.default_rng(3).poisson(1, (n_trees, n_rows)).astype(np.int32)
    draws[:, 0] = 1
    held_out = (draws == 0)[:, :, np.newaxis]
    totals = sum(
        naive_walk.predictions(tree, X) * rows for tree, rows in zip(model.trees, held_out, strict=True)
    )
    with np.errstate(invalid="ignore"):
        expected = totals / held_out.sum(axis=0)
    assert_array_equal(model.out_of_bag(Table(n_rows, X), draws.__getitem__, 2), expected)


def test_a_model_has_the_attributes_of_a_fitted_estimator():
    classifier, regressor = random_model(*KINDS["binary"], names=["a", "b", "c"]), random_model()
    assert classifier.classes_.tolist() == ["no", "yes"]
    assert classifier.feature_names_in_.tolist() == ["a", "b", "c"]
    assert (classifier.n_features_in_, classifier.n_outputs_) == (3, 1)
    assert not hasattr(regressor, "classes_")
    assert not hasattr(regressor, "feature_names_in_")
    with pytest.raises(TypeError, match="Call predict"):
        regressor.predict_proba(rows())


def test_copies_predict_the_same_and_carry_no_layout():
    model, X = random_model(*KINDS["many classes"]), rows()
    expected = model.predict_proba(X)
    assert b"Predictor" not in pickle.dumps(model)
    for twin in [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]:
        assert twin.predict_proba(X).tobytes() == expected.tobytes()


def test_a_damaged_tree_is_refused_when_unpickled_or_used():
    model = random_model()
    model.trees[2].splits.column[0] = 3
    with pytest.raises(ValueError, match="column that does not exist"):
        pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="column that does not exist"):
        model.predict(rows())
