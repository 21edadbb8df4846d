"""The gradient boosters: their parameters and defaults."""

from typing import Any, ClassVar

from dtree.learn.base import Regressor
from dtree.learn.boosting import BoostingClassifier, share
from dtree.learn.exact_fit import EXACT_PARAMETERS, BaseGradientBoosting
from dtree.learn.growth import CLASSIFIER_PARAMETERS
from dtree.learn.histogram_fit import HISTOGRAM_PARAMETERS, BaseHistogramBoosting
from dtree.learn.loss_names import CLASS_LOSSES, VALUE_LOSSES
from dtree.parameters import NONE, Allowed


class HistGradientBoostingClassifier(BoostingClassifier, BaseHistogramBoosting):
    """Gradient boosting on binned columns: the fastest ensemble here, and accurate on most tables.

    Parameters
    ----------
    loss : "log_loss", "exponential" or function
        `function(y, raw)` returns the gradient, or a tuple of the gradient and the hessian. `y` numbers the
        classes from 0; `raw` holds log-odds for two classes, and otherwise scores as rows by classes.
    learning_rate : float
        Multiplies every tree's steps.
    max_iter : int
        The most rounds. Each adds a tree, or with over two classes one tree per class.
    max_leaf_nodes : int or None
        The most leaves in a tree, which grows best split first.
    max_depth : int or None
        The most splits between the root and a leaf.
    min_samples_leaf : int
        The fewest rows in a leaf.
    l2_regularization : float
        Added to each leaf's hessian, which shrinks the steps of small leaves.
    max_features : float
        The share of the columns that each node tries.
    subsample : float
        The share of the rows that each round draws.
    max_bins : int
        The most bins per column, up to 255, besides one for missing values. Rarer levels are pooled.
    categorical_features : names, positions or a mask, "from_dtype" or None
        Columns to split as categories, besides those that hold text or have a category dtype.
    monotonic_cst : sequence or dict of -1, 0 or 1, or None
        Per column, whether the second class's probability may only fall or only rise with it.
    interaction_cst : list of groups of columns, "pairwise", "no_interactions" or None
        The columns on the way to a leaf must share a group. Those that no group lists make one more.
    warm_start : bool
        Whether `fit` keeps the rounds that exist, and adds only those that are lacking.
    early_stopping : bool or "auto"
        Whether to stop when the score stalls. "auto" does so above 10,000 rows, or if `fit` gets `X_val`.
    scoring : "loss", a scorer or its name, or None
        What early stopping watches. None is the estimator's `score`.
    validation_fraction : float, int or None
        The share or number of rows held out for early stopping. None watches the training rows.
    n_iter_no_change, tol : int, float
        The score has stalled when this many rounds in a row gain no more than `tol`.
    verbose : int
        Above 0, shows a progress bar.
    random_state : int, RandomState or None
        Seeds the rows held out, and the rows and columns drawn.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight by its label's.
    n_jobs : int or None
        Threads, which work inside each tree. None uses every usable core. The result is the same.

    Attributes
    ----------
    do_early_stopping_ : bool
        Whether the fit watched a score.
    train_score_ : array
        If so, that score of the training rows, before the first round and after each. Higher is better.
    validation_score_ : array
        The same for the validation rows, if there were any.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 20, ["no", "no", "yes", "yes"] * 20
    >>> HistGradientBoostingClassifier().fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    _allowed: ClassVar[Allowed] = {
        **HISTOGRAM_PARAMETERS,
        "loss": CLASS_LOSSES,
        "class_weight": CLASSIFIER_PARAMETERS["class_weight"],
    }

    def __init__(
        self,
        loss: Any = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        subsample: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class HistGradientBoostingRegressor(Regressor, BaseHistogramBoosting):
    """Gradient boosting on binned columns, for numbers.

    Besides these parameters it takes those of `HistGradientBoostingClassifier`, except `class_weight`.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma" or function
        `function(y, raw)` returns the gradient, or a tuple of the gradient and the hessian.
    quantile : float or None
        The quantile to predict, or for "huber" the share of rows whose errors are squared (None is 0.9).
    monotonic_cst : sequence or dict of -1, 0 or 1, or None
        Per column, whether the prediction may only fall or only rise with it.

    Attributes
    ----------
    do_early_stopping_ : bool
        Whether the fit watched a score.
    train_score_ : array
        If so, that score of the training rows, before the first round and after each. Higher is better.
    validation_score_ : array
        The same for the validation rows, if there were any.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 20, [10, 10, 30, 30] * 20
    >>> HistGradientBoostingRegressor().fit(X, y).predict([[0], [12]]).round(2).tolist()
    [10.0, 30.0]
    """

    _allowed: ClassVar[Allowed] = {
        **HISTOGRAM_PARAMETERS,
        "loss": VALUE_LOSSES,
        "quantile": [NONE, share(below_one=True)],
    }

    def __init__(
        self,
        loss: Any = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        subsample: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class GradientBoostingClassifier(BoostingClassifier, BaseGradientBoosting):
    """Gradient boosting over exact splits. Beyond some thousands of rows, the histogram kind is faster.

    Besides these parameters it takes the limits on growth of `DecisionTreeClassifier`, and `loss`,
    `learning_rate`, `subsample`, `warm_start` and `verbose` as `HistGradientBoostingClassifier` does.

    Parameters
    ----------
    n_estimators : int
        The most rounds. Each adds a tree, or with over two classes one tree per class.
    init : estimator, "zero" or None
        What the first round starts from. None is the best constant. With an estimator, the result can only
        be pickled.
    n_iter_no_change, tol : int or None, float
        Stops when a round lowers the loss of the rows held out by `tol` against none of this many rounds
        before it. None never stops early.
    validation_fraction : float
        The share of the rows held out if `n_iter_no_change` is set.
    random_state : int, RandomState or None
        Seeds the rows held out, and the rows and columns drawn.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 5, ["no", "no", "yes", "yes"] * 5
    >>> GradientBoostingClassifier().fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    _allowed: ClassVar[Allowed] = {**EXACT_PARAMETERS, "loss": CLASS_LOSSES}

    def __init__(
        self,
        *,
        loss: Any = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class GradientBoostingRegressor(Regressor, BaseGradientBoosting):
    """Gradient boosting over exact splits, for numbers.

    Besides these parameters it takes those of `GradientBoostingClassifier`.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma" or function
        `function(y, raw)` returns the gradient, or a tuple of the gradient and the hessian.
    alpha : float
        The quantile to predict, or for "huber" the share of rows whose errors are squared.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> GradientBoostingRegressor().fit(X, y).predict([[0], [12]]).round(2).tolist()
    [10.0, 30.0]
    """

    _allowed: ClassVar[Allowed] = {**EXACT_PARAMETERS, "loss": VALUE_LOSSES, "alpha": [share(below_one=True)]}

    def __init__(
        self,
        *,
        loss: Any = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
