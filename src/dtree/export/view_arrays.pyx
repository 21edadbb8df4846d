"""A tree's splits, in scikit-learn's types and with its marks for leaves."""

from libc.math cimport isnan
from libc.stdint cimport int8_t, uint8_t
from libc.string cimport memset

from dtree.engine.arrays cimport NPY_DOUBLE, Doubles, Flags, doubles_of, flags_of, ndarray
from dtree.engine.new_arrays cimport NPY_ARRAY_WRITEABLE, NPY_INT8, NPY_INTP, NPY_UINT8, PyArray_CLEARFLAGS, new_array
from dtree.engine.node_order cimport Order

cdef enum:
    LEAF = -1
    UNDEFINED = -2


def split_arrays(splits):
    """By their names in `TreeView`."""
    cdef Order order = Order().of(splits.column)
    cdef Doubles thresholds = doubles_of(splits.threshold)
    cdef Flags missing_left = flags_of(splits.missing_left)
    if not thresholds.size == missing_left.size == order.n_splits:
        raise ValueError("Not every split has one question.")
    cdef Py_ssize_t size = order.column.size, split, node
    cdef Py_ssize_t* left
    cdef Py_ssize_t* right
    cdef Py_ssize_t* feature
    cdef double* threshold
    cdef int8_t* kind
    cdef uint8_t* side
    arrays = {
        "children_left": read_only(new_array(NPY_INTP, size, &left)),
        "children_right": read_only(new_array(NPY_INTP, size, &right)),
        "feature": read_only(new_array(NPY_INTP, size, &feature)),
        "threshold": read_only(new_array(NPY_DOUBLE, size, &threshold)),
        "split_kind": read_only(new_array(NPY_INT8, size, &kind)),
        "missing_go_to_left": read_only(new_array(NPY_UINT8, size, &side)),
    }
    memset(kind, LEAF, size)
    memset(side, 0, size)
    for node in range(size):
        left[node] = right[node] = LEAF
        feature[node], threshold[node] = UNDEFINED, UNDEFINED
    for split in range(order.n_splits):
        node = order.splits[split]
        left[node], right[node], feature[node] = node + 1, order.rights[split], order.column.at[node]
        threshold[node], side[node] = thresholds.at[split], missing_left.at[split] != 0
        kind[node] = isnan(thresholds.at[split]) != 0
    return arrays


cpdef read_only(array):
    """Writing would change no prediction, so it is refused."""
    PyArray_CLEARFLAGS(<ndarray?>array, NPY_ARRAY_WRITEABLE)
    return array
