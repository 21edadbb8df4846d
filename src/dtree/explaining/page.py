"""A Report as one HTML page. Whatever came from the user passes through `escape`."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dtree.explaining.assessment import Assessment
from dtree.explaining.findings import Finding
from dtree.explaining.rules import Rules, as_html
from dtree.explaining.scene import MUTED, PALETTE, TRACK, Cards, Style, draw, tint
from dtree.explaining.wording import amount, counted, digits_for, percent

if TYPE_CHECKING:
    from dtree.explaining.report import Report

# With more classes, a list of the commonest mistakes reads better than a grid.
_MOST_CLASSES_IN_GRID = 8
_MOST_MISTAKES = 8
MOST_RULES = 8
_MOST_POINTS = 1500
_PICTURE_LEAVES = 12


def render(title: str, reports: Sequence["Report"]) -> str:
    """One report after another."""
    style = files("dtree.explaining").joinpath("page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{style}</style></head>
<body><main>{"".join(map(_article, reports))}</main></body></html>
"""


def _article(report: "Report") -> str:
    test = report.test
    return f"""<article>
<header><h1>{escape(report.title)}</h1><p class="note">{report.subject}</p>
<p class="summary">{escape(report.summary)}</p></header>
{_section("How good is it?", _scores(report))}
{_section("Can it be trusted?", _findings(report.findings))}
<div class="{"" if 4 < len(test.labels) <= _MOST_CLASSES_IN_GRID else "pair"}">
{_section("Where does it go wrong?", _mistakes(test) if test.classifies else _residuals(test))}
{_section("Which columns matter?", _importances(report))}
</div>
{_section("What are its main rules?", _rules(report))}
{_section("How does it decide?", _picture(report))}
</article>"""


def _section(heading: str, body: str) -> str:
    return f"<section><h2>{heading}</h2>{body}</section>"


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _scores(report: "Report") -> str:
    cards = []
    for score in report.scores:
        ours, theirs = score.shown()
        figures = f"<p><b>{ours}</b> <span>baseline {theirs}</span></p>"
        cards.append(f'<div class="score"><h3>{score.name}</h3>{figures}{_note(score.meaning)}</div>')
    baseline = _note(f"The baseline is what {report.test.baseline} would score.")
    return f'{baseline}<div class="scores">{"".join(cards)}</div>'


def _findings(findings: list[Finding]) -> str:
    clear = (
        '<div class="finding clear"><h3>No warning signs</h3><p>The checks found no sign that it has '
        "memorised noise, that one column gives the outcome away, or that the scores mislead. They cannot "
        "tell whether future rows will resemble these.</p></div>"
    )
    boxes = [
        f'<div class="{"finding harmless" if each.is_harmless else "finding"}"><h3>{escape(each.title)}</h3>'
        f"<p>{escape(each.evidence)}</p><p><b>Next step:</b> {escape(each.next_step)}</p></div>"
        for each in findings
    ]
    return "".join([clear, *boxes] if all(each.is_harmless for each in findings) else boxes)


def _mistakes(test: Assessment) -> str:
    opening = f"It is wrong for {(test.actual != test.predicted).sum():,} of {counted(test.n_rows)}."
    return (_list_of_mistakes if len(test.labels) > _MOST_CLASSES_IN_GRID else _grid)(test, opening)


def _list_of_mistakes(test: Assessment, opening: str) -> str:
    labels, is_wrong = [escape(label) for label in test.labels], test.actual != test.predicted
    if not is_wrong.any():
        return _note(opening)
    pairs, counts = np.unique([test.actual[is_wrong], test.predicted[is_wrong]], axis=1, return_counts=True)
    lines = "".join(
        f"<tr><td>{labels[pairs[0, at]]}</td><td>{labels[pairs[1, at]]}</td>"
        f'<td class="n">{counts[at]:,}</td></tr>'
        for at in np.argsort(-counts, kind="stable")[:_MOST_MISTAKES]
    )
    head = '<tr><th>Actual</th><th>Mistaken for</th><th class="n">Rows</th></tr>'
    return (
        _note(f"{opening} These are its commonest mistakes.") + f'<table class="list">{head}{lines}</table>'
    )


