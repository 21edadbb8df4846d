"""Lays a tree out as shapes and labels, which become SVG or a matplotlib drawing.

The tree grows from left to right and each leaf has a line of its own, so that many leaves stay readable.
Every subtree keeps to its own band of lines, to the right of its parent: nothing can overlap.
"""

import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from dtree.explaining.outline import Outline, Region
from dtree.explaining.wording import amount, counted, percent

INK, MUTED, LINE, PAPER, TRACK = "#1d2733", "#5d6b7a", "#b4bfca", "#ffffff", "#e6ebf0"
# Neighbours differ in lightness as well as hue. Rarer classes share the last.
PALETTE = ["#3274b5", "#e8913a", "#2f9c7d", "#c9506a", "#8668b8", "#c7b23c", "#5bbad5", "#8f6448", "#9aa5b1"]

# In points.
_MARGIN, _PADDING, _TITLE, _SMALL = 8, 8, 12.5, 10.5
_BOX_HEIGHT, _PITCH, _BAR_HEIGHT, _STEM = 47, 60, 5, 14
# Between leaves that are not siblings, so that a label is nearest to its own wire.
_COUSIN_GAP = 10
_MOST_LETTERS = 32


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    outline: str | None = None
    radius: float = 0

    @property
    def is_bar(self) -> bool:
        return self.outline is None and not self.radius


class Label(NamedTuple):
    x: float
    baseline: float
    text: str
    size: float
    colour: str = INK
    bold: bool = False

    @property
    def width(self) -> float:
        """An upper bound in the usual sans-serif fonts, for no font is at hand to measure."""
        return sum(map(_letter_width, self.text)) * self.size * (1.15 if self.bold else 1)


class Wire(NamedTuple):
    points: list[tuple[float, float]]
    width: float


class Style(NamedTuple):
    """What a node shows."""

    filled: bool = True
    rounded: bool = True
    impurity: bool = False
    proportion: bool = False


@dataclass
class Scene:
    """Measured from the top left. Wires lie under boxes, and boxes under labels."""

    wires: list[Wire] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    @property
    def size(self) -> tuple[float, float]:
        right = max([box.x + box.width for box in self.boxes] + [each.x + each.width for each in self.labels])
        return right + _MARGIN, max(box.y + box.height for box in self.boxes) + 2 * _MARGIN

    def svg(self) -> str:
        width, height = self.size
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="system-ui, Helvetica, Arial, sans-serif">'
            f'<title>Decision tree</title><rect width="100%" height="100%" fill="{PAPER}"/>'
        ]
        for points, thickness in self.wires:
            parts.append(
                f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" '
                f'stroke="{LINE}" stroke-width="{thickness:.1f}" stroke-linejoin="round"/>'
            )
        for box in self.boxes:
            parts.append(
                f'<rect x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height}" '
                f'rx="{box.radius}" fill="{box.fill}" stroke="{box.outline or "none"}"/>'
            )
        for label in self.labels:
            parts.append(
                f'<text x="{label.x:.1f}" y="{label.baseline:.1f}" font-size="{label.size}" '
                f'fill="{label.colour}" font-weight="{600 if label.bold else 400}">'
                f"{escape(label.text)}</text>"
            )
        return "".join([*parts, "</svg>"])


@lru_cache(1024)
def _letter_width(letter: str) -> float:
    if letter in " .,:;'|!ijlI":
        return 0.33
    if letter in "frt()[]-/":
        return 0.42
    if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return 0.68 if letter.isascii() and (letter.islower() or letter.isdigit()) else 0.82


def clipped(text: str, most: int = _MOST_LETTERS) -> str:
    """Keeps both ends, because long names tend to differ at one of them."""
    return text if len(text) <= most else f"{text[: most - 11]}…{text[-10:]}"


@lru_cache(64)
def tint(colour: str, strength: float) -> str:
    channels = [round(255 + (channel - 255) * strength) for channel in bytes.fromhex(colour[1:])]
    return f"#{bytes(channels).hex()}"


