"""Measurements as ratios and Markdown."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.bench import Grid
from benchmarks.measure import Measurement

NAMES = {
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "snapml": "Snap ML",
    "ydf": "YDF",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "xgboost": "XGBoost",
    "bonsai": "bonsai-gbt",
    "daal4py": "oneDAL",
    "onnxruntime": "ONNX Runtime",
    "tl2cgen": "TL2cgen",
}

Ratios = dict[str, float]


class Target(NamedTuple):
    """A line of the summary: a ratio that should reach `goal`, or with `at_most` stay within it."""

    work: str
    goal: float
    measured: float
    at_most: bool = False
    where: str = ""

    def cells(self) -> list[str]:
        goal = f"{'at most' if self.at_most else 'at least'} {self.goal:.3g}x"
        if math.isnan(self.measured):
            return [self.work, goal, "not measured", ""]
        met = self.measured <= self.goal if self.at_most else self.measured >= self.goal
        where = f" ({self.where})" if self.where else ""
        return [
            self.work,
            goal,
            f"{number(self.measured, 4 if self.at_most else 3)}x{where}",
            "yes" if met else "no",
        ]


def mean_target(work: str, goal: float, ratios: Ratios, at_most: bool = False) -> Target:
    return Target(work, goal, geometric_mean(ratios.values()), at_most)


def worst_target(work: str, goal: float, ratios: Ratios, at_most: bool = False) -> Target:
    if math.isnan(geometric_mean(ratios.values())):
        return Target(work, goal, math.nan, at_most)
    where = (max if at_most else min)(ratios, key=ratios.__getitem__)
    return Target(work, goal, ratios[where], at_most, where)


def geometric_mean(values: Iterable[float]) -> float:
    """NaN if any value is: a mean that left out a set would flatter someone."""
    values = list(values)
    return math.prod(values) ** (1 / len(values)) if values else math.nan


def ratio(above: float, below: float) -> float:
    return above / below if below else math.nan


def speedups(grid: Grid, *peers: str, ours: str = "dtree") -> Ratios:
    """Per line: how many times faster `ours` is than the fastest of `peers` that is installed."""
    ratios = {}
    for name, line in grid.items():
        seconds = [line[peer].seconds for peer in peers if line[peer].excuse != "absent"]
        ratios[name] = ratio(float(np.min(seconds or math.nan)), line[ours].seconds)
    return ratios


def number(value: float, digits: int = 3) -> str:
    """Rounded to significant digits, but never in the whole part, and with no exponent."""
    if math.isnan(value):
        return "n/a"
    whole_digits = math.floor(math.log10(abs(value))) + 1 if value else 1
    return f"{value:,.{max(digits - whole_digits, 0)}f}"


def times(value: float, digits: int = 3) -> str:
    return "n/a" if math.isnan(value) else f"{number(value, digits)}x"


def markdown(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, rule, *lines])


def figures(
    grid: Grid, figure: str, unit: str, ratios: dict[str, Ratios], digits: int = 3, means: bool = True
) -> str:
    """One figure of every measurement, then columns of ratios with their geometric means."""

    def cell(measurement: Measurement) -> str:
        return measurement.excuse or number(getattr(measurement, figure), digits)

    if not grid:
        return "No such tables."
    headings = [f"{NAMES.get(heading, heading)}{unit}" for heading in next(iter(grid.values()))]
    lines = [
        [name, *map(cell, line.values()), *(times(column[name], digits) for column in ratios.values())]
        for name, line in grid.items()
    ]
    if means and ratios and len(grid) > 1:
        cells = [f"**{times(geometric_mean(column.values()), digits)}**" for column in ratios.values()]
        lines.append(["**Geometric mean**", *[""] * len(headings), *cells])
    return markdown(["Table", *headings, *ratios], lines)


def seconds_table(grid: Grid, ratios: dict[str, Ratios] | None = None) -> str:
    """By default the ratios are dtree's speed against each other heading's."""
    if ratios is None:
        peers = [heading for heading in next(iter(grid.values()), {}) if heading != "dtree"]
        ratios = {f"vs {NAMES.get(peer, peer)}": speedups(grid, peer) for peer in peers}
    return figures(grid, "seconds", " (s)", ratios)


def shares(grid: Grid, figure: str, peer: str = "sklearn") -> Ratios:
    """Per line: dtree's loss or memory over a peer's."""
    return {
        name: ratio(getattr(line["dtree"], figure), getattr(line[peer], figure))
        for name, line in grid.items()
    }


def loss_table(grid: Grid) -> str:
    ratios = (
        {"dtree / scikit-learn": shares(grid, "loss")} if "sklearn" in next(iter(grid.values()), {}) else {}
    )
    return figures(grid, "loss", " loss", ratios, digits=4)


def summary(targets: Iterable[Target]) -> str:
    return markdown(["Work", "Target", "Measured", "Met"], [target.cells() for target in targets])
