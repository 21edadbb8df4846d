"""import-linter holds the Python modules to their layers, but cannot read Cython."""

import re
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "dtree"
IMPORT = re.compile(r"^\s*(?:from ([\w.]+) c?import |c?import ([\w.]+))", re.MULTILINE)
OUTSIDE = {"cpython", "cython", "libc", "numpy", *sys.stdlib_module_names}
LAYERS = ["table", "engine", "model", "explaining", "export"]
MAY_IMPORT = {layer: tuple(f"dtree.{each}" for each in LAYERS[:stop]) for stop, layer in enumerate(LAYERS, 1)}


@pytest.mark.parametrize("layer", sorted({path.parent.name for path in PACKAGE.glob("**/*.pyx")}))
def test_compiled_modules_import_nothing_from_a_later_layer_or_from_scikit_learn(layer):
    sources = [path.read_text(encoding="utf-8") for path in (PACKAGE / layer).glob("*.p[xy][dx]")]
    modules = {"".join(names) for source in sources for names in IMPORT.findall(source)}
    others = {name.partition(".")[0] for name in modules if not name.startswith(MAY_IMPORT[layer])}
    assert others
    assert others <= OUTSIDE
