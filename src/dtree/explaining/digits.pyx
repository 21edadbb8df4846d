"""Rounds a finite threshold in decimal, taking it for the shortest decimal that it prints as."""

from decimal import ROUND_FLOOR, Context

from libc.math cimport NAN, fabs, floor, fmod, isnan, log10, rint
from libc.stdint cimport int64_t

cdef enum:
    # Floats hold whole numbers of up to this many digits exactly, and powers of ten up to this.
    MOST_DIGITS = 15
    LARGEST_POWER = 22

# `repr` writes smaller numbers with an exponent.
cdef double LEAST_PLAIN = 1e-4
cdef double[LARGEST_POWER + 1] POWERS = [10 ** power for power in range(<object>LARGEST_POWER + 1)]


def rounded_down(double threshold, int digits):
    """To so many significant digits, as `repr` would write it but for a final ".0"."""
    cdef int n_decimals
    cdef double whole = _leading_digits(threshold, digits, &n_decimals)
    if isnan(whole) or fabs(threshold) < LEAST_PLAIN:
        return repr(float(_in_decimal(threshold, digits)[1])).removesuffix(".0")
    cdef int64_t rest = <int64_t>fabs(whole)
    while n_decimals and rest % 10 == 0:
        rest, n_decimals = rest // 10, n_decimals - 1
    cdef char[LARGEST_POWER + 3] text  # filled from its end
    cdef int start = sizeof(text)
    while rest or n_decimals >= 0:
        start -= 1
        text[start], rest, n_decimals = ord("0") + rest % 10, rest // 10, n_decimals - 1
        if n_decimals == 0:
            start -= 1
            text[start] = ord(".")
    if whole < 0:
        start -= 1
        text[start] = ord("-")
    return text[start:sizeof(text)].decode("ascii")


def rounder_above(double threshold, int digits):
    """The next number of so many digits, if it is far shorter than the one `rounded_down`. Else None."""
    cdef int n_decimals
    cdef double whole = _leading_digits(threshold, digits, &n_decimals)
    if not isnan(whole) and fmod(whole + 1, 1000):
        return None
    context, below = _in_decimal(threshold, digits)
    above = context.next_plus(below)
    n_below, n_above = [len(context.normalize(each).as_tuple().digits) for each in (below, above)]
    # Saving a digit or two is chance.
    return float(above) if n_above < n_below - 2 else None


cdef tuple _in_decimal(double threshold, int digits):
    context = Context(prec=digits, rounding=ROUND_FLOOR)
    return context, context.create_decimal(repr(threshold))


cdef double _leading_digits(double threshold, int digits, int* n_decimals) noexcept:
    """The threshold rounded down, without its point. NaN where floats cannot tell for sure."""
    cdef double power = digits - 1 - floor(log10(fabs(threshold)))
    if not (0 <= power <= LARGEST_POWER and 0 < digits < MOST_DIGITS):
        return NAN
    n_decimals[0] = <int>power
    cdef double scale = POWERS[n_decimals[0]], whole = rint(threshold * scale)
    whole -= whole / scale > threshold
    # Beside a power of ten, the logarithm may have miscounted the digits.
    return whole if POWERS[digits - 1] < fabs(whole) < POWERS[digits] else NAN
