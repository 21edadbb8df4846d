"""A model as a list of rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from dtree.engine.units import with_safe_gains
from dtree.explaining.conditions import BRIEF_DIGITS
from dtree.explaining.outline import Outline, Phrase
from dtree.explaining.source import is_one_tree, model_of
from dtree.explaining.summary import summary_of
from dtree.explaining.wording import Names, counted, percent
from dtree.parameters import NONE, check_parameters, integer

# As many as a reader takes in at once.
_SURROGATE_LEAVES = 12
# A brief rule counts the levels beyond these.
_MOST_BRIEF_LEVELS = 4
# A notebook stalls on a longer table.
_MOST_RULES_IN_NOTEBOOK = 200


@dataclass(frozen=True)
class Rule:
    """If all the conditions hold, the tree gives this prediction."""

    phrases: tuple[Phrase, ...] = field(repr=False)
    prediction: Any
    """Exactly what `predict` returns."""
    outcome: str = field(repr=False)
    """The prediction as it is printed."""
    n_rows: int
    """How many of the rows that the tree grew on it covers."""
    share: float
    """Of all the rows that the tree grew on."""
    purity: float | None
    """The share of its rows that have the predicted class, by weight. None for regression."""
    node: int = field(repr=False)

    @property
    def conditions(self) -> list[str]:
        """One for each column that the rule asks about."""
        return [str(phrase) for phrase in self.phrases]


class Rules(Sequence[Rule]):
    """Rules of which exactly one applies to any row, those with the most rows first.

    Attributes
    ----------
    tree : Model
        The tree that they spell out, which `plot_tree` takes too.
    agreement : float or None
        For the summary of an ensemble: the share of rows on which it gives the ensemble's class, or for
        regression its R² against the ensemble. None for a single tree, whose rules are exact.
    """

    def __init__(self, outline: Outline, agreement: float | None = None) -> None:
        self.outline, self.tree = outline, outline.model
        nodes = outline.nodes
        found = [
            Rule(
                tuple(outline.phrase(column, region) for column, region in path.items()),
                outline.prediction(node),
                outline.outcome(node, digits=6),
                int(nodes.n_rows[node]),
                float(nodes.n_rows[node] / nodes.n_rows[0]),
                outline.purity(node),
                node,
            )
            for node, path in outline.paths(outline.settled())
        ]
        self._rules = sorted(found, key=lambda rule: -rule.n_rows)
        self.agreement = agreement

    def __len__(self) -> int:
        return len(self._rules)

    def __getitem__(self, index: Any) -> Any:
        return self._rules[index]

    @property
    def introduction(self) -> str:
        rules, rows = counted(len(self), "rule"), counted(int(self.outline.nodes.n_rows[0]))
        if self.agreement is None:
            return f"The model is {rules}, learned from {rows}. Exactly one applies to any row."
        if self.outline.names.classes:
            match = f"gives the model's answer for {percent(self.agreement)} of {rows}"
        else:
            match = (
                f"accounts for {percent(self.agreement)} of the variation in the model's answers on {rows}"
            )
        return f"This is a simplified summary of the model, in {rules}. It {match}."

    @property
    def footnote(self) -> str:
        columns, asked = self.tree.schema.all_columns, self.outline.nodes.column
        has_levels = any(columns[index].levels for index in np.unique(asked[asked >= 0]))
        return "A category that the model has never seen counts as missing." if has_levels else ""

    def remainder(self, n_shown: int) -> str:
        """A sentence on the rules after the first few, if there are any."""
        rest = self[n_shown:]
        share = percent(sum(rule.share for rule in rest))
        return f"Not shown: {counted(len(rest), 'smaller rule')}, for {share} of the rows." if rest else ""

    @cached_property
    def brief_outline(self) -> Outline:
        return Outline(self.tree, self.outline.names, BRIEF_DIGITS)

    def brief(self, rule: Rule) -> Rule:
        """The rule with fewer digits and shorter lists of levels, and so perhaps no longer exact."""
        outline = self.brief_outline
        path = outline.path_to(rule.node).items()
        return replace(rule, phrases=tuple(outline.phrase(*step, _MOST_BRIEF_LEVELS) for step in path))

    def text(self, n_shown: int, brief: bool = False) -> str:
        verb = "right for" if self.agreement is None else "the model agrees on"
        of_them = "of their weight" if self.outline.is_weighted else "of them"
        blocks = [self.introduction]
        for rule in map(self.brief, self[:n_shown]) if brief else self[:n_shown]:
            support = f"{counted(rule.n_rows)}, {percent(rule.share)} of all"
            if rule.purity is not None:
                support += f"; {verb} {percent(rule.purity)} {of_them}"
            start = "IF   " + "\nAND  ".join(rule.conditions) + "\nTHEN" if rule.phrases else "ALWAYS"
            blocks.append(f"{start} {rule.outcome}   [{support}]")
        return "\n\n".join(filter(None, [*blocks, self.remainder(n_shown), self.footnote]))

    def __str__(self) -> str:
        return self.text(len(self))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        headings = ["If", "Then", "Rows", "Share"]
        if self.outline.names.classes:
            right = "Right (by weight)" if self.outline.is_weighted else "Right"
            headings.append(right if self.agreement is None else "Model agrees")
        lines = [_line("th", headings)]
        for rule in self[:_MOST_RULES_IN_NOTEBOOK]:
            cells = [as_html(rule), f"<b>{escape(rule.outcome)}</b>", f"{rule.n_rows:,}", percent(rule.share)]
            lines.append(_line("td", cells if rule.purity is None else [*cells, percent(rule.purity)]))
        return (
            f'<div class="{NO_MATH}"><p>{self.introduction}</p><table>{"".join(lines)}</table>'
            f"<p>{self.remainder(_MOST_RULES_IN_NOTEBOOK)} {self.footnote}</p></div>"
        )


# Without these classes, a notebook would typeset the text between two dollar signs.
NO_MATH = "tex2jax_ignore mathjax_ignore"


def _line(tag: str, cells: list[str]) -> str:
    opening = [f'<{tag} style="text-align:{"left" if at < 2 else "right"}">' for at in range(len(cells))]
    return f"<tr>{''.join(f'{start}{cell}</{tag}>' for start, cell in zip(opening, cells, strict=True))}</tr>"


def as_html(rule: Rule) -> str:
    """A rule's conditions, one on each line."""
    lines = [
        f"{_typeset(phrase.lead)}<b>{escape(phrase.name)}</b> {_typeset(phrase.test)}"
        + (' <span style="opacity:.65">(or&nbsp;missing)</span>' if phrase.or_missing else "")
        for phrase in rule.phrases
    ]
    return "<br>and ".join(lines) or "always"


