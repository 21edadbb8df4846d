"""Works out derived columns, with the same bits for a table and for a single row."""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t


cdef enum Operation:
    SUM, PRODUCT, QUOTIENT, LOOKUP

_OPERATIONS = {"+": SUM, "*": PRODUCT, "/": QUOTIENT}


cdef struct Step:
    Operation operation
    Py_ssize_t first, second  # the sources. A lookup of one has it twice, the second time without levels.
    double factor, fallback
    int64_t n_first_levels, n_second_levels, n_keys
    const int64_t* keys
    const double* entries


@cython.final
cdef class Deriver:
    cdef Step* steps
    cdef Py_ssize_t n_steps, n_needed
    cdef list arrays  # that the steps point into

    def __cinit__(self, derived):
        self.n_steps, self.arrays = len(derived), []
        self.steps = <Step*>PyMem_Calloc(self.n_steps, sizeof(Step))
        if not self.steps:
            raise MemoryError
        cdef Step* step = self.steps
        for each in derived:
            if min(each.sources) < 0:
                raise ValueError("A derived column has a source that does not exist.")
            step.first, step.second = each.sources[0], each.sources[len(each.sources) - 1]
            self.n_needed = max(self.n_needed, step.first + 1, step.second + 1)
            if hasattr(each, "operator"):
                step.operation, step.factor = _OPERATIONS[each.operator], each.factor
            else:
                self.describe_lookup(each, step)
            step += 1

    cdef int describe_lookup(self, lookup, Step* step) except -1:
        cdef const int64_t[::1] keys = np.ascontiguousarray(lookup.keys, np.int64)
        cdef const double[::1] entries = np.ascontiguousarray(lookup.entries, np.float64)
        if not 0 < keys.shape[0] == entries.shape[0]:
            raise ValueError("A lookup needs keys, and an entry for each.")
        self.arrays += [keys, entries]
        step.operation, step.fallback = LOOKUP, lookup.default
        step.n_first_levels, step.n_second_levels = (*lookup.n_levels, 0)[:2]
        step.keys, step.entries, step.n_keys = &keys[0], &entries[0], keys.shape[0]
        return 0

    def __dealloc__(self):
        PyMem_Free(self.steps)

    def columns(self, table):
        """The derived columns by the rows of the table."""
        results = np.empty((self.n_steps, table.n_rows))
        cdef double[:, ::1] out = results
        cdef const double[:] first, second
        cdef Py_ssize_t index, row
        cdef Step step
        for index in range(self.n_steps):
            step = self.steps[index]
            first = np.asarray(table.column(step.first), np.float64)
            second = first if step.second == step.first else np.asarray(table.column(step.second), np.float64)
            if not first.shape[0] == second.shape[0] == out.shape[1]:
                raise ValueError("The table's columns differ in length.")
            for row in range(out.shape[1]):
                out[index, row] = _value(&step, first[row], second[row])
        return results

    def widened_row(self, row):
        """The values of one row, and then those derived from them."""
        cdef Py_ssize_t index, n_given = len(row)
        if n_given < self.n_needed:
            raise ValueError("The row lacks the source of a derived column.")
        result = np.empty(n_given + self.n_steps)
        result[:n_given] = row
        cdef double[::1] values = result
        cdef const Step* step
        for index in range(self.n_steps):
            step = self.steps + index
            values[n_given + index] = _value(step, values[step.first], values[step.second])
        return result


cdef inline double _value(const Step* step, double first, double second) noexcept nogil:
    cdef double result
    if step.operation == LOOKUP:
        return _entry(
            step,
            _digit(first, step.n_first_levels) * (step.n_second_levels + 1) + _digit(second, step.n_second_levels),
        )
    if step.operation == SUM:
        result = first + step.factor * second
    else:
        result = first * second if step.operation == PRODUCT else first / second
    return result if isfinite(result) else NAN


cdef inline int64_t _digit(double code, int64_t n_levels) noexcept nogil:
    return <int64_t>code if 0 <= code < n_levels else n_levels


cdef inline double _entry(const Step* step, int64_t key) noexcept nogil:
    if 0 <= key < step.n_keys and step.keys[key] == key:  # as it is where no key is left out
        return step.entries[key]
    cdef int64_t place = 0, size = step.n_keys, half
    while size > 1:
        half = size // 2
        place += half * (step.keys[place + half] <= key)
        size -= half
    return step.entries[place] if step.keys[place] == key else step.fallback
