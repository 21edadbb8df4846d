import io
import math
import shutil
import subprocess
import sys
import warnings
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
import pytest

import dtree
from dtree.table import Table
from tests.export.samples import (
    FORMULAS,
    HOSTILE,
    LEARNERS,
    assert_predicts,
    customers,
    deriving_memoriser,
    every_lookup,
    fitted,
    hostile,
    memoriser,
    operands,
)
from tests.model import deriving

openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("xlsxwriter")

TREES = [name for name in LEARNERS if name.startswith(("tree", "one"))]
LEVELS = [None, "Oslo", "bath", "BATH", "New York", "a  b", "École", "NA", "007", "a*", "ab"]
STAMPS = pd.to_datetime(
    ["2021-01-01 00:00", "2021-01-01 16:00", "2021-01-03 00:00", "1850-05-05 00:00", None]
)


def column(values):
    return pd.DataFrame({"a": pd.Series(values, dtype=object if isinstance(values, list) else None)})


def exported(training, given=None):
    return memoriser(column(training)), column(training if given is None else given), False


def typed(training, values):
    """The values are entered into the finished workbook."""
    return memoriser(column(training)), column(values), True


def deepest():
    X = column(pd.Series([*range(63)], dtype=float))
    tree = dtree.DecisionTreeClassifier().fit(X, np.arange(63) % 2)
    assert tree.get_depth() == 62
    return tree, X, False


def formula(name):
    X = operands([np.nan, np.inf, 0, 1, -3, 8, 1e200])
    values = FORMULAS[name].values(Table(len(X), X.to_numpy()))
    return deriving_memoriser(X[~(abs(values) > 1e9)], FORMULAS[name]), X, False


def lookup(place):
    trees, X = every_lookup()
    return trees[place], X, False


def summary():
    X, _ = deriving.homes(100)
    return dtree.rules(deriving.fitted("values")[0], X, max_rules=20).tree, X, False


CASES = {
    **{name: partial(formula, name) for name in FORMULAS},
    **{f"lookup {place}": partial(lookup, place) for place in range(3)},
    "derived columns": summary,
    **{name: lambda name=name: (fitted(name), customers(60, seed=1)[0], False) for name in TREES},
    "blank is not zero": lambda: exported([None, -1, 0, 1]),
    "blank goes left": lambda: exported([-1, -1, -1, 0, 1], [None, 0]),
    "infinities": lambda: exported([-math.inf, -1e300, 0.0, 1e-300, 1e300, math.inf, None]),
    "near a threshold": lambda: exported([0.1, 0.5], [0.3, 0.1 + 0.2, math.nextafter(0.3, 0)]),
    "float32": lambda: exported(np.float32([0.1, 0.3, 0.5]), np.float32([0.2, 0.4])),
    "fifteen digits": lambda: exported([10**14 + step for step in range(1, 5)]),
    "levels": lambda: exported(LEVELS, [*LEVELS, " oslo", "Bath", 7, "7", "Paris", ""]),
    "levels that are not text": lambda: exported(pd.Categorical([None, 1, 2.5, 2**60])),
    "boolean levels": lambda: exported(pd.Categorical([None, True, False])),
    "durations": lambda: exported(pd.to_timedelta([-5, 1, 2, 100_000, None], "s")),
    "hostile text": lambda: (*hostile(), False),
    "deepest": deepest,
    "most rules": lambda: exported(list(range(300)), [0, 150, 299]),
    "typed numbers": lambda: typed([None, -1, 0, 1, 12], [None, " ", "NA", 0, "12", " -1 ", True, 0.5]),
    "typed levels": lambda: typed(
        LEVELS,
        [" OSLO ", " BATH", "Bath", "new\xa0york", "New  York", "a b", "A  B ", "éCOLE", "a?", "ax", None],
    ),
    "typed dates": lambda: typed(STAMPS, [datetime(2021, 1, 1, 8), datetime(2021, 1, 1, 8, 0, 1), None]),
}


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    """The folder with every case's workbook, after LibreOffice has worked out each formula afresh."""
    if shutil.which("soffice") is None:
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("workbooks")
    for name, case in CASES.items():
        tree, X, is_typed = case()
        path = folder / f"{name}.xlsx"
        with warnings.catch_warnings(action="ignore"):  # about unseen levels
            dtree.to_excel(tree, path, column([None] * len(X)) if is_typed else X)
        workbook = openpyxl.load_workbook(path)
        for row, value in enumerate(X["a"] if is_typed else [], 2):
            workbook["Rows"].cell(row, 1).value = value
        for cell in (cell for sheet in workbook for row in sheet for cell in row if cell.data_type == "f"):
            assert cell.value not in HOSTILE
        workbook.save(path)  # This drops the stored results.
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "done"]
    subprocess.run([*command, *folder.glob("*.xlsx")], check=True, capture_output=True, timeout=300)
    return folder / "done"


