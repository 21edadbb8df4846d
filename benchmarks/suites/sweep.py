"""Every call, on shapes that nothing was tuned to

Generated tables of 10,000 rows by 12 columns unless stated. Ensembles have 20 trees, 100 on 50 rows, and 2 to
10 where a peer is slow. "predict" takes a quarter as many rows as the fit, and gives class shares; "first
predict" is the same call on a model just unpickled. A peer's `save` and `load` are pickle's. The fastest peer
is among scikit-learn, scikit-learn-intelex and Snap ML for forests; scikit-learn, LightGBM and XGBoost for
histogram boosters; and shap, LightGBM and XGBoost for Shapley values. A ratio below 1x means that dtree is
slower.
"""

import math
from collections.abc import Iterable

from benchmarks.bench import Bench, Grid
from benchmarks.report import NAMES, Ratios, markdown, mean_target, number, speedups, times, worst_target
from benchmarks.suites import Output
from benchmarks.sweep.cases import Case, all_cases

N_WORST = 10


def measure(bench: Bench, cases: Iterable[Case]) -> Grid:
    """A process for each shape and library, in which a fit serves the calls that follow it."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.shape.name, []).append(case)
    grid: Grid = {}
    for group in groups.values():
        table = group[0].shape.table(bench)
        for library in dict.fromkeys(["dtree", *(peer for case in group for peer in case.peers)]):
            with bench.one_process():
                for case in group:
                    if library in ("dtree", *case.peers):
                        grid.setdefault(case.name, {})[library] = bench.measure(
                            case.call(library, bench), table
                        )
    return grid


def worst_first(ratios: Ratios) -> list[str]:
    """A ratio that a failure left unknown comes before all."""
    return sorted(ratios, key=lambda name: 0 if math.isnan(ratios[name]) else ratios[name])


def report(grid: Grid) -> Output:
    fastest = {}
    for name, line in grid.items():
        if peers := [peer for peer in line if peer != "dtree" and line[peer].excuse != "absent"]:
            fastest[name] = min(peers, key=lambda peer: (not line[peer].excuse, line[peer].seconds))
    over_fastest = {name: speedups({name: grid[name]}, peer)[name] for name, peer in fastest.items()}
    over_sklearn = speedups({name: line for name, line in grid.items() if "sklearn" in line}, "sklearn")

    def milliseconds(name: str) -> str:
        return grid[name]["dtree"].excuse or number(grid[name]["dtree"].seconds * 1e3)

    def table(names: list[str]) -> str:
        lines = [
            [
                *(name, milliseconds(name), times(over_sklearn.get(name, math.nan))),
                *(times(over_fastest[name]), NAMES.get(fastest[name], fastest[name])),
            ]
            for name in names
        ]
        return markdown(["Call", "dtree (ms)", "vs scikit-learn", "vs the fastest", "The fastest"], lines)

    yield f"The {N_WORST} worst against scikit-learn:"
    yield table(worst_first(over_sklearn)[:N_WORST])
    yield f"All {len(over_fastest)} calls that have a peer, the worst against the fastest first:"
    yield table(worst_first(over_fastest))
    yield "Calls without a peer:"
    yield markdown(
        ["Call", "dtree (ms)"], [[name, milliseconds(name)] for name in grid if name not in fastest]
    )
    for peer, goal, ratios in ("scikit-learn", 10, over_sklearn), ("the fastest peer", 2, over_fastest):
        yield mean_target(f"Every call: against {peer}", goal, ratios)
        yield worst_target(f"Every call: against {peer}, worst", 1, ratios)


def run(bench: Bench) -> Output:
    yield from report(measure(bench, all_cases()))