def _grid(test: Assessment, opening: str) -> str:
    labels = [escape(label) for label in test.labels]
    known, lines = test.combined.shape[1], ""
    for actual, row in enumerate(test.confusion):
        lines += f'<tr><th scope="row">{labels[actual]}</th>'
        for predicted, count in enumerate(row[:known]):
            colour = tint(PALETTE[2 if actual == predicted else 3], 0.08 + 0.42 * count / max(row.sum(), 1))
            lines += f'<td style="background:{colour}">{count:,}</td>' if count else '<td class="zero">0</td>'
        lines += f'<td class="found">{percent(test.recalls[actual]) if row.any() else ""}</td></tr>'
    head = (
        f'<tr><td></td><th class="axis" colspan="{known}">The model says</th><td></td></tr>'
        '<tr><th class="axis" scope="row">Actual</th>'
        f"{''.join(f'<th>{label}</th>' for label in labels[:known])}"
        '<th class="axis">Right</th></tr>'
    )
    return (
        _note(f"{opening} Green cells count right answers, and red cells mistakes.")
        + f'<div class="scroll"><table class="grid{" many" * (known > 4)}">{head}{lines}</table></div>'
    )


def _residuals(test: Assessment) -> str:
    errors = test.actual - test.predicted
    rows = np.random.default_rng(0).permutation(test.n_rows)[:_MOST_POINTS]
    across = _ticks(test.predicted[rows])
    up = _ticks(np.append(errors[rows], 0))
    heights = [f"{'+' * (tick > 0)}{amount(tick)}" for tick in up]
    left, right, top, bottom = 26 + 6.5 * max(map(len, heights)), 385, 8, 220
    parts, digits = [], digits_for(np.array(across))
    for text, y in zip(heights, np.linspace(bottom, top, len(up)), strict=True):
        parts.append(f'<path d="M{left} {y:.1f}H{right}" stroke="{MUTED if text == "0" else TRACK}"/>')
        parts.append(f'<text x="{left - 6}" y="{y + 4:.1f}" text-anchor="end">{text}</text>')
    for tick, x in zip(across, np.linspace(left, right, len(across)), strict=True):
        parts.append(f'<text x="{x:.1f}" y="238" text-anchor="middle">{amount(tick, digits)}</text>')
    xs = np.interp(test.predicted[rows], [across[0], across[-1]], [left, right])
    ys = np.interp(errors[rows], [up[0], up[-1]], [bottom, top])
    dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.2"/>' for x, y in zip(xs, ys, strict=True))
    half, most = (amount(size, 3) for size in np.quantile(abs(errors), [0.5, 0.9]))
    dot = "a row" if len(rows) == test.n_rows else f"one of {len(rows):,} rows drawn at random"
    return (
        _note(f"Half of its answers are within {half} of the truth, and nine in ten within {most}.")
        + f'<svg class="chart" viewBox="0 0 415 262" font-size="11.5" fill="{MUTED}"><title>Residuals</title>'
        f'{"".join(parts)}<g fill="{PALETTE[0]}" fill-opacity=".35">{dots}</g>'
        f'<text x="{(left + right) / 2}" y="257" text-anchor="middle">Prediction</text>'
        '<text transform="translate(11 114) rotate(-90)" text-anchor="middle">'
        "Actual minus prediction</text></svg>"
        + _note(f"Each dot is {dot}. Above the line, the model guessed too low.")
    )


def _ticks(values: NDArray[Any]) -> list[float]:
    """A few round numbers that span the values."""
    low, high = values.min(), values.max()
    rough = ((high - low) or abs(high) or 1) / 5
    power = 10 ** np.floor(np.log10(rough))
    step = power * next(factor for factor in (1, 2, 2.5, 5, 10, 20) if factor * power >= rough)
    first = np.floor(low / step)
    return (step * np.arange(first, max(np.ceil(high / step), first + 1) + 1)).tolist()


