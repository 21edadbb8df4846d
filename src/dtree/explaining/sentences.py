"""One prediction, in a few sentences."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.explaining.outline import Outline
from dtree.explaining.shap import contributions
from dtree.explaining.source import is_one_tree, model_of
from dtree.explaining.wording import Names, amount, cell, counted, percent, telling_names
from dtree.model import Model
from dtree.parameters import check_parameters, integer
from dtree.table import Table

# A contribution below this share of the largest is not worth a line.
_NEGLIGIBLE = 0.01
# What a booster's trees add up, by its link.
_SCORE_NAMES = {
    "exp": "the logarithm of the prediction",
    "logistic": "the log-odds",
    "double_logistic": "half the log-odds",
    "softmax": "the evidence for that class",
}


def explain(
    model: Any, row: Any, *, max_columns: int = 4, feature_names: Any = None, class_names: Any = None
) -> str:
    """Why one row gets its prediction: a tree's path, or an ensemble's largest Shapley values.

    For AdaBoostRegressor it is the path in the tree whose answer is the weighted median.

    Parameters
    ----------
    model : estimator or Model
    row : dict of raw values, sequence, row of a data frame, or a table of one row
    max_columns : int
        How many columns to name for an ensemble.
    feature_names, class_names : sequence of str, optional
        As in `export_text`.

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[20], [25], [30], [60]], ["stays", "stays", "stays", "leaves"])
    >>> print(explain(tree, [33], feature_names=["age"]))
    The model predicts stays, because:
      - age is 33, which meets the condition age <= 45 (or missing).
    In training, 3 rows (75% of all) took this path, and 100% of them were stays.
    """
    check_parameters("explain", locals(), {"max_columns": [integer(1)]})
    fitted = model_of(model)
    if class_names is None and fitted.n_outputs == 1:
        class_names = telling_names(fitted, "class")
    names, table = Names(fitted, feature_names, class_names), _read(fitted, row)
    # Beside a threshold, a rounded value could seem to lie on the wrong side.
    digits = 15 if is_one_tree(fitted) or fitted.combine == "median" else 6
    facts = [
        f"{name} is {cell(column, float(table.column(index)[0]), digits)}"
        for index, (name, column) in enumerate(zip(names.all_columns, fitted.schema.all_columns, strict=True))
    ]
    if is_one_tree(fitted):
        return _by_path(Outline(fitted, names), table, facts)
    if fitted.combine == "median":
        return _by_median(fitted, names, table, facts)
    return _by_contributions(fitted, names, table, facts, max_columns)


def _read(model: Model, row: Any) -> Table:
    shape: Any = getattr(row, "shape", ())
    if len(shape) != 2:
        values = row.toarray() if hasattr(row, "toarray") else row
        return Table(1, model.schema.read_row(values)[np.newaxis])
    if shape[0] != 1:
        raise ValueError(f"explain takes one row, not {shape[0]:,}. For many, call shap_values.")
    return model.read(row).dense()


def _by_path(outline: Outline, table: Table, facts: list[str]) -> str:
    nodes, leaf = outline.nodes, int(outline.model.leaves(table)[0, 0])
    # The row's rule ends where the class is settled.
    is_settled, node = outline.settled(), 0
    while not is_settled[node]:
        node = int(nodes.right[node] if leaf >= nodes.right[node] else nodes.left[node])
    path, outcome = outline.path_to(node), outline.outcome(node, digits=6)
    lines = [f"The model predicts {outcome}{', because:' if path else ' for every row.'}"]
    for column, region in path.items():
        phrase = outline.phrase(column, region, most_levels=8)
        is_obvious = f"{phrase.name} {phrase.test}" == facts[column]
        lines.append(f"  - {facts[column]}{'' if is_obvious else f', which meets the condition {phrase}'}.")

    share = percent(nodes.n_rows[node] / nodes.n_rows[0])
    support = f"In training, {counted(int(nodes.n_rows[node]))} ({share} of all) took this path"
    if (purity := outline.purity(node)) is None:
        support += f". For all rows together the prediction would be {outline.outcome(0, digits=6)}."
    elif nodes.n_rows[node] == 1:
        support += "."
    else:
        support += f", and {percent(purity)} of them{' by weight' * outline.is_weighted} were {outcome}."
    return "\n".join([*lines, support])


def _by_median(model: Model, names: Names, table: Table, facts: list[str]) -> str:
    """A weighted median is the answer of one of the trees, so that tree's path is the reason."""
    trees = [model.member(tree) for tree in model.trees]
    answers = np.array([tree.combined(table).item() for tree in trees])
    middle = trees[abs(answers - model.combined(table).item()).argmin()]
    opening = f"Of {counted(len(trees), 'tree')}, the one with the middle answer, by weight, decides."
    return f"{opening}\n{_by_path(Outline(middle, names), table, facts)}"


def _by_contributions(model: Model, names: Names, table: Table, facts: list[str], max_columns: int) -> str:
    base, (values,) = contributions(model, table, 1)
    answer = model.combined(table)[0]
    paragraphs = []
    for output in range(model.n_outputs):
        if names.classes:
            shares = model.by_output(answer)[output]
            chosen = int(shares.argmax())
            label, place = names.classes[output][chosen], sum(model.widths[:output]) + chosen
            opening = f"predicts {label}, with a probability of {percent(shares[chosen])}."
        else:
            chosen, place, opening = 1, output, f"predicts {amount(answer[output], 6)}."
        # Two classes may share one score, which speaks for the second.
        sign, place = (2 * chosen - 1, 0) if len(base) < len(answer) else (1, place)
        start, effects = sign * base[place], sign * values[:, place]

        scale = None if model.is_mean else _SCORE_NAMES.get(model.link)
        if scale:
            typical = f"It adds up a score ({scale}), which starts at {amount(start, 3)}"
        else:
            typical = (
                f"For an average row that would be {percent(start) if names.classes else amount(start, 6)}"
            )
        subject = "The model" if model.n_outputs == 1 else f"For output {output}, the model"
        lines = _effects(effects, facts, max_columns, in_points=bool(names.classes) and not scale)
        ending = ". In this row:" if lines else ", and no column changes it."
        paragraphs.append("\n".join([f"{subject} {opening} {typical}{ending}", *lines]))
    return "\n\n".join(paragraphs)


def _effects(effects: NDArray[np.float64], facts: list[str], max_columns: int, in_points: bool) -> list[str]:
    def change(effect: float, plural: bool = False) -> str:
        size = f"{amount(100 * abs(effect), 2)} percentage points" if in_points else amount(abs(effect), 3)
        return f"{'raise' if effect > 0 else 'lower'}{'' if plural else 's'} it by {size}"

    sizes = abs(effects)
    order = [index for index in np.argsort(-sizes, kind="stable") if sizes[index] > 1e-12 * sizes.max()]
    named = [index for index in order[:max_columns] if sizes[index] >= _NEGLIGIBLE * sizes.max()]
    lines = [f"  - {facts[index]}, which {change(effects[index])}." for index in named]
    if len(rest := order[len(named) :]) == 1:
        lines.append(f"  - One other column {change(effects[rest].sum())}.")
    elif rest:
        lines.append(f"  - {len(rest):,} other columns together {change(effects[rest].sum(), plural=True)}.")
    return lines
