"""What a model does and whether to trust it, on one page."""

import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from dtree.explaining import page
from dtree.explaining.assessment import Assessment
from dtree.explaining.findings import findings_of
from dtree.explaining.outputs import model_of_output, targets_of_output
from dtree.explaining.permutation import permutation_importance
from dtree.explaining.rules import rules
from dtree.explaining.source import is_one_tree, model_of
from dtree.explaining.wording import Names, counted, printable, telling_names
from dtree.model import Model
from dtree.model.held_out import read_held_out
from dtree.model.streams import write_parts
from dtree.parameters import NONE, check_parameters, instance

MOST_COLUMNS = 10
# The rules of a larger tree are too long to read, so it is summarised as an ensemble is.
_MOST_EXACT_LEAVES = 32
_TEXT_WIDTH = 100
_PLAIN_TITLE = "Model report"
_PLAIN_TARGETS = ("y", "target", "label", "class")


class Importance(NamedTuple):
    """How far the score falls when a column is shuffled."""

    column: str
    mean: float
    std: float


class Document(ABC):
    """A notebook shows its page, and `print` its text."""

    @property
    @abstractmethod
    def html(self) -> str:
        """The whole page. It has no script, and loads nothing."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page as an HTML file, which is replaced whole or not at all."""
        write_parts(path, [self.html.encode()])

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width:100%;height:48rem;border:0"
        return f'<iframe sandbox title="Model report" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


class Report(Document):
    """What `report` returns for one output. A notebook shows its page, and `print` its text.

    `save(path)` writes that page as an HTML file, and `html` is its text.

    Attributes
    ----------
    summary : str
        The main score beside the baseline's, in two sentences.
    scores : list of Score
        Each has a `name`, the `model`'s value and the `baseline`'s.
    findings : list of Finding
        Each has a `kind`, a `title`, its `evidence`, a `next_step` and the `columns` concerned.
    importances : list of Importance
        Every column, the most important first.
    rules : Rules
        Those of a small tree, or else of a summary.
    """

    def __init__(self, test: Assessment, X: Any, y: Any, title: str, n_jobs: int | None) -> None:
        self.title, self.test = title, test
        fitted, names = test.model, test.names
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
        falls = permutation_importance(fitted, X, y, scoring=scoring, random_state=0, n_jobs=n_jobs)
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
        return page.render(self.title, [self])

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
            [self.rules.text(page.MOST_RULES, brief=True)],
        ]
        return "\n\n".join(map("\n".join, sections))

    __repr__ = __str__


class Reports(Document, Sequence[Report]):
    """What `report` returns for several outputs: a `Report` for each, and all on one page to `save`."""

    def __init__(self, reports: list[Report], title: str) -> None:
        self._reports, self.title = reports, title

    def __len__(self) -> int:
        return len(self._reports)

    def __getitem__(self, index: Any) -> Any:
        return self._reports[index]

    @property
    def html(self) -> str:
        return page.render(self.title, self)

    def __str__(self) -> str:
        return f"\n\n{'-' * _TEXT_WIDTH}\n\n".join(map(str, self))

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
) -> Report | Reports:
    """Judges a model on rows that it has not seen, for a reader who does not write code.

    The report has scores beside a trivial baseline, findings that question the model, its mistakes, the
    columns that matter, its main rules and a picture. `save(path)` writes it as one self-contained HTML page.

    Parameters
    ----------
    model : estimator or Model
        With several outputs, each gets a report of its own.
    X, y : table and targets
        Rows that the model was not fitted on.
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
    fitted, n_jobs = model_of(model), getattr(model, "n_jobs", None)
    title = printable(title) if title else None

    def judged(alone: Model, targets: Any, labels: Any, heading: str) -> Report:
        if labels is None:
            target = _name_of(targets)
            labels = telling_names(alone, f"{target} =" if target else "class")
        test = Assessment(alone, Names(alone, feature_names, labels), X, targets, fitted.n_outputs > 1)
        return Report(test, X, targets, heading, n_jobs)

    if fitted.n_outputs == 1:
        target = _name_of(y)
        is_telling = target is not None and target.lower() not in _PLAIN_TARGETS
        return judged(
            fitted, y, class_names, title or (f"Predicting {target}" if is_telling else _PLAIN_TITLE)
        )

    read_held_out(fitted, X, y, None)  # refuses a y of another shape
    given = None if class_names is None else Names(fitted, None, class_names).classes
    reports = []
    for output in range(fitted.n_outputs):
        targets = targets_of_output(y, output)
        target = _name_of(targets) or f"output {output}"
        heading = f"{title}: {target}" if title else f"Predicting {target}"
        reports.append(
            judged(model_of_output(fitted, output), targets, given[output] if given else None, heading)
        )
    return Reports(reports, title or _PLAIN_TITLE)


def _name_of(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return printable(name) if isinstance(name, str) and name else None
