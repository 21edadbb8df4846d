"""Functions whose every bit is the same on all CPUs, which NumPy's and the C library's are not."""

import numpy as np

from dtree.engine.boost_kernels cimport LossKind, LossRows
from dtree.engine.memory cimport address
from dtree.engine.simd cimport active_kernels

cdef enum:
    SUM_LANES = 8


def exp(values):
    """e to the power of each value, which is first brought within +-708."""
    result = np.array(values, np.float64, order="C")
    cdef double* items = <double*>address(result)
    active_kernels().boost.exponentials(items, result.size, items)
    return result


def log(values):
    """The natural logarithm of finite values. Those below the least normal float count as that."""
    result = np.array(values, np.float64, order="C")
    cdef double* items = <double*>address(result)
    active_kernels().boost.logarithms(items, result.size, items)
    return result


def total(const double[::1] values):
    """The sum, in a fixed order."""
    cdef double[SUM_LANES] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t group, lane, size = values.shape[0]
    for group in range(size // SUM_LANES):
        for lane in range(SUM_LANES):
            sums[lane] += values[group * SUM_LANES + lane]
    for lane in range(size % SUM_LANES):
        sums[lane] += values[size - 1 - lane]
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


def logistic_shares(scores, double factor):
    """The shares of two classes, along the last axis, given log-odds over `factor` in an axis of one."""
    scores = np.ascontiguousarray(scores, np.float64)
    shares = np.empty((*scores.shape[:scores.ndim - 1], 2))
    cdef const double* score_of = <double*>address(scores)
    cdef double* pairs = <double*>address(shares)
    cdef Py_ssize_t row, n_rows = scores.size
    cdef double* odds = pairs + n_rows  # each is read before a pair overwrites it
    cdef double ratio
    for row in range(n_rows):
        odds[row] = factor * score_of[row]
    active_kernels().boost.exponentials(odds, n_rows, odds)
    for row in range(n_rows):
        ratio = odds[row]
        pairs[2 * row], pairs[2 * row + 1] = 1 / (1 + ratio), ratio / (1 + ratio)
    return shares


def softmax(scores):
    """Shares in proportion to `exp(scores)`, along the last axis of a row or a matrix."""
    by_class = np.array(scores.T, np.float64, order="C")
    cdef double* items = <double*>address(by_class)
    cdef Py_ssize_t n_classes = len(by_class), n_rows = by_class.size // n_classes
    active_kernels().boost.softmax(items, n_classes, n_rows, n_rows, items)
    return np.ascontiguousarray(by_class.T)


def row_losses(LossKind kind, double parameter, const double[::1] targets, const double[::1] scores):
    """Each row's loss, as csrc/boost.h defines it."""
    if targets.shape[0] != scores.shape[0]:
        raise ValueError("Every row needs a target and a score.")
    losses = np.empty(targets.shape[0])
    cdef LossRows rows = LossRows(kind, parameter, 0, &targets[0], &scores[0], targets.shape[0])
    active_kernels().boost.row_losses(&rows, <double*>address(losses))
    return losses
