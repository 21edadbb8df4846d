"""How much each column adds to each prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.explaining.source import model_of
from dtree.model import Model
from dtree.parameters import NONE, NONZERO_INTEGER, check_parameters
from dtree.table import Table
from dtree.table.derived import to_sources


def shap_values(model: Any, X: Any, *, n_jobs: int | None = None) -> tuple[Any, NDArray[np.float64]]:
    """Exact path-dependent Shapley values: `base + values.sum(axis=1)` is the raw prediction.

    That is `predict` for a regressor, `predict_proba` for a tree or a forest of classes, and for a booster
    the sum of its trees before the link function (log-odds, say).

    Parameters
    ----------
    model : estimator or Model
    X : array, data frame or sparse matrix
    n_jobs : int, optional
        The number of threads. By default the estimator's own, or else every core.

    Returns
    -------
    base : float, or an array with a number for each output
        The mean raw prediction over the training rows, as the trees weighed them.
    values : array of rows by columns, and by outputs if there are several
        Each class counts as an output. A column of levels is one column. What a derived column adds goes to
        its sources, in equal shares.

    Examples
    --------
    >>> from dtree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 10, 12])
    >>> base, values = shap_values(tree, [[1, 0]])
    >>> base, values.round(9).tolist()
    (6.0, [[5.0, -1.0]])
    """
    check_parameters("shap_values", locals(), {"n_jobs": [NONE, NONZERO_INTEGER]})
    fitted = model_of(model)
    table = fitted.read(X).dense()  # no larger than the result
    base, values = contributions(fitted, table, n_jobs or getattr(model, "n_jobs", None))
    return (base.item(), values[:, :, 0]) if len(base) == 1 else (base, values)


def contributions(
    model: Model, table: Table, n_jobs: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The base of each output, and rows by the user's columns by outputs."""
    base, values = _of_all_columns(model, table, n_jobs)
    return base, to_sources(values, model.schema.derived, axis=1)


def _of_all_columns(
    model: Model, table: Table, n_jobs: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if model.combine == "median":
        raise ValueError(
            "Shapley values need a sum of trees, but AdaBoostRegressor takes their weighted median. Explain "
            "it with rules(model, X) or permutation_importance, or fit GradientBoostingRegressor."
        )
    shapley, width = model.shapley, model.shapley.width
    if model.is_mean and model.classes is not None and width == 2 and model.n_outputs == 1:
        # What one of two classes gains, the other loses.
        mean, second = shapley.values(table, range(1, 2), n_jobs)
        share, values = mean.item() / len(model.trees), np.empty((*second.shape[:2], 2))
        np.subtract(0, np.divide(second, len(model.trees), values[:, :, 1:]), values[:, :, :1])
        return np.array([1 - share, share]), values
    base, values = shapley.values(table, range(width), n_jobs, turns=model.n_scores // width)
    if model.is_mean:
        base /= model.divisor
        values /= model.divisor
    return model.base + base, values