def _importances(report: "Report") -> str:
    main = report.main_columns
    if not main:
        return _note("Shuffling any one column makes no measurable difference to the score.")
    lines = "".join(
        f'<tr><th scope="row"><span>{escape(each.column)}</span></th><td class="bar">'
        f'<div style="width:{100 * each.mean / main[0].mean:.1f}%"></div></td>'
        f'<td class="n">{report.shown_importance(each)}</td></tr>'
        for each in main
    )
    n_rest = len(report.importances) - len(main)
    rest = f"{counted(n_rest, 'other column')} {'matters' if n_rest == 1 else 'matter'} less, or not at all. "
    ending = _note(rest * (n_rest > 0) + "Mattering to the model does not make a column a cause.")
    return f'{_note(report.importance_meaning)}<table class="bars">{lines}</table>{ending}'


def _rules(report: "Report") -> str:
    rules, test = report.rules, report.test
    outline, leaves = rules.outline, rules.tree.leaves(test.table)[:, 0]
    cards, lines = Cards(test.outline or outline, set(), Style()), ""
    for rule in rules[:MOST_RULES]:
        actual = test.actual[(rule.node <= leaves) & (leaves < outline.stop(rule.node))]
        if not len(actual):
            record = "no test rows"
        elif test.classifies:
            record = (
                f"right for {np.count_nonzero(actual == outline.chosen[rule.node, 0]):,} of {len(actual):,}"
            )
        else:
            record = f"off by {amount(abs(actual - rule.prediction).mean(), 3)} on average"
        colour = cards.colour_of(outline.chosen[rule.node, 0]) if test.classifies else PALETTE[0]
        lines += (
            f'<tr><td class="if">{as_html(rules.brief(rule))}</td><td class="then"><span class="answer" '
            f'style="background:{tint(colour, 0.13)};border-color:{tint(colour, 0.7)}">'
            f"{escape(outline.outcome(rule.node))}</span></td>"
            f'<td class="n covers">{percent(rule.share)} of rows</td><td class="n tested">{record}</td></tr>'
        )
    head = '<tr><th>If</th><th>Then</th><th class="n">Covers</th><th class="n">In the test</th></tr>'
    ending = " ".join(filter(None, [rules.remainder(MOST_RULES), rules.footnote]))
    table = f'<table class="list rules">{head}{lines}</table>'
    return f"{_note(rules.introduction)}{table}{_note(ending)}{_exact_conditions(rules)}"


def _exact_conditions(rules: Rules) -> str:
    """Folded away, and only if the table has shortened some."""
    shown = rules[:MOST_RULES]
    if all(rules.brief(rule) == rule for rule in shown):
        return ""
    items = "".join(f"<li>{as_html(rule)}</li>" for rule in shown)
    summary = "<summary>The same conditions, with every digit and category</summary>"
    return f"<details>{summary}<ol>{items}</ol></details>"


def _picture(report: "Report") -> str:
    outline = report.test.outline or report.rules.brief_outline
    cards = Cards(outline, outline.main_splits(_PICTURE_LEAVES, None), Style())
    scene = draw(cards)
    guide = "Start at the left, and follow the line that fits a row until a coloured box gives the answer."
    if report.test.outline is None:
        guide += " This is the simplified summary, not the whole model."
    elif len(cards.splits) + 1 < outline.model.trees[0].n_leaves:
        guide += " Smaller branches are folded into one box, which shows their overall answer."
    if report.test.outline is not None:
        guide += " The counts are of training rows."
    # The picture shrinks to fit only as far as it stays legible. Then it scrolls.
    sizes = f"min-width:{0.85 * scene.size[0]:.0f}px;max-width:{1.35 * scene.size[0]:.0f}px"
    picture = f'<div class="tree" style="{sizes}">{scene.svg()}</div>'
    return f'{_note(guide)}<div class="scroll" tabindex="0">{picture}</div>'
