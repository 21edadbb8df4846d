"""Flat NumPy arrays at a quarter of the cost of `np.empty`, for calls that do little else."""

from libc.string cimport memcpy

from dtree.engine.arrays cimport PyArray_DATA, PyArray_TYPE, ndarray, npy_intp


cdef extern from *:
    enum:
        NPY_INT8, NPY_UINT8, NPY_INT32, NPY_INT64, NPY_INTP
        NPY_ARRAY_WRITEABLE

    int PyArray_ImportNumPyAPI() except -1
    object PyArray_EMPTY(int, const npy_intp*, int, int)
    npy_intp PyArray_ITEMSIZE(ndarray)
    void PyArray_CLEARFLAGS(ndarray, int)


cdef inline new_array(int kind, npy_intp size, void* items):
    """Its items are not set. Their address is written to `items`, which points to a pointer."""
    PyArray_ImportNumPyAPI()
    array = PyArray_EMPTY(1, &size, kind, 0)
    (<void**>items)[0] = PyArray_DATA(<ndarray>array)
    return array


cdef inline frozen_copy(like, const void* source, size_t n_bytes):
    """A read-only array of the type of `like`."""
    cdef void* items
    PyArray_ImportNumPyAPI()
    array = new_array(PyArray_TYPE(<ndarray>like), n_bytes // PyArray_ITEMSIZE(<ndarray>like), &items)
    memcpy(items, source, n_bytes)
    PyArray_CLEARFLAGS(<ndarray>array, NPY_ARRAY_WRITEABLE)
    return array
