"""One row's values as numbers, without a Python call for those that are numbers already."""

import numpy as np

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact

from dtree.table.convert import to_number

cdef object _to_number = to_number, _empty = np.empty


def convert_row(list converters, values):
    """Applies each converter to its value."""
    cdef tuple row = tuple(values)
    if len(row) != len(converters):
        raise ValueError("Every value needs a converter.")
    numbers = _empty(len(row))
    cdef Py_buffer view
    PyObject_GetBuffer(numbers, &view, PyBUF_WRITABLE)
    cdef double* each = <double*>view.buf
    PyBuffer_Release(&view)
    cdef Py_ssize_t index
    for index in range(len(row)):
        each[index] = _convert(converters[index], row[index])
    return numbers


cdef inline double _convert(converter, value) except? -1:
    cdef int overflow
    cdef long long whole
    if converter is _to_number:
        if PyFloat_CheckExact(value):
            return PyFloat_AS_DOUBLE(value)
        if PyLong_CheckExact(value):
            whole = PyLong_AsLongLongAndOverflow(value, &overflow)
            if not overflow:
                return <double>whole
    return converter(value)
