import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from dtree.table import Schema, read_training_data

DENSE = np.array([[0, 2, 0], [-1, 0, 0], [0, np.nan, 3], [0, 0, 0]])
SCHEMA = Schema.of_numbers(3)


def read(X):
    matrix = SCHEMA.read(X, accept_sparse=True).columns
    assert matrix.format == "csr"
    assert matrix.data.all()
    return matrix.toarray()


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_format_is_read(layout, kind):
    assert_array_equal(read(getattr(sparse, f"{layout}_{kind}")(DENSE)), DENSE)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32, np.longdouble])
def test_every_real_dtype_is_read(dtype):
    dense = (DENSE > 0).astype(dtype)
    assert_array_equal(read(sparse.csr_array(dense)), dense)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array, sparse.csr_matrix])
def test_duplicates_disorder_and_stored_zeros_are_tidied_in_a_copy(kind, index_type):
    X = kind(np.eye(3))
    X.data, X.indices = np.array([1.0, 2, 4, 0, 5, -5]), np.array([2, 0, 2, 1, 1, 1], index_type)
    X.indptr = np.array([0, 3, 4, 6], index_type)
    before = pickle.dumps(X)
    assert_array_equal(read(X), X.toarray())
    assert pickle.dumps(X) == before


@pytest.mark.parametrize(
    ("indices", "indptr"),
    [([0, 3], [0, 1, 2]), ([0, -1], [0, 1, 2]), ([0, 1], [0, 9, 2]), ([0, 1], [0, 9, 0])],
)
def test_a_damaged_matrix_is_refused(indices, indptr):
    X = sparse.csr_array(np.eye(2, 3))
    X.indices, X.indptr = np.int32(indices), np.int32(indptr)
    with pytest.raises(ValueError, match="sparse X is damaged"):
        read(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array((2, 4)), "X has 4 features"),
        (sparse.csr_array((0, 3)), "no rows"),
        (sparse.coo_array(np.ones(3)), "rows and columns"),
        (sparse.csr_array(np.eye(3) * 1j), "Complex data"),
        (sparse.csr_array([[2**60, 0, 0]]), r"beyond 2\*\*53"),
    ],
)
def test_what_cannot_be_read_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        read(X)


def test_a_reader_that_needs_dense_data_says_so():
    with pytest.raises(TypeError, match=r"X is sparse.*X\.toarray\(\)"):
        SCHEMA.read(sparse.csr_array(DENSE))


def test_categories_and_sparse_tables_do_not_mix():
    X, options = sparse.csr_array(DENSE), {"classify": False, "categorical_features": [0]}
    with pytest.raises(ValueError, match="categorical_features is not supported with sparse"):
        read_training_data(X, range(4), accept_sparse=True, **options)
    with pytest.raises(TypeError, match="not all plain numbers"):
        read_training_data(DENSE, range(4), **options).schema.read(X, accept_sparse=True)


def test_a_missing_target_is_named_by_its_row():
    with pytest.raises(ValueError, match="missing value in row 3"):
        read_training_data(sparse.csr_array(DENSE), [1, 2, 3, None], classify=False, accept_sparse=True)
