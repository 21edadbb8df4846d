"""Pictures on matplotlib's axes. Each function takes an `ax`, or makes one, and returns it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dtree.explaining.conditions import BRIEF_DIGITS
from dtree.explaining.diagrams import MOST_LEAVES, cards_of
from dtree.explaining.importance import impurity_importance
from dtree.explaining.scene import INK, LINE, MUTED, PALETTE, TRACK, clipped, draw
from dtree.explaining.source import model_of
from dtree.explaining.wording import Names, counted, names_or
from dtree.extras import require
from dtree.parameters import NONE, check_parameters, integer, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = MOST_LEAVES,
    feature_names: Any = None,
    class_names: Any = None,
    filled: bool = True,
    rounded: bool = True,
    impurity: bool = False,
    proportion: bool = False,
    fontsize: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draws a tree from left to right, with each condition on its edge and a bar of classes in each box.

    Parameters
    ----------
    decision_tree : estimator or Model
    max_depth, max_leaves : int or None
        Past either limit, branches are folded into one box each: those that gain least first.
    feature_names, class_names : sequence of str, optional
        As in `export_text`.
    filled, rounded : bool
        Whether leaves are tinted by their prediction, and boxes have round corners.
    impurity, proportion : bool
        Whether boxes show their impurity, and their share of the rows in place of the count.
    fontsize : float, optional
        The largest text, in points. Text always shrinks to fit its box.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> from dtree import DecisionTreeClassifier
    >>> ax = plot_tree(DecisionTreeClassifier().fit([[1], [8]], ["low", "high"]), feature_names=["dose"])
    >>> "dose" in [text.get_text() for text in ax.texts]
    True
    """
    check_parameters("plot_tree", locals(), {"fontsize": [NONE, number(1)]})
    scene = draw(cards_of("plot_tree", locals(), BRIEF_DIGITS))
    require("matplotlib", "plot")
    from dtree.explaining.canvas import paint

    return paint(scene, ax, fontsize or math.inf)


def plot_importance(
    source: Any, *, max_columns: int | None = 20, feature_names: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Bars for the columns that matter most.

    `source` is the result of `permutation_importance`, drawn with its standard deviations, or a fitted model,
    for its decrease in impurity.

    Examples
    --------
    >>> from dtree import DecisionTreeRegressor
    >>> ax = plot_importance(DecisionTreeRegressor().fit([[0, 1], [0, 8]], [1, 2]), feature_names=["a", "b"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a']
    """
    check_parameters("plot_importance", locals(), {"max_columns": [NONE, integer(1)]})
    if isinstance(source, Mapping):
        if "importances_mean" not in source:
            raise ValueError(f"plot_importance draws one score at a time. Pass one of {list(source)}.")
        sizes, spreads = source["importances_mean"], source["importances_std"]
        own = source.get("feature_names", [f"feature_{index}" for index in range(len(sizes))])
        names, meaning = names_or("feature_names", feature_names, own), "Fall in score when shuffled"
    else:
        model = model_of(source)
        sizes, spreads = impurity_importance(model), None
        names, meaning = Names(model, feature_names).columns, "Share of the fall in impurity (training rows)"
    require("matplotlib", "plot")
    from dtree.explaining.canvas import PLAIN_TEXT, axes_or_new

    order = np.argsort(-sizes, kind="stable")[:max_columns]
    ax = axes_or_new(ax, (6.5, 0.9 + 0.3 * len(order)))
    errors = None if spreads is None else spreads[order]
    ax.barh(range(len(order)), sizes[order], 0.66, xerr=errors, color=PALETTE[0], ecolor=INK)
    ax.set_yticks(range(len(order)), [clipped(names[index]) for index in order], **PLAIN_TEXT)
    ax.set_ylim(len(order) - 0.4, -0.6)
    ax.axvline(0, color=LINE, linewidth=1)
    ax.set_xlabel(meaning + (f"\n{len(order)} of {len(sizes):,} columns" if len(order) < len(sizes) else ""))
    return _tidy(ax, grid="x")


def plot_pruning(tree: Any, *, ax: "Axes | None" = None) -> "Axes":
    """A cross-validated tree's loss against its number of leaves, with the size that it chose.

    Examples
    --------
    >>> from dtree import DecisionTreeRegressorCV
    >>> tree = DecisionTreeRegressorCV(cv=3).fit([[1], [2], [8], [9]] * 6, [10, 10, 30, 30] * 6)
    >>> plot_pruning(tree).get_legend().get_texts()[-1].get_text()
    'Chosen: 2 leaves'
    """
    model = model_of(tree)
    if not hasattr(tree, "cv_results_"):
        raise TypeError(
            "plot_pruning draws the cv_results_ of a DecisionTreeClassifierCV or DecisionTreeRegressorCV, "
            f"which this {type(tree).__name__} does not have. Fit one of those."
        )
    require("matplotlib", "plot")
    from dtree.explaining.canvas import axes_or_new, count_on_log_axis

    leaves, loss, error = (tree.cv_results_[key] for key in ("leaves", "mean_loss", "standard_error"))
    chosen = np.argmin(abs(tree.cv_results_["alpha"] - tree.ccp_alpha_))
    ax = axes_or_new(ax, (6.5, 4))
    ax.plot(leaves, loss, color=PALETTE[0], label="Loss on rows held out")
    ax.fill_between(
        leaves, loss - error, loss + error, color=PALETTE[0], alpha=0.15, lw=0, label="± standard error"
    )
    size = counted(model.trees[0].n_leaves, "leaf", "leaves")
    ax.plot(leaves[chosen], loss[chosen], "o", color=PALETTE[1], markersize=9, label=f"Chosen: {size}")
    count_on_log_axis(ax)
    ax.set(xlabel="Leaves", ylabel="Cross-validated loss (lower is better)")
    ax.legend(edgecolor="none", framealpha=1)
    return _tidy(ax, grid="y")


def _tidy(ax: "Axes", grid: Any) -> "Axes":
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(LINE)
    ax.tick_params(which="both", color=MUTED, left=False)
    ax.grid(axis=grid, color=TRACK)
    ax.set_axisbelow(True)
    return ax
