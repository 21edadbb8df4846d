import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dtree.engine.simd import AVAILABLE

ROOT = Path(__file__).parents[2]
PEERS = [
    "sklearnex",
    "snapml",
    "ydf",
    "lightgbm",
    "xgboost",
    "bonsai",
    "catboost",
    "daal4py",
    "onnxruntime",
    "tl2cgen",
    "shap",
]
WITHOUT_PEERS = [f"--without={peer}" for peer in PEERS]


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks", "--tiny", *WITHOUT_PEERS, *map(os.fspath, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def full_run(tmp_path_factory):
    results = tmp_path_factory.mktemp("benchmark") / "results.json"
    run = benchmark("--results", results)
    assert run.returncode == 0, run.stderr
    return run.stdout, results


def test_every_target_is_measured_unless_its_peer_is_missing(full_run):
    report, _ = full_run
    unmeasured = {line.split(" | ")[0][2:] for line in report.splitlines() if "not measured" in line}
    if sys.platform != "linux":
        unmeasured.remove("Forest: peak memory over scikit-learn's")
    if "avx512" not in AVAILABLE:
        unmeasured.remove("AVX2 forced: speed against AVX-512")
    absent = ("YDF", "bonsai-gbt", "CatBoost", "LightGBM", "ONNX Runtime", "shap", "XGBoost")
    assert [work for work in unmeasured if not any(peer in work for peer in absent)] == []


def test_a_forced_instruction_set_gives_the_same_loss(full_run):
    saved = json.loads(full_run[1].read_text())["dtree"]
    forced = [key for key in saved if "simd='portable'" in key]
    assert len(forced) == 3
    for key in forced:
        assert math.isfinite(saved[key]["loss"])
        assert saved[key]["loss"] == saved[key.replace("'portable'", "None")]["loss"]


def test_the_chart_is_drawn_from_saved_results_without_measuring_again(full_run, tmp_path):
    run = benchmark("forest", "--results", full_run[1], "--chart", tmp_path / "chart.svg")
    assert run.returncode == 0, run.stderr
    assert "seed 0" not in run.stderr
    assert "Geometric mean" in (tmp_path / "chart.svg").read_text(encoding="utf-8")


def test_an_unknown_suite_is_refused_with_the_choices():
    run = benchmark("forests")
    assert run.returncode == 2
    assert "no suite 'forests': choose from forest, " in run.stderr
