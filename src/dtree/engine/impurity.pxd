"""The gain of a split, for every impurity that depends only on totals.

A class is an output whose targets are 0 and 1, so Gini is squared error and entropy is Poisson deviance.
Each class or output adds a term that depends on the two weights and on its *excess*: what the left side
holds beyond its share of the node's total. *Loss* is impurity times weight, and gain is the fall in loss.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef enum:
    # As in tree.Impurity.
    SQUARE
    LOG
    ABSOLUTE
    CUSTOM


cdef inline double atanh_tail(double s) noexcept nogil:
    """atanh(s) / s - 1, to full precision for |s| up to 0.172."""
    cdef double z = s * s, z2 = z * z, z4 = z2 * z2
    cdef double head = (1.0 / 3 + z * (1.0 / 5)) + z2 * (1.0 / 7 + z * (1.0 / 9))
    cdef double middle = (1.0 / 11 + z * (1.0 / 13)) + z2 * (1.0 / 15 + z * (1.0 / 17))
    return z * (head + z4 * (middle + z4 * (1.0 / 19 + z * (1.0 / 21))))


cdef inline double portable_log(double x) noexcept nogil:
    """The natural logarithm of a normal number. The C library's gives different bits on different CPUs."""
    cdef int64_t bits, exponent, sqrt_half_bits = 0x3fe6a09e667f3bcdLL
    cdef double near_one
    memcpy(&bits, &x, sizeof(x))
    exponent = (bits - sqrt_half_bits) >> 52
    bits -= exponent * (1LL << 52)
    memcpy(&near_one, &bits, sizeof(x))
    cdef double s = (near_one - 1) / (near_one + 1)
    return exponent * 0.6931471805599453 + 2 * (s + s * atanh_tail(s))


cdef inline double deviance(double excess, double expected) noexcept nogil:
    """Half the Poisson deviance of `expected + excess`, without cancellation where the excess is small."""
    cdef double observed = expected + excess, s
    if observed <= 0 or expected <= 0:
        return expected
    if fabs(excess) > 0.29 * expected:
        return observed * portable_log(observed / expected) - excess
    s = excess / (observed + expected)
    return s * (excess + 2 * observed * atanh_tail(s))


cdef inline double excess_of(
    double left_amount, double right_amount, double left, double right, double per_weight
) noexcept nogil:
    return (left_amount * right - right_amount * left) * per_weight


cdef inline double square_gain(double squared_excesses, double left, double right) noexcept nogil:
    return squared_excesses * ((left + right) / (left * right))


cdef inline double log_gain(double excess, double mean, double left, double right) noexcept nogil:
    return deviance(excess, mean * left) + deviance(-excess, mean * right)
