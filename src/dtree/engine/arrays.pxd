"""A contiguous array's items, at a hundredth of the cost of a typed memoryview. The caller keeps the array alive."""

from libc.stdint cimport int32_t, uint8_t


cdef extern from *:
    """
    #define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
    #define NPY_TARGET_VERSION NPY_2_0_API_VERSION
    #include "numpy/ndarrayobject.h"
    #define NPY_OTHER_INT32 (sizeof(long) == 4 ? NPY_LONG : NPY_INT)
    """
    ctypedef class numpy.ndarray [object PyArrayObject, check_size ignore]:
        pass

    enum:
        NPY_BOOL, NPY_UBYTE, NPY_INT, NPY_OTHER_INT32, NPY_FLOAT, NPY_DOUBLE

    ctypedef Py_ssize_t npy_intp

    void* PyArray_DATA(ndarray)
    int PyArray_TYPE(ndarray)
    int PyArray_NDIM(ndarray)
    npy_intp PyArray_DIM(ndarray, int)
    npy_intp PyArray_STRIDE(ndarray, int)
    bint PyArray_IS_C_CONTIGUOUS(ndarray)
    bint PyArray_ISNOTSWAPPED(ndarray)


cdef struct Ints:
    const int32_t* at
    Py_ssize_t size


cdef struct Doubles:
    const double* at
    Py_ssize_t size


cdef struct Flags:
    const uint8_t* at
    Py_ssize_t size


cdef inline bint holds(array, int kind, int other_kind) noexcept:
    """Whether this is an array of either type, in native byte order."""
    return (
        isinstance(array, ndarray)
        and PyArray_TYPE(<ndarray>array) in (kind, other_kind)
        and PyArray_ISNOTSWAPPED(<ndarray>array)
    )


cdef inline Py_ssize_t _find_items(array, int kind, int other_kind, const void** at) except -1:
    if not (
        holds(array, kind, other_kind) and PyArray_NDIM(<ndarray>array) == 1 and PyArray_IS_C_CONTIGUOUS(<ndarray>array)
    ):
        raise ValueError("A tree is damaged: one of its arrays has the wrong type or shape.")
    at[0] = PyArray_DATA(<ndarray>array)
    return PyArray_DIM(<ndarray>array, 0)


cdef inline Ints ints_of(array) except *:
    cdef Ints items
    items.size = _find_items(array, NPY_INT, NPY_OTHER_INT32, <const void**>&items.at)
    return items


cdef inline Doubles doubles_of(array) except *:
    cdef Doubles items
    items.size = _find_items(array, NPY_DOUBLE, NPY_DOUBLE, <const void**>&items.at)
    return items


cdef inline Flags flags_of(array) except *:
    cdef Flags items
    items.size = _find_items(array, NPY_BOOL, NPY_UBYTE, <const void**>&items.at)
    return items
