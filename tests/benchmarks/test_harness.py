import json
import math
import re
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dtree
from benchmarks import data, page, report
from benchmarks.bench import Bench
from benchmarks.fit import Fit, loss_of
from benchmarks.measure import Measurement
from benchmarks.report import Target, mean_target, seconds_table, speedups, worst_target
from benchmarks.sweep.cases import all_cases

TREE = Fit("sklearn", "DecisionTree")


@pytest.fixture
def folder(tmp_path):
    sizes = pd.Categorical(["small", "large", None, "small"] * 25, ["small", "large"], ordered=True)
    frame = pd.DataFrame({"size": sizes, "row": range(100), "target": ["no"] * 50 + ["yes"] * 50})
    frame.to_parquet(tmp_path / "shoes.parquet")
    facts = {"shoes": {"task": "binary", "rows": 100, "categorical": ["size"]}}
    (tmp_path / "datasets.json").write_text(json.dumps(facts))
    return tmp_path


def test_a_table_is_shuffled_and_a_fifth_is_kept_for_testing(folder):
    (table,) = data.read_folder(folder)
    parts = data.divide(table, 0)
    assert (len(parts.X), len(parts.X_test)) == (80, 20)
    assert sorted([*parts.X["row"], *parts.X_test["row"]]) == list(range(100))
    assert set(parts.y_test) == {0, 1}
    assert_array_equal(parts.y, parts.X["row"] >= 50)


def test_gaps_are_filled_only_for_libraries_that_need_it(folder):
    X = data.read_folder(folder)[0].read()[["size"]][:3]
    assert_array_equal(Fit("sklearn").columns(X)[:, 0], [0, 1, np.nan])
    assert_array_equal(Fit("dtree").columns(X)[:, 0], [0, 1, np.nan])
    assert_array_equal(Fit("snapml").columns(X)[:, 0], [0, 1, -9999])


def test_the_brier_score_counts_a_class_that_training_never_saw():
    parts = data.Parts(None, np.array([0, 2]), None, np.array([2, 1]), classify=True)
    assert loss_of([[0.25, 0.75], [0.5, 0.5]], parts) == (0.125 + 1.5) / 2


def test_saved_measurements_are_reused_until_their_library_is_redone(folder):
    def measure(**options):
        bench = Bench(folder, folder / "results.json", tiny=True, **options)
        return bench.measure(TREE, bench.tables[0])

    first = measure()
    (folder / "shoes.parquet").unlink()
    assert measure().seconds == first.seconds > 0
    assert measure(redo=["sklearn"]).excuse == "failed"


def test_a_library_that_is_not_installed_is_absent(folder):
    bench = Bench(folder)
    assert bench.measure(Fit("no_such_library"), bench.tables[0]).excuse == "absent"
    assert not bench.failed


def test_ratios_are_against_the_fastest_peer_present():
    absent = Measurement(excuse="absent")
    grid = {
        "a": {
            "dtree": Measurement(1),
            "sklearn": Measurement(9),
            "sklearnex": Measurement(2),
            "snapml": absent,
        },
        "b": {
            "dtree": Measurement(1),
            "sklearn": Measurement(8),
            "sklearnex": Measurement(9),
            "snapml": absent,
        },
    }
    ratios = speedups(grid, "sklearn", "sklearnex", "snapml")
    assert mean_target("mean", 4, ratios).cells() == ["mean", "at least 4x", "4.00x", "yes"]
    assert worst_target("worst", 3, ratios).cells() == ["worst", "at least 3x", "2.00x (a)", "no"]
    assert "| a | 1.00 | 9.00 | 2.00 | absent | 9.00x | 2.00x | n/a |" in seconds_table(grid)


def test_a_failed_peer_never_makes_a_target_look_met():
    grid = {
        "a": {"dtree": Measurement(1), "sklearn": Measurement(9), "snapml": Measurement(excuse="failed")},
        "b": {"dtree": Measurement(1), "sklearn": Measurement(9), "snapml": Measurement(9)},
    }
    ratios = speedups(grid, "sklearn", "snapml")
    assert math.isnan(mean_target("mean", 4, ratios).measured)
    assert worst_target("worst", 2, ratios).cells()[2:] == ["not measured", ""]


@pytest.mark.parametrize(("measured", "met"), [(1.009, "yes"), (1.011, "no")])
def test_an_upper_limit_is_met_from_below(measured, met):
    assert Target("loss", 1.01, measured, at_most=True).cells()[1:] == ["at most 1.01x", f"{measured}x", met]


@pytest.mark.skipif(sys.platform != "linux", reason="memory is measured on Linux only")
def test_memory_is_the_peak_added_by_the_call():
    bench = Bench(tiny=True)
    table = data.continuous("binary", 200)
    one, many = (bench.measure(Fit("sklearn", params={"n_estimators": n}), table) for n in (1, 400))
    assert one.megabytes < 1 < many.megabytes < 20


def test_the_sweep_times_every_public_name_that_has_no_suite_of_its_own():
    timed = {"Model"}  # which every prediction goes through
    for case in all_cases():
        family, kind = case.family.removesuffix("CV"), "CV" * case.family.endswith("CV")
        timed |= {case.action, f"{family}{'Classifier' if case.shape.classify else 'Regressor'}{kind}"}
    assert [name for name in dtree.__all__ if name not in timed and not name.startswith("AutoBoost")] == []


def test_writing_the_page_replaces_only_its_targets(tmp_path):
    path = tmp_path / "speed.md"
    path.write_text("# Speed\n\nBefore.\n\n## Targets\n\nStale.\n\n### Notes\n\nAfter.\n")
    sections = [page.Section("forest", "Forests\n\nAbout.", ["| table |"], [report.Target("Fit", 10, 12.5)])]
    for _ in range(2):
        page.write(path, "A machine.", sections)
    before, targets, after = re.split("## Targets|### Notes", path.read_text())
    assert (before, after) == ("# Speed\n\nBefore.\n\n", "\n\nAfter.\n")
    assert targets.count("| Fit | at least 10x | 12.5x | yes | [forest](speed/forest.md) |") == 1
    assert "Stale" not in targets
    assert (tmp_path / "speed/forest.md").read_text().endswith("\n\n| table |\n")
