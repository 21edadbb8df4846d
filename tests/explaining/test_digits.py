import math
from decimal import ROUND_FLOOR, Context

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtree.explaining.digits import rounded_down, rounder_above


def beside(whole, exponent, steps):
    """A short decimal, or a float next to it."""
    number = float(f"{whole}e{exponent}")
    return math.nextafter(number, steps * math.inf) if steps else number


WHOLES = st.integers(-(10**13), 10**13) | st.sampled_from([1, -1, 10**12 - 1, 1 - 10**12, 10**7 - 1, 25, -25])
NUMBERS = st.floats(-1e13, 1e13) | st.builds(beside, WHOLES, st.integers(-20, 3), st.integers(-1, 1))


@pytest.mark.parametrize("digits", [7, 12])
@settings(max_examples=500)
@given(number=NUMBERS)
def test_rounding_is_that_of_the_printed_decimal(number, digits):
    context = Context(prec=digits, rounding=ROUND_FLOOR)
    below = context.create_decimal(repr(number))
    assert rounded_down(number, digits) == repr(float(below)).removesuffix(".0")
    above = context.next_plus(below)
    n_below, n_above = (len(each.normalize().as_tuple().digits) for each in (below, above))
    assert rounder_above(number, digits) == (float(above) if n_above < n_below - 2 else None)
