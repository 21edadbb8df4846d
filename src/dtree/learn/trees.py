"""The single trees: their parameters and defaults."""

from typing import Any, ClassVar

from sklearn.utils.metadata_routing import UNUSED

from dtree.learn.base import ModelClassifier, Regressor
from dtree.learn.growth import CLASSIFIER_PARAMETERS, REGRESSOR_PARAMETERS
from dtree.learn.single import TREE_PARAMETERS, BaseTree
from dtree.parameters import Allowed


class DecisionTreeClassifier(ModelClassifier, BaseTree):
    """A classification tree with exact splits, on numbers, text, categories, dates and missing values.

    Parameters
    ----------
    criterion : "gini", "entropy", "log_loss" or function
        The impurity to reduce. A function maps class shares, candidates by classes, to an impurity each.
    splitter : "best" or "random"
        Whether a column offers its best cut or a random one.
    max_depth : int or None
        The most splits between the root and a leaf.
    min_samples_split : int or float
        The fewest rows in a node that splits. A float is a share of the rows with weight.
    min_samples_leaf : int or float
        The fewest rows in a leaf. A float is a share of the rows with weight.
    min_weight_fraction_leaf : float
        The smallest share of the total weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        How many columns a node tries, drawn at random. None tries all.
    random_state : int, RandomState or None
        Seeds the random columns and cuts. A tree that tries every column's best cut needs none.
    max_leaf_nodes : int or None
        Grows the best split first, up to this many leaves.
    min_impurity_decrease : float
        The least that a split must lower the whole tree's weighted impurity.
    class_weight : dict, list of dicts, "balanced" or None
        Multiplies each row's weight by its label's. "balanced" gives every class the same total.
    ccp_alpha : float
        Prunes the branches that lower the impurity by no more than this per leaf.
    monotonic_cst : sequence of -1, 0 or 1, or None
        Per column, whether the second class's probability may only fall or only rise with it.
    categorical_features : names, positions or a mask, or None
        Columns to split as categories, besides those that hold text or have a category dtype.
    n_jobs : int or None
        Threads. None uses every usable core, capped by OMP_NUM_THREADS. The result is the same.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 5, ["no", "no", "yes", "yes"] * 5
    >>> DecisionTreeClassifier().fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}
    _allowed: ClassVar[Allowed] = {**TREE_PARAMETERS, **CLASSIFIER_PARAMETERS}

    def __init__(
        self,
        *,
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
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Rows by classes, in the order of `classes_`; for several outputs, a list of these."""
        return super().predict_proba(X)


class DecisionTreeRegressor(Regressor, BaseTree):
    """A regression tree with exact splits, on numbers, text, categories, dates and missing values.

    Besides these parameters it takes those of `DecisionTreeClassifier`, except `class_weight`.

    Parameters
    ----------
    criterion : "squared_error", "poisson" or "absolute_error"
        The impurity to reduce. Leaves predict the mean, or under "absolute_error" the median.
    monotonic_cst : sequence of -1, 0 or 1, or None
        Per column, whether the prediction may only fall or only rise with it.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> DecisionTreeRegressor().fit(X, y).predict([[0], [12]]).tolist()
    [10.0, 30.0]
    """

    _allowed: ClassVar[Allowed] = {**TREE_PARAMETERS, **REGRESSOR_PARAMETERS}

    def __init__(
        self,
        *,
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
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that by default tries one random cut in each of a few random columns.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 5, ["no", "no", "yes", "yes"] * 5
    >>> ExtraTreeClassifier(random_state=0).fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        *,
        criterion: Any = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that by default tries one random cut in each column.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 5, [10, 10, 30, 30] * 5
    >>> ExtraTreeRegressor(random_state=0).fit(X, y).predict([[0], [12]]).tolist()
    [10.0, 30.0]
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Any = None,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
