"""A contiguous array's items, at a fifth of the cost of a typed memoryview. The caller keeps the array alive."""

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_ND, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport strchr


cdef struct Ints:
    const int32_t* at
    Py_ssize_t size


cdef struct Doubles:
    const double* at
    Py_ssize_t size


cdef struct Flags:
    const uint8_t* at
    Py_ssize_t size


cdef inline Py_ssize_t _find_items(array, const char* kinds, Py_ssize_t item_size, const void** at) except -1:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_ND | PyBUF_FORMAT)
    cdef const char* kind = view.format + (view.format[0] in b"@=<")
    cdef bint fits = view.ndim == 1 and view.itemsize == item_size and strchr(kinds, kind[0]) and not kind[1]
    cdef Py_ssize_t size = view.len // item_size
    at[0] = view.buf
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError("A tree is damaged: one of its arrays has the wrong type or shape.")
    return size


cdef inline Ints ints_of(array) except *:
    cdef Ints items
    items.size = _find_items(array, b"il", sizeof(int32_t), <const void**>&items.at)
    return items


cdef inline Doubles doubles_of(array) except *:
    cdef Doubles items
    items.size = _find_items(array, b"d", sizeof(double), <const void**>&items.at)
    return items


cdef inline Flags flags_of(array) except *:
    cdef Flags items
    items.size = _find_items(array, b"?B", sizeof(uint8_t), <const void**>&items.at)
    return items
