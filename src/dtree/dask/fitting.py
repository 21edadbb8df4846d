"""Hands an estimator to the fit of its family."""

import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from distributed import Client

from dtree.dask.boosting import fit_boosting
from dtree.dask.cluster import Cluster
from dtree.dask.forests import fit_forest
from dtree.learn.boosters import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from dtree.learn.ensemble import BaseForest

Estimator = TypeVar("Estimator")


def fit(
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None, client: Client | None = None
) -> Estimator:
    """Fits a forest or a histogram booster on a cluster.

    Parameters
    ----------
    estimator : estimator
        A dtree random forest, extra trees or histogram gradient boosting, for classes or for values.
    X : Dask frame, Dask array or local table
        The rows. A Dask collection is read a few times over, and is never brought to the client.
    y : Dask collection or local array
        The targets. They match the rows by position, however they are partitioned.
    sample_weight : Dask collection, local array or None
        The weight of each row.
    client : distributed.Client or None
        By default, the current client.

    Returns
    -------
    estimator
        The same one, fitted. It needs no cluster to predict, save, explain or export.

    Examples
    --------
    >>> import dask.array as da, distributed, dtree, dtree.dask
    >>> X = da.arange(1000, chunks=250).reshape(-1, 1)
    >>> private = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False}}
    >>> with distributed.Client(n_workers=1, dashboard_address="127.0.0.1:0", **private):
    ...     booster = dtree.dask.fit(dtree.HistGradientBoostingClassifier(max_iter=5), X, X[:, 0] >= 500)
    >>> booster.predict([[10], [990]]).tolist()
    [False, True]
    """
    fit_family: Callable[..., None]
    if isinstance(estimator, BaseForest):
        fit_family = fit_forest
    elif isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        fit_family = fit_boosting
    else:
        kind = type(estimator)
        name = f"{kind.__module__}.{kind.__name__}"
        if isinstance(estimator, type):
            name = f"the class {estimator.__name__}"
        raise TypeError(
            f"dtree.dask.fit does not support {name}. It takes an instance of "
            "dtree's RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, "
            "ExtraTreesRegressor, HistGradientBoostingClassifier or HistGradientBoostingRegressor."
        )
    cluster = Cluster(client)
    try:
        with cluster.client.as_current():  # for the parts of Dask that take no client
            fit_family(estimator, X, y, sample_weight, cluster)
    except BaseException as error:
        # The client keeps a task's error, whose frames would keep the fit's data on the cluster for good.
        traceback.clear_frames(error.__traceback__)
        raise
    return estimator
