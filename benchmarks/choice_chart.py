"""The manual's chart of each learner's test loss against its time to fit."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.bench import Grid
from benchmarks.chart import COLOURS, INK, save
from benchmarks.report import NAMES, geometric_mean

PEER_COLOUR = "#8b949e"


def draw(grid: Grid, path: Path) -> None:
    """Both figures are geometric means over the tables, and the loss is relative to AutoBoost's."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for heading in next(iter(grid.values())):
        seconds = geometric_mean(line[heading].cpu_seconds for line in grid.values())
        loss = geometric_mean(line[heading].loss / line["dtree"].loss for line in grid.values())
        axes.scatter(seconds, loss, 60, PEER_COLOUR if heading in NAMES else COLOURS["dtree"], zorder=2)
        name = "AutoBoost" if heading == "dtree" else NAMES.get(heading, heading)
        axes.annotate(name, (seconds, loss), (0, 8), textcoords="offset points", ha="center", color=INK)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    axes.grid(color="#eaeef2")
    axes.set_xlabel("CPU seconds to fit")
    axes.set_ylabel("Test loss over AutoBoost's")
    axes.set_title(
        f"Default parameters, geometric mean of {len(grid)} real tables", loc="left", weight="bold"
    )
    axes.spines[["top", "right"]].set_visible(False)
    save(figure, path)