def _typeset(part: str) -> str:
    """Only a comparison at either end is replaced: one in the middle belongs to a level."""
    return escape(re.sub(r"^<=|<=(?= $)", "≤", re.sub("^>=", "≥", part)))


def rules(
    model: Any,
    X: Any = None,
    *,
    max_rules: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
) -> Rules:
    """One plain rule for each leaf of a tree, or for an ensemble the rules of a small tree that mimics it.

    Conditions on one column are merged, and so are sibling leaves of one class. A tree's printed rules give
    its answer for any row of up to 12 significant digits.

    Parameters
    ----------
    model : estimator or Model
        A tree or an ensemble.
    X : array, data frame or sparse matrix
        The rows on which to mimic the model. An ensemble needs them. A single tree is summarised in the same
        way if they are given, and otherwise spelled out exactly.
    max_rules : int, optional
        The most rules in such a summary; 12 by default.
    feature_names, class_names : sequence of str, optional
        As in `export_text`.

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[10], [26], [30], [50]], ["no", "yes", "yes", "no"])
    >>> rule = rules(tree, feature_names=["age"])[0]
    >>> rule.conditions, rule.prediction, rule.n_rows
    (['18 < age <= 40 (or missing)'], 'yes', 2)
    """
    check_parameters("rules", locals(), {"max_rules": [NONE, integer(2)]})
    fitted = model_of(model)
    names = Names(fitted, feature_names, class_names)
    if X is None and (max_rules or not is_one_tree(fitted)):
        raise ValueError(
            "An ensemble, or a tree under max_rules, is summarised by a small tree that mimics it on some "
            "rows. Pass them: rules(model, X)."
        )
    if X is None:
        return Rules(Outline(fitted, names))
    tree = summary_of(fitted, X, max_rules or _SURROGATE_LEAVES)
    outline = Outline(tree, names)
    if with_safe_gains(tree.trees[0])[1]:  # the squares that the tree holds have left float64's range
        from dtree.explaining.scoring import r_squared  # imports scikit-learn

        return Rules(outline, r_squared(fitted.predict(X), tree.predict(X)))
    return Rules(outline, outline.training_score())
