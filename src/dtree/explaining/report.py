"""What a model does and whether to trust it, on one page."""

import os
import textwrap
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dtree.explaining import page
from dtree.explaining.assessment import Assessment
from dtree.explaining.findings import findings_of
from dtree.explaining.permutation import permutation_importance
from dtree.explaining.rules import rules
from dtree.explaining.source import is_one_tree, model_of
from dtree.explaining.wording import Names, counted, printable, telling_names
from dtree.parameters import NONE, check_parameters, instance

MOST_COLUMNS, MOST_RULES = 10, 8
# The rules of a larger tree are too long to read, so it is summarised as an ensemble is.
_MOST_EXACT_LEAVES = 32
_TEXT_WIDTH = 100


class Importance(NamedTuple):
    """How far the score falls when a column is shuffled."""

    column: str
    mean: float
    std: float


class Report:
    """What `report` returns. A notebook shows its page, and `print` its text.

    Attributes
    ----------
    summary : str
    scores : list of Score
        Each has a `name`, the `model`'s value and the `baseline`'s.
    findings : list of Finding
        Each has a `kind`, a `title`, its `evidence`, a `next_step` and the `columns` concerned.
    importances : list of Importance
        Every column, the most important first.
    rules : Rules
    """

    def __init__(self, model: Any, X: Any, y: Any, names: Names, title: str) -> None:
        fitted = model_of(model)
        self.title, self.test = title, Assessment(fitted, names, X, y)
        if self.test.n_rows < 2:
            raise ValueError("report needs at least 2 rows to judge a model on, and is better with hundreds.")
        self.scores, self.findings = self.test.scores, findings_of(self.test)
        self.rules = rules(
            fitted,
            None if is_one_tree(fitted) and fitted.trees[0].n_leaves <= _MOST_EXACT_LEAVES else X,
            feature_names=names.columns,
            class_names=names.classes[0] if names.classes else None,
        )
        # Plain accuracy hardly notices a column that only helps to find a rare class.
        self.is_balanced = any(finding.kind == "imbalance" for finding in self.findings)
        scoring = _balanced_accuracy if self.is_balanced else None
        falls = permutation_importance(model, X, y, scoring=scoring, random_state=0)
        self.importances = [
            Importance(
                names.columns[index],
                float(falls.importances_mean[index]),
                float(falls.importances_std[index]),
            )
            for index in np.argsort(-falls.importances_mean, kind="stable")
        ]

    @property
    def subject(self) -> str:
        model = self.test.model
        kind = (
            f"A decision tree of {counted(model.trees[0].n_leaves, 'leaf', 'leaves')}"
            if is_one_tree(model)
            else f"An ensemble of {counted(len(model.trees), 'tree')}"
        )
        return f"{kind}, tested on {counted(self.test.n_rows)} with {counted(model.n_features_in_, 'column')}"

    @property
    def summary(self) -> str:
        ours, theirs = self.scores[0].shown()
        baseline = self.test.baseline[0].upper() + self.test.baseline[1:]
        if self.test.classifies:
            return f"The model is right for {ours} of the test rows. {baseline} would be right for {theirs}."
        return f"The model is off by {ours} on average. {baseline} would be off by {theirs}."

    @property
    def main_columns(self) -> list[Importance]:
        return [each for each in self.importances[:MOST_COLUMNS] if each.mean >= 0.0005]

    @property
    def importance_meaning(self) -> str:
        score = f"{'balanced ' * self.is_balanced}accuracy" if self.test.classifies else "R²"
        unit = ", in percentage points," * self.test.classifies
        return f"How much {score} is lost{unit} when a column's values are shuffled between rows."

    def shown_importance(self, importance: Importance) -> str:
        return f"{100 * importance.mean:.1f}" if self.test.classifies else f"{importance.mean:.3f}"

    @property
    def html(self) -> str:
        """The whole page. It has no script, and loads nothing."""
        return page.render(self, MOST_RULES)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page as an HTML file."""
        Path(path).write_bytes(self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width:100%;height:48rem;border:0"
        return f'<iframe sandbox title="Model report" style="{style}" srcdoc="{escape(self.html)}"></iframe>'

    def __str__(self) -> str:
        def wrapped(text: str, first: str = "", rest: str = "") -> str:
            return textwrap.fill(text, _TEXT_WIDTH, initial_indent=first, subsequent_indent=rest)

        scores = [f"{'Scores':<26}{'Model':>12}{'Baseline':>12}"]
        scores += ["  {:<24}{:>12}{:>12}".format(score.name, *score.shown()) for score in self.scores]
        findings = [wrapped(str(finding), "  - ", "    ") for finding in self.findings] or ["  None."]
        columns = [f"  {self.shown_importance(each):>6}  {each.column}" for each in self.main_columns]
        sections = [
            [self.title, f"{self.subject}."],
            [wrapped(self.summary)],
            scores,
            ["Findings", *findings],
            [wrapped(self.importance_meaning), *(columns or ["  No column makes a measurable difference."])],
            [self.rules.text(MOST_RULES)],
        ]
        return "\n\n".join(map("\n".join, sections))

    __repr__ = __str__


def _balanced_accuracy(model: Any, X: Any, y: Any) -> float:
    """scikit-learn's warns whenever a predicted class is absent from the rows."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(codes, model.predict(X) == y) / counts))


def report(
    model: Any,
    X: Any,
    y: Any,
    *,
    title: str | None = None,
    feature_names: Any = None,
    class_names: Any = None,
) -> Report:
    """Judges a model on rows that it has not seen, for a reader who does not write code.

    The report has scores beside a trivial baseline, findings that question the model, its mistakes, the
    columns that matter, its main rules and a picture. `save(path)` writes it as one self-contained HTML page.

    Parameters
    ----------
    model : estimator or Model, of one output
    X, y : held-out rows and their targets
    title : str, optional
        By default it is made from the name of `y`.
    feature_names, class_names : sequence of str, optional
        As in `export_text`.

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8], [9]] * 5, ["low", "low", "high", "high"] * 5)
    >>> report(tree, [[0], [3], [4], [7]], ["low", "low", "low", "high"]).summary
    'The model is right for 100% of the test rows. Always answering “low” would be right for 75%.'
    """
    check_parameters("report", locals(), {"title": [NONE, instance("text", str)]})
    fitted, target = model_of(model), getattr(y, "name", None)
    if fitted.n_outputs != 1:
        raise ValueError(
            f"report judges one output, but this model has {fitted.n_outputs}. Fit a model for each, or call "
            "rules and permutation_importance, which take several."
        )
    target = printable(target) if isinstance(target, str) and target else None
    if class_names is None:
        class_names = telling_names(fitted, f"{target} =" if target else "class")
    names = Names(fitted, feature_names, class_names)
    is_telling = target is not None and target.lower() not in ("y", "target", "label", "class")
    return Report(
        model, X, y, names, printable(title or (f"Predicting {target}" if is_telling else "Model report"))
    )
