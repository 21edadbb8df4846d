"""Flat NumPy arrays at a quarter of the cost of `np.empty`, for calls that do little else."""

from dtree.engine.arrays cimport PyArray_DATA, PyArray_TYPE, ndarray, npy_intp


cdef extern from *:
    enum:
        NPY_INT8, NPY_UINT8, NPY_INT32, NPY_INT64, NPY_INTP
        NPY_ARRAY_WRITEABLE

    int PyArray_ImportNumPyAPI() except -1
    object PyArray_EMPTY(int, const npy_intp*, int, int)
    npy_intp PyArray_ITEMSIZE(ndarray)
    void PyArray_CLEARFLAGS(ndarray, int)


cdef extern from "pages.h" nogil:
    void claim_pages(void*, size_t)


cdef inline new_array(int kind, npy_intp size, void* items):
    """Its items are not set. Their address is written to `items`, which points to a pointer."""
    PyArray_ImportNumPyAPI()
    array = PyArray_EMPTY(1, &size, kind, 0)
    (<void**>items)[0] = PyArray_DATA(<ndarray>array)
    return array


cdef inline new_frozen_array(like, size_t n_bytes, void* items):
    """The same with the type of `like`, and read-only to Python."""
    PyArray_ImportNumPyAPI()
    array = new_array(PyArray_TYPE(<ndarray>like), n_bytes // PyArray_ITEMSIZE(<ndarray>like), items)
    PyArray_CLEARFLAGS(<ndarray>array, NPY_ARRAY_WRITEABLE)
    return array