def read(file, sheet="Rows"):
    header, *rows = openpyxl.load_workbook(file, data_only=True)[sheet].values
    return pd.DataFrame(rows, columns=header, dtype=object)


def written(tree, X):
    file = io.BytesIO()
    dtree.to_excel(tree, file, X)
    return file


@pytest.mark.parametrize("case", CASES)
def test_recalculated_formulas_give_the_models_answer(recalculated, case):
    tree, X, _ = CASES[case]()
    assert_predicts(tree, X, read(recalculated / f"{case}.xlsx").filter(like="prediction"))


@pytest.mark.parametrize("case", [*TREES, "derived columns"])
def test_the_stored_results_are_those_of_the_formulas(recalculated, case):
    tree, X, _ = CASES[case]()
    stored, fresh = read(written(tree, X)), read(recalculated / f"{case}.xlsx")
    pd.testing.assert_frame_equal(
        stored.iloc[:, X.shape[1] :], fresh.iloc[:, X.shape[1] :], check_exact=False
    )


def test_names_and_levels_stay_text():
    tree, X = hostile()
    assert read(written(tree, X))[HOSTILE].to_dict("list") == X.to_dict("list")


def test_the_rows_keep_their_order_and_other_columns():
    tree = dtree.DecisionTreeClassifier().fit(pd.DataFrame({"age": [10, 30]}), ["child", "adult"])
    file = written(tree, pd.DataFrame({"key": [2**60, 7], "Age": [40, 5]}))
    assert read(file).to_numpy()[:, :4].tolist() == [[str(2**60), 40, "adult", 2], [7, 5, "child", 1]]
    rules = read(file, "Rules")
    assert rules["prediction"].tolist() == ["child", "adult"]


def test_the_rules_read_as_dtree_prints_them():
    tree = fitted("tree of classes")
    sheet = read(written(tree, customers(5)[0]), "Rules")
    printed = {(" AND ".join(rule.conditions), rule.prediction, rule.n_rows) for rule in dtree.rules(tree)}
    assert set(zip(sheet["if"], sheet["prediction"], sheet["training rows"], strict=True)) == printed


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.arange(301), np.arange(301), r"301 rules.*Prune"),
        (np.arange(64), np.arange(64) % 2, r"63 splits deep.*Prune"),
        (np.arange(290) / 7, np.arange(290), r"8,192.*Prune"),
        (1 + np.arange(1, 4) * 1e-15, np.arange(3), "column 'a' that differ only beyond"),
        (np.array(["x" * 40_000, "y"]), np.arange(2), "'a' has text beyond"),
    ],
)
def test_past_excels_limits_it_refuses_and_leaves_the_file(tmp_path, X, y, message):
    path = tmp_path / "book.xlsx"
    path.write_text("earlier")
    with pytest.raises(ValueError, match=message):
        dtree.to_excel(dtree.DecisionTreeRegressor().fit(column(X), y), path, column(X))
    assert path.read_text() == "earlier"


def test_forests_and_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="one tree, not 5"):
        written(fitted("forest of values"), customers()[0])
    with pytest.raises(ValueError, match="1,048,575 rows"):
        written(memoriser([[0], [1]]), np.zeros((2**20, 1)))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(ImportError, match=r"dtree-ml\[excel\]"):
        written(memoriser([[0], [1]]), [[0]])


def test_a_derived_value_that_a_spreadsheet_cannot_place_is_refused():
    tree = deriving_memoriser(operands([0.1, 0.2]), FORMULAS["a + b"])
    threshold = tree.trees[0].splits.threshold[0]
    with pytest.raises(ValueError, match=r"'a \+ b' that differ only beyond"):
        written(tree, pd.DataFrame({"a": [math.nextafter(threshold, 1)], "b": [0.0]}))
