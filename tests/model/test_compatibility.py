import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dtree
from dtree.model.container import VERSION
from tests.model.compatibility import answers

FOLDERS = [Path(__file__).with_name(f"version_{version}") for version in range(1, VERSION + 1)]
EXPECTED = {folder: json.loads((folder / "expected.json").read_text()) for folder in FOLDERS}
FILES = [folder / f"{name}.dtree" for folder in FOLDERS for name in EXPECTED[folder] if name != "rows"]


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_file_of_any_version_predicts_what_it_did_when_saved(file):
    model, rows, expected = dtree.load(file), EXPECTED[file.parent]["rows"], EXPECTED[file.parent][file.stem]
    assert repr(answers(model, rows)) == repr(expected)
    assert model.predict(pd.DataFrame(rows)).tolist() == expected["predictions"]


def test_the_files_hold_every_kind_of_split():
    trees = [tree for file in FILES for tree in dtree.load(file).trees]
    thresholds = np.concatenate([tree.splits.threshold for tree in trees])
    assert np.isnan(thresholds).any()
    assert np.isinf(thresholds).any()
    assert {int(column) for tree in trees for column in tree.splits.column} == set(range(-1, 11))
    assert {bool(side) for tree in trees for side in tree.splits.missing_left} == {False, True}
    assert any(tree.summarises_every_node for tree in trees)
