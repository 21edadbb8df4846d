"""Turns the steps of a boosted tree's leaves into the values of all its nodes."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc

from dtree.engine.arrays cimport Doubles, Ints, doubles_of, ints_of
from dtree.engine.memory cimport address


def limit_steps(steps, bounds, double longest, double learning_rate):
    """In place: brings each step within its pair of `bounds`, if any, and within `longest`. Then scales it."""
    cdef Py_ssize_t node, n_nodes = doubles_of(steps).size
    cdef double* step_of = <double*>address(steps)
    cdef Doubles ends
    if bounds is not None:
        ends = doubles_of(bounds)
        if ends.size != 2 * n_nodes:
            raise ValueError("Every node needs two bounds.")
        for node in range(n_nodes):
            step_of[node] = min(max(step_of[node], ends.at[2 * node]), ends.at[2 * node + 1])
    for node in range(n_nodes):
        step_of[node] = min(max(step_of[node], -longest), longest) * learning_rate


def sum_upwards(column, weights, steps):
    """In place: gives each split of a whole tree the total weight of its leaves, and their mean step."""
    cdef Ints columns = ints_of(column)
    if not doubles_of(weights).size == doubles_of(steps).size == columns.size:
        raise ValueError("Every node needs a weight and a step.")
    cdef double* weight = <double*>address(weights)
    cdef double* step = <double*>address(steps)
    cdef Py_ssize_t* orphans = <Py_ssize_t*>PyMem_Malloc(columns.size * sizeof(Py_ssize_t))
    if orphans == NULL:
        raise MemoryError()
    cdef Py_ssize_t node, left, right, n_orphans = 0
    for node in range(columns.size - 1, -1, -1):
        if columns.at[node] >= 0 and n_orphans >= 2:
            n_orphans -= 2
            left, right = orphans[n_orphans + 1], orphans[n_orphans]
            weight[node] = weight[left] + weight[right]
            step[node] = step[left] + (step[right] - step[left]) * (weight[right] / weight[node])
        orphans[n_orphans] = node
        n_orphans += 1
    PyMem_Free(orphans)
