"""import-linter holds the Python modules to their layers, but cannot read Cython."""

import re
import sys
from pathlib import Path

ENGINE = Path(__file__).resolve().parents[1] / "src" / "dtree" / "engine"
IMPORT = re.compile(r"^\s*(?:from ([\w.]+) c?import |c?import ([\w.]+))", re.MULTILINE)
OUTSIDE = {"cpython", "cython", "libc", "numpy", *sys.stdlib_module_names}


def test_the_compiled_engine_imports_nothing_from_a_later_layer_or_from_scikit_learn():
    sources = [path.read_text(encoding="utf-8") for path in ENGINE.glob("*.p[xy][dx]")]
    modules = {"".join(names) for source in sources for names in IMPORT.findall(source)}
    assert "dtree.engine.criterion" in modules
    others = {name for name in modules if not name.startswith(("dtree.engine", "dtree.table"))}
    assert {name.partition(".")[0] for name in others} <= OUTSIDE