class Cards:
    """What each node says, and in which colours. Of several outputs, the colours follow the first."""

    def __init__(self, outline: Outline, splits: set[int], style: Style) -> None:
        self.outline, self.splits, self.style = outline, splits, style
        nodes, classes = outline.nodes, outline.names.classes
        self._shares = outline.model.by_output(nodes.value)[0] if classes else nodes.value[:, :0]
        common = sorted(np.argsort(-self._shares[0], kind="stable")[: len(PALETTE) - 1].tolist())
        self._colours = dict(zip(common, PALETTE, strict=False))
        self._rare = [code for code in range(self._shares.shape[1]) if code not in self._colours]
        self.shown = sorted({0, *nodes.left[list(splits)].tolist(), *nodes.right[list(splits)].tolist()})
        self._range = nodes.value[self.shown, 0].min(), nodes.value[self.shown, 0].max()

    def legend(self) -> list[tuple[str, str]]:
        if not self._colours:
            return [("A longer bar is a higher prediction", PALETTE[0])]
        labels = self.outline.names.classes[0]
        others = labels[self._rare[0]] if len(self._rare) == 1 else "other classes"
        named = [(clipped(labels[code]), colour) for code, colour in self._colours.items()]
        return [*named, (others, PALETTE[-1])] if self._rare else named

    def title(self, node: int) -> str:
        if node in self.splits:
            return self.outline.names.all_columns[self.outline.nodes.column[node]]
        return self.outline.outcome(node)

    def detail(self, node: int) -> str:
        nodes, purity = self.outline.nodes, self.outline.purity(node)
        n_rows = nodes.n_rows.item(node)
        text = f"{percent(n_rows / nodes.n_rows[0])} of rows" if self.style.proportion else counted(n_rows)
        if node not in self.splits and purity is not None:
            text += f" · {percent(purity)} {'by weight' if self.outline.is_weighted else 'match'}"
        if self.style.impurity:
            text += f" · impurity {amount(nodes.impurity[node], 3)}"
        if node not in self.splits and nodes.left[node] >= 0:
            text += f" · {(self.outline.stop(node) - node + 1) // 2:,} leaves folded"
        return text

    def bar(self, node: int) -> list[tuple[float, str]]:
        """Shares of the bar's length, with their colours."""
        if not self._colours:
            (low, high), value = self._range, self.outline.nodes.value[node, 0]
            return [(0.03 + 0.97 * (value - low) / (high - low) if high > low else 1, PALETTE[0])]
        parts = [(self._shares[node, code], colour) for code, colour in self._colours.items()]
        parts.append((self._shares[node, self._rare].sum(), PALETTE[-1]))
        return [part for part in parts if part[0] > 0]

    def colour_of(self, code: int) -> str:
        return self._colours.get(code, PALETTE[-1])

    def colours(self, node: int) -> tuple[str, str]:
        """The fill and the outline."""
        if node in self.splits or not self.style.filled:
            return PAPER, LINE
        if not self._colours:
            return tint(PALETTE[0], 0.04 + 0.2 * self.bar(node)[0][0]), tint(PALETTE[0], 0.6)
        colour = self.colour_of(self.outline.chosen.item(node, 0))
        return tint(colour, 0.13), tint(colour, 0.7)

    def answer(self, node: int, child: int, region: Region) -> tuple[str, bool]:
        """What leads down one side of a split, and whether a missing value does too."""
        column = int(self.outline.nodes.column[node])
        # Levels and missing values that an earlier split has taken away need no mention.
        arriving = self.outline.path_to(child)[column]
        is_range = self.outline.phrase(column, arriving).lead
        region = region._replace(missing=arriving.missing) if is_range else arriving
        for most_levels in 4, 3, 2, 1:
            phrase = self.outline.phrase(column, region, most_levels)
            if len(phrase.test) <= _MOST_LETTERS:
                break
        sign, _, rest = phrase.test.partition(" ")
        text = {"is": "", "<=": "≤ ", ">=": "≥ "}.get(sign, f"{sign} ") + rest
        return clipped(text, _MOST_LETTERS + 8), phrase.or_missing


def draw(cards: Cards) -> Scene:
    scene, nodes = Scene(), cards.outline.nodes
    top = _draw_legend(scene, cards.legend())
    ends = [node for node in cards.shown if node not in cards.splits]
    right_of = {nodes.left[node]: nodes.right[node] for node in cards.splits}
    steps = [_PITCH + _COUSIN_GAP * (right_of.get(above) != below) for above, below in pairwise(ends)]
    middle = dict(zip(ends, accumulate(steps, initial=top + _PITCH / 2), strict=True))
    for node in sorted(cards.splits, reverse=True):
        middle[node] = (middle[nodes.left[node]] + middle[nodes.right[node]]) / 2

    left = {0: float(_MARGIN)}
    for node in cards.shown:
        right = _draw_card(scene, cards, node, left[node], middle[node]) + _STEM
        if node not in cards.splits:
            continue
        stem, children = left[node] + _STEM, cards.outline.children(node)
        for child, region in children:
            text, or_missing = cards.answer(node, child, region)
            lines = [(text, INK), ("or missing", MUTED)][: 1 + or_missing]
            # On the side of the wire that faces away from the parent's box.
            first = middle[child] + (14 if middle[child] > middle[node] else 6 - 11.5 * len(lines))
            for line, (words, colour) in enumerate(lines):
                label = Label(stem + 3, first + 11.5 * line, words, _SMALL - line, colour)
                scene.labels.append(label)
                right = max(right, label.x + label.width + 6)
        for child, _ in children:
            left[child] = right
            corners = [(stem, middle[node]), (stem, middle[child]), (right, middle[child])]
            scene.wires.append(Wire(corners, 1 + 4 * nodes.n_rows[child] / nodes.n_rows[0]))
    return scene


def _draw_legend(scene: Scene, entries: list[tuple[str, str]]) -> float:
    """Returns the first free height below it."""
    x, y = float(_MARGIN), float(_MARGIN)
    for text, colour in entries:
        if x > 420:
            x, y = _MARGIN, y + 17
        scene.boxes.append(Box(x, y, 10, 10, colour, radius=2))
        scene.labels.append(Label(x + 15, y + 9, text, _SMALL, MUTED))
        x += scene.labels[-1].width + 28
    return y + 20


def _draw_card(scene: Scene, cards: Cards, node: int, left: float, middle: float) -> float:
    """Returns its right edge."""
    top, x = middle - _BOX_HEIGHT / 2, left + _PADDING
    title = Label(x, top + 16.5, clipped(cards.title(node)), _TITLE, bold=True)
    detail = Label(x, top + 30.5, cards.detail(node), _SMALL, MUTED)
    inner = max(
        title.width, detail.width, 56 if node in cards.splits else 128 if cards.outline.names.classes else 80
    )
    radius = 5 if cards.style.rounded else 0
    scene.labels += [title, detail]
    scene.boxes.append(Box(left, top, inner + 2 * _PADDING, _BOX_HEIGHT, *cards.colours(node), radius))
    scene.boxes.append(Box(x, top + 36, inner, _BAR_HEIGHT, TRACK))
    for share, colour in cards.bar(node):
        scene.boxes.append(Box(x, top + 36, share * inner, _BAR_HEIGHT, colour))
        x += share * inner
    return left + inner + 2 * _PADDING
