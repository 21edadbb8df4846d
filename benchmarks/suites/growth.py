"""Ten times the size

dtree alone, on generated tables of 20,000 rows by 12 columns, and then on ten times the rows or the columns.
Ensembles have 10 trees. Ten times the rows allows 12.3 times the time, which is n log n, and ten times the
memory, as the data and a full-depth model grow by that much. A peak of under a megabyte counts as one. The
larger fits need 32-bit ranks where 16 bits did, and their paths are longer.
"""

import math
from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.report import markdown, number, times, worst_target
from benchmarks.suites import Output
from benchmarks.sweep import shapes
from benchmarks.sweep.cases import BOOSTER, FOREST, MAIN_FAMILIES, OTHER_FAMILIES, TREE, Case

FACTOR, ROWS, TREES = 10, 20_000, 10
LEAST_MEGABYTES = 1


def cases() -> list[tuple[Case, str]]:
    """Each with the dimension that grows."""
    classes, values, many = (
        replace(shape, n_rows=ROWS, n_trees=TREES)
        for shape in (shapes.CLASSES, shapes.VALUES, shapes.MANY_CLASSES)
    )
    absolute = replace(values, name="absolute error", params={"criterion": "absolute_error"})
    longer = [
        *(Case(classes, family, "fit") for family in [*MAIN_FAMILIES, *OTHER_FAMILIES]),
        *(Case(shape, TREE, "fit") for shape in (values, many, absolute)),
        *(Case(classes, family, "first predict") for family in MAIN_FAMILIES),
        *(Case(classes, TREE, action) for action in ["decision_path", "save", "load", "shap_values"]),
    ]
    wider = [Case(classes, family, "fit") for family in (TREE, FOREST, BOOSTER)]
    return [*((case, "n_rows") for case in longer), *((case, "n_columns") for case in wider)]


def run(bench: Bench) -> Output:
    lines, time, memory = [], {}, {}
    for case, dimension in cases():
        larger = replace(case.shape, **{dimension: FACTOR * getattr(case.shape, dimension)})
        small, large = (
            bench.measure(case.call("dtree", bench), shape.table(bench)) for shape in (case.shape, larger)
        )
        name = f"{case.name}, more {dimension.removeprefix('n_')}"
        time[name] = large.seconds / small.seconds
        memory[name] = max(large.megabytes, LEAST_MEGABYTES) / max(small.megabytes, LEAST_MEGABYTES)
        lines.append(
            [name, number(large.seconds), times(time[name]), number(large.megabytes), times(memory[name])]
        )
    lines.sort(key=lambda line: -time[line[0]])
    yield markdown(["Call", "Larger (s)", "Growth in time", "Larger (MB)", "Growth in memory"], lines)
    n_log_n = FACTOR * math.log(FACTOR * ROWS) / math.log(ROWS)
    yield worst_target("Ten times the size: growth in time, worst", n_log_n, time, at_most=True)
    yield worst_target("Ten times the size: growth in memory, worst", FACTOR, memory, at_most=True)
