"""The AutoBoost estimators."""

import math
import time
from typing import Any, ClassVar, Self

from dtree.engine.losses import Floats
from dtree.engine.threads import thread_count
from dtree.learn.auto.budget import Budget
from dtree.learn.auto.members import blended
from dtree.learn.auto.refit import refitted
from dtree.learn.auto.task import task_of
from dtree.learn.auto.trials import chosen_trials
from dtree.learn.base import COMMON_PARAMETERS, ModelClassifier, Regressor
from dtree.learn.growth import columns_tried, seed_of
from dtree.learn.progress import Bar
from dtree.learn.staged import OneOutputEstimator
from dtree.model import Model
from dtree.model.links import decisions
from dtree.parameters import FLAG, NONE, Allowed, integer, number

# The rest of a time limit is kept for putting the model together.
_WORKING_SHARE = 0.93


class BaseAutoBoost(OneOutputEstimator):
    """Tries a few kinds of histogram booster, and blends those that do well into one Model."""

    _allowed: ClassVar[Allowed] = {
        **COMMON_PARAMETERS,
        "time_limit": [NONE, number(0)],
        "verbose": [integer(0), FLAG],
    }
    _accepts_sparse = False  # every row has a bin in every column

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        categorical_features: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from an array or a data frame."""
        began = time.monotonic()
        self._check_parameters()
        data = self._read(X, y, sample_weight, self.categorical_features)
        self._require_one_output(data, y)
        columns_tried(None, data.schema)  # refuses a table of nothing but identifiers
        task = task_of(data, seed_of(self.random_state))
        deadline = math.inf if self.time_limit is None else began + _WORKING_SHARE * float(self.time_limit)
        with Bar(desc=type(self).__name__, unit=" rounds", disable=not self.verbose) as progress:
            budget = Budget(task, deadline, thread_count(self.n_jobs), progress.update)
            schema, trees, base = blended(data.schema, refitted(task, budget, chosen_trials(task, budget)))
        self._adopt(Model(schema, trees, data.classes, 1, "sum", task.loss.link, base))
        return self


class AutoBoostClassifier(ModelClassifier, BaseAutoBoost):
    """The most accurate learner here, with nothing to tune.

    It tries a few kinds of histogram booster on held-out rows, with and without derived columns, and fits the
    best blend of them again on all rows.

    Parameters
    ----------
    time_limit : float or None
        The most seconds that `fit` may take, though it always reads the table and fits one round. A limit
        that cuts the work short makes the result depend on the machine's speed. With None the work follows
        from the table.
    categorical_features : names, positions or a mask, or None
        Columns to split as categories, besides those that hold text or have a category dtype.
    random_state : int, RandomState or None
        Seeds the rows held out, and the columns and cuts drawn.
    n_jobs : int or None
        Threads. None uses every usable core. The result is the same.
    verbose : int
        Above 0, shows a count of the rounds.

    Examples
    --------
    >>> X, y = [["red", 1], ["red", 2], ["blue", 8], ["blue", 9]] * 20, ["no", "no", "yes", "yes"] * 20
    >>> AutoBoostClassifier().fit(X, y).predict([["blue", 9]]).tolist()
    ['yes']
    """

    def decision_function(self, X: Any) -> Floats:
        """The scores before the link: log-odds for two classes, and otherwise rows by classes."""
        return decisions(self._model.scores(self._model.read_asked(X), self.n_jobs), "sum")


class AutoBoostRegressor(Regressor, BaseAutoBoost):
    """The most accurate learner here, with nothing to tune, for numbers. It minimises squared error.

    The parameters are those of `AutoBoostClassifier`.

    Examples
    --------
    >>> X, y = [[1], [2], [8], [9]] * 20, [10, 10, 30, 30] * 20
    >>> AutoBoostRegressor().fit(X, y).predict([[0], [12]]).round(1).tolist()
    [10.0, 30.0]
    """
