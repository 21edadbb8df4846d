"""Trees as packed arrays, and back. Storing a NumPy array costs more than most trees' bytes do."""

import numpy as np

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memcpy

from dtree.engine.arrays cimport (
    NPY_BOOL,
    NPY_DOUBLE,
    Doubles,
    Flags,
    Ints,
    PyArray_DATA,
    doubles_of,
    flags_of,
    ints_of,
    ndarray,
)
from dtree.engine.new_arrays cimport NPY_INT32, new_array
from dtree.model.packing cimport narrowed, unpacked

from dtree.engine.tree import Impurity, Splits, Summaries, Tree

cdef object INT32 = np.int32, INT64 = np.int64, FLOAT64 = np.float64, BOOL = np.bool_

# The arrays of a tree in their order, each with the type that the engine needs.
cdef tuple FIELDS = tuple([
    (name, f"{name}.ends", dtype, np.dtype(dtype).str)
    for name, dtype in [
        ("column", INT32),
        ("threshold", FLOAT64),
        ("missing_left", BOOL),
        ("level_counts", INT32),
        ("levels", INT32),
        ("n_rows", INT32),
        ("weight", FLOAT64),
        ("impurity", FLOAT64),
        ("values", FLOAT64),
        ("class_counts", INT32),
        ("classes", INT32),
    ]
])
cdef Py_ssize_t N_SPLIT_FIELDS = len(Splits._fields)
cdef dict FAMILIES = {family.value: family for family in Impurity}
# A named tuple's own constructor is Python code.
cdef object new_tuple = tuple.__new__


def join_trees(trees):
    """For a file: a few long arrays, in the smallest types that lose nothing."""
    cdef Py_ssize_t n_trees = len(trees), index, place
    cdef bytes widths = _blank(4 * n_trees), families = _blank(n_trees), units = _blank(8 * n_trees)
    cdef list by_tree = []
    for index, tree in enumerate(trees):
        splits, summaries, width, family, unit = tree
        (<int32_t*>PyBytes_AS_STRING(widths))[index] = width
        (<int8_t*>PyBytes_AS_STRING(families))[index] = family
        (<double*>PyBytes_AS_STRING(units))[index] = unit
        by_tree.append(splits + summaries)
    arrays = {"width": ("<i4", widths), "family": ("|i1", families), "impurity_unit": ("<f8", units)}
    for place, (name, ends_name, dtype, stored_as) in enumerate(FIELDS):
        parts = [fields[place] for fields in by_tree]
        if parts[0] is not None:
            content, ends = _joined(parts, dtype)
            arrays[name] = narrowed((stored_as, content))
            arrays[ends_name] = "<i8", ends
    return arrays


def split_trees(dict arrays):
    """The inverse. The arrays may come from anywhere; `check_tree` has yet to pass the trees."""
    cdef list widths = unpacked(arrays["width"], INT32).tolist(), families = unpacked(arrays["family"], INT32).tolist()
    cdef list units = unpacked(arrays["impurity_unit"], FLOAT64).tolist()
    cdef Py_ssize_t n_trees = len(widths), index
    if not len(families) == len(units) == n_trees:
        raise ValueError("Not every tree has one family and unit.")
    cdef list by_field = [
        _parts(name, unpacked(arrays[name], dtype), arrays[ends_name], n_trees) if name in arrays else [None] * n_trees
        for name, ends_name, dtype, _ in FIELDS
    ]
    cdef list parts
    return [
        _tree([parts[index] for parts in by_field], widths[index], families[index], units[index])
        for index in range(n_trees)
    ]


def trees_to_bytes(trees):
    """For a pickle: a list for each tree, of plain numbers and the bytes of its arrays."""
    cdef list plain = [], items
    cdef const void* start
    cdef Py_ssize_t n_bytes
    for splits, summaries, width, family, unit in trees:
        items = [width, int(family), unit]
        for array, (_, _, dtype, _) in zip(splits + summaries, FIELDS):
            if array is not None:
                n_bytes = _find(array, dtype, &start) * _item_size(dtype)
                items.append(PyBytes_FromStringAndSize(<const char*>start, n_bytes))
        plain.append(items)
    return plain


def trees_from_bytes(list plain):
    """The inverse."""
    cdef list trees = [], items, fields
    cdef Py_ssize_t place
    for items in plain:
        width, family, unit = items[:3]
        fields = [None] * len(FIELDS)
        for place in range(min(len(items) - 3, len(FIELDS))):
            fields[place] = _array_of(items[3 + place], FIELDS[place][2])
        trees.append(_tree(fields, width, family, unit))
    return trees


cdef _array_of(bytes content, dtype):
    cdef void* items
    cdef Py_ssize_t size = len(content) // _item_size(dtype)
    array = new_array(NPY_INT32 if dtype is INT32 else NPY_DOUBLE if dtype is FLOAT64 else NPY_BOOL, size, &items)
    memcpy(items, <const char*>content, size * _item_size(dtype))
    return array


cdef _tree(list fields, width, family, unit):
    splits, summaries = new_tuple(Splits, fields[:N_SPLIT_FIELDS]), new_tuple(Summaries, fields[N_SPLIT_FIELDS:])
    return new_tuple(Tree, (splits, summaries, width, FAMILIES[family], float(unit)))


cdef inline Py_ssize_t _item_size(dtype) noexcept:
    return 4 if dtype is INT32 else 8 if dtype is FLOAT64 else 1


cdef inline bytes _blank(Py_ssize_t n_bytes):
    return PyBytes_FromStringAndSize(NULL, n_bytes)


cdef tuple _joined(list parts, dtype):
    """The bytes of them all, and of where each ends."""
    cdef Py_ssize_t item_size = _item_size(dtype), index, size, end = 0
    cdef bytes ends = _blank(8 * len(parts))
    cdef const void* items
    for index, part in enumerate(parts):
        end += _find(part, dtype, &items)
        (<int64_t*>PyBytes_AS_STRING(ends))[index] = end
    cdef bytes content = _blank(end * item_size)
    cdef char* target = PyBytes_AS_STRING(content)
    for part in parts:
        size = _find(part, dtype, &items) * item_size
        target = <char*>memcpy(target, items, size) + size
    return content, ends


cdef inline Py_ssize_t _find(array, dtype, const void** items) except -1:
    """Returns how many `items` there are."""
    cdef Ints ints
    cdef Doubles doubles
    cdef Flags flags
    if dtype is INT32:
        ints = ints_of(array)
        items[0] = ints.at
        return ints.size
    if dtype is FLOAT64:
        doubles = doubles_of(array)
        items[0] = doubles.at
        return doubles.size
    flags = flags_of(array)
    items[0] = flags.at
    return flags.size


cdef list _parts(name, values, tuple packed_ends, Py_ssize_t n_trees):
    ends = unpacked(packed_ends, INT64)
    cdef const int64_t* end_of = <int64_t*>PyArray_DATA(<ndarray>ends)
    cdef Py_ssize_t start = 0, size = len(values), index
    cdef list parts = []
    for index in range(len(ends)):
        if not start <= end_of[index] <= size:
            break
        parts.append(values if n_trees == 1 else values[start:end_of[index]])
        start = end_of[index]
    if not len(parts) == len(ends) == n_trees or start != size:
        raise ValueError(f"The trees' shares of {name!r} do not add up.")
    return parts
