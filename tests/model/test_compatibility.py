import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dtree
from tests.model.compatibility import answers

FOLDER = Path(__file__).with_name("version_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = EXPECTED.pop("rows")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_version_1_predicts_what_it_did_when_saved(name):
    model = dtree.load(FOLDER / f"{name}.dtree")
    assert repr(answers(model, ROWS)) == repr(EXPECTED[name])
    assert model.predict(pd.DataFrame(ROWS)).tolist() == EXPECTED[name]["predictions"]


def test_the_files_hold_every_kind_of_split():
    trees = [tree for name in EXPECTED for tree in dtree.load(FOLDER / f"{name}.dtree").trees]
    thresholds = np.concatenate([tree.splits.threshold for tree in trees])
    assert np.isnan(thresholds).any()
    assert np.isinf(thresholds).any()
    assert {int(column) for tree in trees for column in tree.splits.column} == {-1, 0, 1, 2, 3, 4}
    assert {bool(side) for tree in trees for side in tree.splits.missing_left} == {False, True}
    assert any(tree.summarises_every_node for tree in trees)
