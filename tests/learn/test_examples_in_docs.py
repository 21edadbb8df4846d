import doctest
from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.parametrize("module", ["learn.trees", "learn.forests", "learn.tree_view", "explain.text"])
def test_docstring_examples_run(module):
    failed, attempted = doctest.testmod(import_module(f"dtree.{module}"))
    assert failed == 0 < attempted


def test_the_manuals_examples_run():
    page = Path(__file__).parents[2] / "docs" / "estimators.md"
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert failed == 0 < attempted
