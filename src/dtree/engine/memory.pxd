"""Memory that NumPy arrays own, for compiled code to write to."""

from dtree.engine.arrays cimport NPY_UBYTE, PyArray_DATA, PyArray_IS_C_CONTIGUOUS, ndarray, npy_intp


cdef extern from "loads.h":
    enum:
        CACHE_LINE, OVERREAD


cdef extern from *:
    int PyArray_ImportNumPyAPI() except -1
    object PyArray_ZEROS(int, const npy_intp*, int, int)
    bint PyArray_ISWRITEABLE(ndarray)


cdef inline void* address(array) except NULL:
    """Where an array's items begin. The caller keeps the array alive."""
    if not isinstance(array, ndarray):
        raise TypeError("Expected a NumPy array.")
    if not (PyArray_IS_C_CONTIGUOUS(<ndarray>array) and PyArray_ISWRITEABLE(<ndarray>array)):
        raise ValueError("Expected a contiguous array that may be written to.")
    return PyArray_DATA(<ndarray>array)


cdef inline void* line_from(void* start) noexcept nogil:
    """The first start of a cache line from here on."""
    return <char*>start + -<size_t>start % CACHE_LINE


cdef inline void* allocate(list owner, size_t n_bytes) except NULL:
    """Zeros at the start of a cache line, which last as long as `owner`. Untouched pages take no memory."""
    cdef npy_intp size = n_bytes + CACHE_LINE
    PyArray_ImportNumPyAPI()
    zeros = PyArray_ZEROS(1, &size, NPY_UBYTE, 0)
    owner.append(zeros)
    return line_from(PyArray_DATA(<ndarray>zeros))
