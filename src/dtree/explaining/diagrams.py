"""A tree as SVG and as Graphviz's DOT. Neither needs a plotting library."""

import os
from html import escape
from pathlib import Path
from typing import Any

from dtree.explaining.conditions import BRIEF_DIGITS, EXACT_DIGITS
from dtree.explaining.outline import Outline
from dtree.explaining.rules import NO_MATH
from dtree.explaining.scene import INK, LINE, MUTED, Cards, Style, draw
from dtree.explaining.source import tree_model_of
from dtree.explaining.wording import Names
from dtree.parameters import FLAG, NONE, check_parameters, integer

# A picture of more leaves no longer fits a page.
MOST_LEAVES = 30

_ALLOWED = {
    "max_depth": [NONE, integer(0)],
    "max_leaves": [NONE, integer(1)],
    **{name: [FLAG] for name in Style._fields},
}


def cards_of(function: str, arguments: dict[str, Any], digits: int) -> Cards:
    """Checks and reads the arguments that `plot_tree` and `export_graphviz` share."""
    check_parameters(function, arguments, _ALLOWED)
    model = tree_model_of(arguments["decision_tree"], function)
    outline = Outline(model, Names(model, arguments["feature_names"], arguments["class_names"]), digits)
    splits = outline.main_splits(arguments["max_leaves"], arguments["max_depth"])
    return Cards(outline, splits, Style._make(arguments[name] for name in Style._fields))


def notebook_picture(tree: Any) -> str:
    """The main branches of a fitted tree, as HTML."""
    model = tree_model_of(tree, "A notebook")
    outline = Outline(model, Names(model), BRIEF_DIGITS)
    scene = draw(Cards(outline, outline.main_splits(MOST_LEAVES, None), Style()))
    return f'<div class="{NO_MATH}" style="overflow-x:auto">{scene.svg()}</div>'


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    filled: bool = True,
    rounded: bool = True,
    impurity: bool = False,
    proportion: bool = False,
) -> str | None:
    """The tree in Graphviz's DOT language, returned as text or written to a path or a text file.

    The other parameters are those of `plot_tree`, but every leaf is shown by default.

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
    >>> print(export_graphviz(tree).splitlines()[-2])
    0 -> 2 [label=<&gt; 5>];
    """
    cards = cards_of("export_graphviz", locals(), EXACT_DIGITS)
    outline, shape = cards.outline, "filled,rounded" if rounded else "filled"
    lines = [
        "digraph Tree {",
        "rankdir=LR;",
        f'node [shape=box, style="{shape}", fontname="Helvetica", fontsize=12, fontcolor="{INK}"];',
        f'edge [fontname="Helvetica", fontsize=10, color="{LINE}", fontcolor="{INK}", arrowhead=none];',
    ]
    for node in cards.shown:
        fill, border = cards.colours(node)
        detail = f'<font point-size="10" color="{MUTED}">{cards.detail(node)}</font>'
        label = f"<b>{_text(cards.title(node))}</b><br/>{detail}"
        lines.append(f'{node} [label=<{label}>, fillcolor="{fill}", color="{border}"];')
    for node in sorted(cards.splits):
        for child, region in outline.children(node):
            phrase = outline.phrase(int(outline.nodes.column[node]), region)
            label = _text(phrase.test) + "<br/>or missing" * phrase.or_missing
            lines.append(f"{node} -> {child} [label=<{label}>];")
    dot = "\n".join([*lines, "}\n"])
    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(dot, encoding="utf-8")
    else:
        out_file.write(dot)
    return None


def _text(words: str) -> str:
    r"""Graphviz reads `\N` as the node's name, even in an HTML label."""
    return escape(words, quote=False).replace("\\", "\\\\")
