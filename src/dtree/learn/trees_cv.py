"""The trees that prune themselves: their parameters and defaults."""

from typing import Any, ClassVar

from dtree.learn.cross_validated import CV_PARAMETERS, BaseTreeCV
from dtree.learn.growth import CLASSIFIER_PARAMETERS, REGRESSOR_PARAMETERS
from dtree.learn.node_loss import CLASS_LOSSES, VALUE_LOSSES
from dtree.learn.trees import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.parameters import Allowed, words


class DecisionTreeClassifierCV(BaseTreeCV, DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that chooses its `ccp_alpha` by cross-validation.

    It takes these parameters in place of `ccp_alpha`.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test) rows
        As in scikit-learn: a number gives stratified folds of neighbouring rows, without shuffling.
    rule : "1se" or "min"
        The smallest tree whose mean loss is within one standard error of the least, or has the least.
    loss : "brier" or "error"
        The Brier score as `brier_score_loss` defines it, or the share of wrong labels. Rows weigh what they
        do in training, `class_weight` included.

    Examples
    --------
    >>> X, y = [[value] for value in range(20)] * 5, [value > 9 for value in range(20)] * 5
    >>> X, y = [*X, [3.5]], [*y, True]  # and one stray label
    >>> DecisionTreeClassifier().fit(X, y).get_n_leaves(), DecisionTreeClassifierCV().fit(X, y).get_n_leaves()
    (4, 2)
    """

    _plain_class = DecisionTreeClassifier
    _allowed: ClassVar[Allowed] = {**CV_PARAMETERS, **CLASSIFIER_PARAMETERS, "loss": words(*CLASS_LOSSES)}

    def __init__(
        self,
        *,
        cv: Any = 10,
        rule: str = "1se",
        loss: str = "brier",
        criterion: Any = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class DecisionTreeRegressorCV(BaseTreeCV, DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that chooses its `ccp_alpha` by cross-validated squared error.

    It takes these parameters in place of `ccp_alpha`, and `rule` as `DecisionTreeClassifierCV` does.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test) rows
        A number cuts the rows into runs of neighbours: if they are sorted, pass `KFold(10, shuffle=True)`.
    loss : "squared_error"
        What the folds are scored by.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((200, 1))
    >>> DecisionTreeRegressorCV().fit(X, 10 * (X[:, 0] > 0.5) + rng.normal(size=200)).get_n_leaves()
    2
    """

    _plain_class = DecisionTreeRegressor
    _allowed: ClassVar[Allowed] = {**CV_PARAMETERS, **REGRESSOR_PARAMETERS, "loss": words(*VALUE_LOSSES)}

    def __init__(
        self,
        *,
        cv: Any = 10,
        rule: str = "1se",
        loss: str = "squared_error",
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
