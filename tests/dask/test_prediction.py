import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dtree.dask
from tests.dask.clusters import cut, labelled, messy

X, VALUES = messy(400)
X.index = pd.Index([f"row {399 - row}" for row in range(400)], name="id")
NUMBERS = X[["size", "rate", "count"]].to_numpy()


def test_a_frames_predictions_keep_its_index_and_the_labels(client):
    forest = dtree.RandomForestClassifier(3).fit(X, labelled(VALUES))
    rows = cut(X, 0, 100, 100, 250)
    labels, shares = dtree.dask.predict(forest, rows), dtree.dask.predict_proba(forest.model_, rows)
    assert labels.npartitions == shares.npartitions == 5
    labels, shares = client.gather(client.compute([labels, shares]))
    assert labels.index.equals(X.index)
    assert labels.tolist() == forest.predict(X).tolist()
    assert shares.index.equals(X.index)
    assert shares.columns.tolist() == forest.classes_.tolist()
    assert_array_equal(shares, forest.predict_proba(X))


@pytest.mark.parametrize("y", [VALUES, np.column_stack([VALUES, -VALUES])], ids=["one output", "two"])
def test_arrays_give_arrays_and_frames_give_frames(client, y):
    tree = dtree.DecisionTreeRegressor().fit(NUMBERS, y)
    chunked = da.from_array(NUMBERS, (150, 2))
    assert dtree.dask.predict(tree, chunked).shape == y.shape
    for rows in chunked, chunked[chunked[:, 1] >= 0], NUMBERS, cut(pd.DataFrame(NUMBERS), 70):
        assert_array_equal(client.compute(dtree.dask.predict(tree, rows)).result(), tree.predict(NUMBERS))


def test_several_outputs_give_a_collection_of_shares_each_even_without_a_cluster():
    tree = dtree.DecisionTreeClassifier(max_depth=3).fit(X, np.column_stack([VALUES > 2, VALUES // 2]))
    for ours, local in zip(dtree.dask.predict_proba(tree, X), tree.predict_proba(X), strict=True):
        assert_array_equal(ours.compute(scheduler="sync"), local)


@pytest.mark.parametrize(
    "rows", [cut(pd.DataFrame(NUMBERS), *range(10, 400, 10)), da.from_array(NUMBERS, 10)]
)
def test_the_model_reaches_each_worker_once(client, rows):
    predicted = dtree.dask.predict(dtree.DecisionTreeRegressor().fit(NUMBERS, VALUES), rows)
    client.compute(predicted).result()

    def arrivals(dask_worker):
        keys = [key for key in dask_worker.data if str(key).startswith("dtree-model")]
        fetched = [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"]]
        return [fetched.count(key) for key in keys]

    counts = [count for of_worker in client.run(arrivals).values() for count in of_worker]
    assert counts
    assert max(counts) <= 1


def test_what_cannot_be_predicted_is_refused_at_once():
    regressor = dtree.DecisionTreeRegressor().fit(X, VALUES)
    with pytest.raises(TypeError, match="no class probabilities"):
        dtree.dask.predict_proba(regressor, cut(X, 100))
    with pytest.raises(TypeError, match="must be a Dask frame"):
        dtree.dask.predict(regressor, cut(VALUES, 100))
    with pytest.raises(ValueError, match=r"missing columns.*'town'"):
        dtree.dask.predict(regressor, cut(X.drop(columns="town"), 100))
    with pytest.raises(ValueError, match=r"MultiIndex.*reset_index"):
        dtree.dask.predict(regressor, X.set_index([X.index, X.index]))
    with pytest.raises(ValueError, match="not fitted"):
        dtree.dask.predict(dtree.DecisionTreeRegressor(), cut(X, 100))
