"""The reference, which is built from the docstrings, leaves nothing out."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dtree
import dtree.dask

ROOT = Path(__file__).resolve().parents[1]
ESTIMATORS = [name for name in dtree.__all__ if hasattr(getattr(dtree, name), "fit")]
# The settings under which a fit leaves the most attributes.
FULLEST = {"bootstrap": True, "oob_score": True, "subsample": 0.5, "n_estimators": 40}


@pytest.fixture(scope="module")
def package():
    griffe = pytest.importorskip("griffe")
    extensions = griffe.load_extensions(str(ROOT / "docs" / "site" / "docstrings.py"))
    return griffe.load("dtree", search_paths=[ROOT / "src"], extensions=extensions, allow_inspection=False)


def described(cls, kind):
    tables = [section.value for section in cls.docstring.parsed if section.kind.value == kind]
    return {entry.name for table in tables for entry in table if entry.description}


def test_every_public_name_has_an_entry():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md"))
    public = {*dtree.__all__, *(f"dask.{name}" for name in dtree.dask.__all__)}
    assert public <= set(re.findall(r"^::: dtree\.(\S+)$", pages, re.MULTILINE))


def test_type_checkers_see_the_names_that_are_imported_on_first_use(package):
    for name in dtree.__all__:
        assert package[name].final_target.module.path == getattr(dtree, name).__module__


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_parameter_and_fitted_attribute_is_described(package, name):
    estimator = getattr(dtree, name)()
    parameters = estimator.get_params()
    assert described(package[name], "parameters") == set(parameters)

    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    estimator.set_params(**{key: FULLEST[key] for key in FULLEST.keys() & parameters}).fit(X, X["a"].round())
    names = [*vars(estimator), *dict(inspect.getmembers(type(estimator)))]
    assert described(package[name], "attributes") == {
        each for each in names if re.fullmatch("[a-z].*_", each)
    }


def test_the_changelog_begins_with_this_version():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert re.findall(r"^## (\S+)", changelog, re.MULTILINE)[0] == dtree.__version__
