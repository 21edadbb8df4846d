"""The forests: their parameters and defaults."""

from typing import Any, ClassVar

from numpy.typing import NDArray

from dtree.learn.base import ModelClassifier, Regressor
from dtree.learn.ensemble import FOREST_PARAMETERS, BaseForest
from dtree.learn.growth import CLASSIFIER_PARAMETERS, REGRESSOR_PARAMETERS
from dtree.learn.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from dtree.parameters import Allowed, words


class ForestClassifier(ModelClassifier, BaseForest):
    """A forest for classes.

    Attributes
    ----------
    oob_decision_function_ : array
        With `oob_score`: each row's class shares out of bag. NaN if every tree drew the row.
    """

    _allowed: ClassVar[Allowed] = {
        **FOREST_PARAMETERS,
        **CLASSIFIER_PARAMETERS,
        "class_weight": [*CLASSIFIER_PARAMETERS["class_weight"], *words("balanced_subsample")],
        "voting": words("soft", "hard"),
    }


class ForestRegressor(Regressor, BaseForest):
    """A forest for values.

    Attributes
    ----------
    oob_prediction_ : array
        With `oob_score`: each row's prediction out of bag. NaN if every tree drew the row.
    """

    _allowed: ClassVar[Allowed] = {**FOREST_PARAMETERS, **REGRESSOR_PARAMETERS}

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[NDArray[Any], NDArray[Any]]:
        """Bounds `(low, high)`, shaped like `predict(X)`, that hold the target for this share of new rows.

        They are calibrated on out-of-bag rows, so the forest needs `bootstrap=True`. They are wider where the
        trees disagree, and for kinds of rows whose errors were larger.

        Examples
        --------
        >>> import numpy as np
        >>> X, noise = np.random.default_rng(0).random((2, 2000, 1))
        >>> forest = RandomForestRegressor(min_samples_leaf=20, random_state=0).fit(X, (X * noise).ravel())
        >>> low, high = forest.predict_interval([[0.1], [0.9]])
        >>> (high - low).round(1).tolist()
        [0.1, 0.8]
        """
        return self._model.predict_interval(X, coverage, self.n_jobs)


class RandomForestClassifier(ForestClassifier):
    """Classification trees, each grown on a bootstrap sample and trying random columns at every node.

    Besides these parameters it takes those of `DecisionTreeClassifier`, except `splitter`.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree draws its rows with replacement, in proportion to their weights, or takes all.
    max_samples : int, float or None
        Draws per tree. A float is a share of the rows with weight; None is as many as there are.
    oob_score : bool or function
        Whether to predict each row by the trees that did not draw it, and score that as `oob_score_`: by
        accuracy (R squared for regression), or by `function(y_true, y_predicted)`.
    warm_start : bool
        Whether `fit` keeps the trees that exist, and adds to them up to `n_estimators`.
    verbose : int
        Above 0, shows a progress bar.
    class_weight : dict, list of dicts, "balanced", "balanced_subsample" or None
        Multiplies each row's weight by its label's. "balanced" gives every class the same total, and
        "balanced_subsample" does so within each tree's sample.
    random_state : int, RandomState or None
        Seeds the rows, columns and cuts that the trees draw.
    voting : "soft" or "hard"
        Whether to average the trees' probabilities, or count each tree's choice as one vote.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 5, ["no", "no", "yes", "yes"] * 5
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    _tree_class = DecisionTreeClassifier
    _random_cuts = False

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Any = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        voting: str = "soft",
    ) -> None:
        self._keep(locals())


class RandomForestRegressor(ForestRegressor):
    """The mean of regression trees, each grown on a bootstrap sample.

    It takes the parameters of `DecisionTreeRegressor` except `splitter`, and those of
    `RandomForestClassifier` except `class_weight` and `voting`.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> RandomForestRegressor(random_state=0).fit(X, y).predict([[0], [12]]).tolist()
    [10.0, 30.0]
    """

    _tree_class = DecisionTreeRegressor
    _random_cuts = False

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep(locals())


class ExtraTreesClassifier(ForestClassifier):
    """Like `RandomForestClassifier`, but a column offers one random cut, and by default a tree has every row.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 5, ["no", "no", "yes", "yes"] * 5
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    _tree_class = ExtraTreeClassifier
    _random_cuts = True

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Any = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        voting: str = "soft",
    ) -> None:
        self._keep(locals())


class ExtraTreesRegressor(ForestRegressor):
    """Like `RandomForestRegressor`, but a column offers one random cut, and by default a tree has every row.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> ExtraTreesRegressor(random_state=0).fit(X, y).predict([[0], [12]]).tolist()
    [10.0, 30.0]
    """

    _tree_class = ExtraTreeRegressor
    _random_cuts = True

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep(locals())
