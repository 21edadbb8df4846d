"""Draws a Scene with matplotlib. It is imported only when a plot is asked for."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle, FancyBboxPatch
from matplotlib.text import Text
from matplotlib.ticker import LogLocator

from dtree.explaining.scene import LINE, Scene

POINTS_PER_INCH = 72
# Users' names stay text, whatever dollar signs they hold.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, inches: tuple[float, float]) -> Axes:
    """Without `ax`: a blank current figure, as after `plt.figure(figsize=...)`, or else a new one."""
    if ax is not None:
        return ax
    if plt.get_fignums() and not plt.gcf().axes:
        return plt.gca()
    return plt.subplots(figsize=inches, layout="constrained")[1]


class _ScaledText(Text):
    """Text whose size is in data units, so that it fits its box however the figure is resized."""

    data_size: float
    most_points: float

    def rescale(self) -> None:
        (left, _), (right, _) = self.get_transform().transform([(0, 0), (self.data_size, 0)])
        assert self.figure is not None
        # FreeType has no smaller size than one point.
        self.set_fontsize(
            max(1, min(self.most_points, abs(right - left) * POINTS_PER_INCH / self.figure.dpi))
        )

    def draw(self, renderer: Any) -> None:
        self.rescale()
        super().draw(renderer)


def paint(scene: Scene, ax: Axes | None, most_points: float) -> Axes:
    width, height = scene.size
    ax = axes_or_new(ax, (width / POINTS_PER_INCH, height / POINTS_PER_INCH))
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    scale = min(1, ax.bbox.width * POINTS_PER_INCH / ax.figure.dpi / width)
    # An artist costs more to make than to draw, so wires and bars are one each.
    wires = LineCollection(
        [wire.points for wire in scene.wires],
        linewidths=[wire.width * scale for wire in scene.wires],
        colors=LINE,
        capstyle="butt",
        joinstyle="round",
        zorder=1,
    )
    ax.add_collection(wires, autolim=False)
    bars = [box for box in scene.boxes if box.is_bar]
    corners = [[(x, y), (x + dx, y), (x + dx, y + dy), (x, y + dy)] for x, y, dx, dy, *_ in bars]
    fills = [box.fill for box in bars]
    ax.add_collection(PolyCollection(corners, facecolors=fills, edgecolors="none", zorder=2.5), autolim=False)
    for box in scene.boxes:
        if not box.is_bar:
            style = BoxStyle.Round(0, box.radius)
            colours: dict[str, Any] = {"facecolor": box.fill, "edgecolor": box.outline or "none"}
            ax.add_artist(
                FancyBboxPatch(
                    (box.x, box.y), box.width, box.height, style, linewidth=scale, zorder=2, **colours
                )
            )
    fonts = {False: FontProperties(weight="normal"), True: FontProperties(weight="bold")}
    for label in scene.labels:
        text = _ScaledText(
            label.x,
            label.baseline,
            label.text,
            color=label.colour,
            fontproperties=fonts[label.bold],
            **PLAIN_TEXT,
        )
        text.data_size, text.most_points = label.size, most_points
        text.set_in_layout(False)
        ax.add_artist(text)
        text.rescale()
    return ax


def count_on_log_axis(ax: Axes) -> None:
    """Labels the x axis 1, 2, 5, 10 and so on, not in powers."""
    ax.set_xscale("log")
    is_short = ax.get_xlim()[1] < 2000
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_short else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.minorticks_off()
