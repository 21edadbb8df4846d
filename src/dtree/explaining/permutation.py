"""How much a model's score falls when a column is shuffled."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, _safe_indexing, check_random_state

from dtree.engine.shuffles import Shuffler
from dtree.engine.threads import thread_count
from dtree.explaining.out_of_bag import bags_of
from dtree.explaining.scoring import scorer_of
from dtree.explaining.source import model_of
from dtree.model import Model
from dtree.model.held_out import read_held_out
from dtree.parameters import FLAG, NONE, NONZERO_INTEGER, check_parameters, instance, integer
from dtree.table import Table
from dtree.table.reader import no_values

_ALLOWED = {
    "n_repeats": [integer(1)],
    "oob": [FLAG],
    "random_state": [NONE, integer(0, 2**32 - 1), instance("a RandomState", np.random.RandomState)],
    "n_jobs": [NONE, NONZERO_INTEGER],
}


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    n_repeats: int = 5,
    scoring: Any = None,
    oob: bool = False,
    random_state: Any = None,
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """How far the score falls when each column in turn is shuffled. A category is one column.

    With the same `random_state`, the shuffles are those of scikit-learn's function of this name.

    Parameters
    ----------
    model : fitted dtree estimator, or a Model
    X, y : rows that the model has not seen, or with `oob=True` the very rows that it was fitted on
    n_repeats : int
        How often each column is shuffled.
    scoring : str, scorer, list, dict or None
        As in scikit-learn. None is accuracy for classes and R² for regression.
    oob : bool
        Predicts each training row with the trees of a forest that did not draw it, so no test set is needed.
    random_state : int, RandomState or None
    sample_weight : a weight for each row in the score, or None
    n_jobs : int or None
        Threads. None follows the estimator. The result is the same.

    Returns
    -------
    A Bunch of `importances` (columns by repeats), `importances_mean`, `importances_std` and `feature_names`,
    with the columns in their order at fit. For several scores, a dict of these.

    Examples
    --------
    >>> import numpy as np
    >>> from dtree import RandomForestClassifier
    >>> X = np.random.default_rng(0).random((500, 2))
    >>> y = X[:, 1] > 0.5
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    >>> result = permutation_importance(forest, X, y, oob=True, random_state=0)
    >>> abs(result.importances_mean).round(1).tolist()
    [0.0, 0.5]
    """
    check_parameters("permutation_importance", locals(), _ALLOWED)
    fitted = model_of(model)
    data, codes = read_held_out(fitted, X, y, sample_weight)
    is_scored = np.ones(len(codes), bool) if data.weights is None else data.weights > 0
    held_out, n_trees = None, np.array(len(fitted.trees))
    if oob:
        is_scored, held_out, n_trees = bags_of(model, data.table, codes, is_scored)
    if not is_scored.all():
        weights = None if data.weights is None else data.weights[is_scored]
        data = data._replace(table=data.table.take(is_scored), y=data.y[is_scored], weights=weights)
        codes = codes[is_scored]
        if not isinstance(scoring, str | None):  # only the user's own scorers look at X
            X = _safe_indexing(X, np.flatnonzero(is_scored))

    score = scorer_of(fitted, scoring, X, data, codes)
    orders = _orders(len(codes), n_repeats, random_state)
    n_threads = thread_count(n_jobs or getattr(model, "n_jobs", None))
    # The Shuffler needs a sum of trees, and changes one of their columns at a time.
    if fitted.combine == "median" or fitted.schema.derived:
        baseline = score(fitted.combined(data.table, n_threads), None)
        tables = _shuffled(fitted, data.table, orders)
        scores = {place: score(fitted.combined(table, n_threads), None) for place, table in tables}
    else:
        divisors = n_trees * (fitted.divisor / len(fitted.trees))

        def score_sums(sums: NDArray[np.float64]) -> Any:
            if fitted.is_mean:
                return score(sums / divisors, None)
            scores = fitted.base + sums
            return score(fitted.finish(scores), scores)

        shuffler = Shuffler(fitted.addends, fitted.n_scores, data.table, held_out, n_threads)
        scores = {(column, repeat): score_sums(sums) for column, repeat, sums in shuffler.shuffled(orders)}
        baseline = score_sums(shuffler.unshuffled())

    names = np.array([column.name for column in fitted.schema.columns], object)

    def summary(pick: Callable[[Any], float]) -> Bunch:
        importances = np.zeros((len(names), n_repeats))
        for place, each in scores.items():
            importances[place] = pick(baseline) - pick(each)
        mean, spread = importances.mean(axis=1), importances.std(axis=1)
        return Bunch(
            importances_mean=mean, importances_std=spread, importances=importances, feature_names=names
        )

    return (
        {key: summary(itemgetter(key)) for key in baseline} if isinstance(baseline, dict) else summary(float)
    )


def _shuffled(
    model: Model, table: Table, orders: Iterator[NDArray[np.intp]]
) -> Iterator[tuple[tuple[int, int], Table]]:
    """Each column and repeat, and the table with that shuffle. Derived columns follow their sources."""
    asked = {index: table.column(index) for index in model.columns_asked}
    unread = no_values(table.n_rows)
    columns = [asked.get(index, unread) for index in range(model.n_features_in_)]
    for repeat, order in enumerate(orders):
        for index, values in asked.items():
            shuffled = [*columns[:index], values[order], *columns[index + 1 :]]
            yield (index, repeat), model.schema.with_derived(Table(table.n_rows, shuffled))


def _orders(n_rows: int, n_repeats: int, random_state: Any) -> Iterator[NDArray[np.intp]]:
    """The row that each row takes its value from. scikit-learn shuffles its last shuffle again."""
    generator = np.random.RandomState(check_random_state(random_state).randint(2**31, dtype=np.int64))
    order, step = np.arange(n_rows), np.arange(n_rows)
    for _ in range(n_repeats):
        generator.shuffle(step)
        order = order[step]
        yield order
