import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def with_examples(paths):
    return [path.relative_to(ROOT) for path in sorted(paths) if ">>>" in path.read_text(encoding="utf-8")]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("source", with_examples(ROOT.glob("src/dtree/**/*.py")), ids=str)
def test_docstring_examples_run(source):
    failed, attempted = doctest.testmod(import_module(".".join(source.with_suffix("").parts[1:])))
    assert failed == 0 < attempted


@pytest.mark.parametrize("page", with_examples(PAGES), ids=str)
def test_the_manuals_examples_run(page):
    failed, attempted = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert failed == 0 < attempted


@pytest.mark.parametrize("page", sorted(page.relative_to(ROOT) for page in PAGES), ids=str)
def test_no_python_in_the_manual_escapes_being_run(page):
    blocks = re.findall(r"^```py\w*\n(.*)", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)
    assert [line for line in blocks if not line.startswith(">>>")] == []
