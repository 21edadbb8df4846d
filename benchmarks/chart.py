"""The README's chart: each library's speed at fitting a forest, against scikit-learn's."""

import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.bench import Grid
from benchmarks.report import NAMES, geometric_mean, speedups

COLOURS = {"dtree": "#1668b8", "sklearnex": "#e39b3b", "snapml": "#a9b0b8"}
INK = "#30363d"
BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0}


def draw(grid: Grid, path: Path) -> None:
    speeds = {library: speedups(grid, "sklearn", ours=library) for library in COLOURS}
    means = {library: geometric_mean(speed.values()) for library, speed in speeds.items()}
    libraries = [library for library in COLOURS if not math.isnan(means[library])]
    if not libraries:
        raise ValueError("The chart needs forests from scikit-learn and another library, on every table.")
    names = sorted(grid, key=speeds[libraries[0]].__getitem__, reverse=True)

    figure = Figure(figsize=(8, 1.6 + 0.42 * (len(names) + 1)), layout="constrained")
    axes = figure.subplots()
    places = [-0.4, *range(1, len(names) + 1)]
    height = 0.82 / len(libraries)
    for index, library in enumerate(libraries):
        shift = (index - (len(libraries) - 1) / 2) * height
        lengths = [means[library], *(speeds[library][name] for name in names)]
        label = NAMES.get(library, library)
        bars = axes.barh([at + shift for at in places], lengths, height, color=COLOURS[library], label=label)
        weight = "bold" if library == "dtree" else "normal"
        axes.bar_label(bars, fmt="{:.1f}x", padding=3, fontsize=7.5, color=INK, weight=weight, bbox=BACKING)
    axes.axvline(1, color=INK, linewidth=0.8, linestyle=":", label="scikit-learn", zorder=0)
    axes.set_yticks(places, ["Geometric mean", *names], parse_math=False)
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set_ylim(len(names) + 0.6, -1)
    axes.margins(x=0.08)
    axes.set_xlabel("Times faster than scikit-learn (longer is better)")
    axes.set_title("Fitting a random forest: default parameters, one thread", loc="left", weight="bold")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(libraries) + 1, frameon=False)
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    """With fixed ids and no date, the same figures give the same file."""
    with matplotlib.rc_context({"svg.hashsalt": "dtree"}):
        figure.savefig(path, dpi=150, metadata={"Date": None})
