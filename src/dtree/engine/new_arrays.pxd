"""Flat NumPy arrays at a quarter of the cost of `np.empty`, for calls that do little else."""

from dtree.engine.arrays cimport PyArray_DATA, ndarray, npy_intp


cdef extern from *:
    enum:
        NPY_INT8, NPY_UINT8, NPY_INT32, NPY_INT64, NPY_INTP

    int PyArray_ImportNumPyAPI() except -1
    object PyArray_EMPTY(int, const npy_intp*, int, int)


cdef inline new_array(int kind, npy_intp size, void* items):
    """Its items are not set. Their address is written to `items`, which points to a pointer."""
    PyArray_ImportNumPyAPI()
    array = PyArray_EMPTY(1, &size, kind, 0)
    (<void**>items)[0] = PyArray_DATA(<ndarray>array)
    return array
