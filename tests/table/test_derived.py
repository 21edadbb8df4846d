import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from dtree.table import Column, Kind, Schema, Table
from dtree.table.derived import Formula, Lookup, keys_of, to_sources

COLUMNS = (
    Column("a"),
    Column("b"),
    Column("town", Kind.CATEGORY, ("Bath", "Oslo")),
    Column("size", Kind.CATEGORY, ("S", "M", "L")),
    Column("serial", origin=2**60),
)
PAIRS = Lookup((2, 3), (2, 3), np.array([0, 5, 11]), np.array([1.0, 2.0, 3.0]), 0.5)


@given(
    st.lists(st.tuples(st.floats(), st.floats()), min_size=1),
    st.sampled_from([("+", 1), ("+", -1), ("+", 0.1), ("+", -300), ("*", 1), ("/", 1)]),
)
def test_a_formula_is_plain_arithmetic_and_missing_where_that_is_not_finite(rows, kind):
    X, (operator, factor) = np.array(rows), kind
    with np.errstate(all="ignore"):
        a, b = X.T
        expected = {"+": a + factor * b, "*": a * b, "/": a / b}[operator]
    expected[np.isinf(expected)] = np.nan
    schema = Schema(COLUMNS[:2], derived=(Formula((0, 1), operator, factor),))
    assert_array_equal(schema.read(X).column(2), expected)
    assert_array_equal([schema.read_row(row)[2] for row in rows], expected)


def test_a_formula_of_float32_columns_is_worked_out_in_float64():
    X = np.float32([[0.1, 0.3], [1e30, 1e30]])
    assert_array_equal(Formula((0, 1), "*").values(Table(2, X)), X.astype(float).prod(axis=1))


@given(st.sampled_from([(2,), (3,), (2, 3), (3, 2)]), st.data())
def test_a_lookup_gives_the_entry_of_a_rows_key_or_else_its_default(sources, data):
    n_levels = tuple(len(COLUMNS[source].levels) for source in sources)
    n_keys = math.prod(size + 1 for size in n_levels)
    keys = sorted(data.draw(st.sets(st.integers(0, n_keys - 1), min_size=1)))
    lookup = Lookup(sources, n_levels, np.array(keys), np.array(keys) / 7, -1.0)
    rows = [[0, 0, town, size] for town in ("Bath", "Oslo", None) for size in ("S", "M", "L", None)]
    schema = Schema(COLUMNS[:4], derived=(lookup,))
    table = schema.read(rows)
    expected = [key / 7 if key in keys else -1 for key in keys_of(table, sources, n_levels)]
    assert table.column(4).tolist() == [schema.read_row(row)[4] for row in rows] == expected


def test_derived_columns_are_named_as_a_person_would_write_them():
    formulas = [Formula((0, 1), *kind) for kind in [("+", 1), ("+", -1), ("+", -0.5), ("+", 20), "*", "/"]]
    schema = Schema(COLUMNS, derived=(*formulas, PAIRS))
    assert [column.name for column in schema.all_columns[5:]] == [
        *("a + b", "a - b", "a - 0.5 * b", "a + 20 * b", "a * b", "a / b"),
        "mean target of town and size",
    ]
    assert replace(PAIRS, label=1).name("abcd", ["no", "yes"]) == "share of yes by c and d"


@pytest.mark.parametrize(
    "derived",
    [
        *(Formula(sources, "*") for sources in [(0,), (0, 1, 1), (0, 2), (0, 4), (0, 5), (-5, 1)]),
        *(Formula((0, 1), *kind) for kind in [("-", 1), ("*", 2), ("+", 0), ("+", math.inf)]),
        *(replace(PAIRS, keys=np.array(keys)) for keys in [[0, 5], [0, 5, 5], [-1, 5, 6], [0, 5, 12]]),
        replace(PAIRS, keys=np.zeros(0, int), entries=np.zeros(0)),
        replace(PAIRS, entries=np.array([1, 2, np.nan])),
        replace(PAIRS, default=math.inf),
        replace(PAIRS, n_levels=(3, 3)),
        replace(PAIRS, sources=(0, 3)),
    ],
)
def test_a_schema_refuses_a_derived_column_that_does_not_fit_it(derived):
    with pytest.raises(ValueError, match="derived column is damaged"):
        Schema(COLUMNS, derived=(derived,))


def test_sources_share_a_derived_columns_amount_equally():
    derived = Formula((0, 1), "/"), Formula((1, 1), "*"), replace(PAIRS, sources=(2,))
    amounts = np.array([[1.0, 2, 3, 10, 100, 1000]])
    assert to_sources(amounts, derived, axis=1).tolist() == [[6, 107, 1003]]
    assert amounts[0, 0] == 1
