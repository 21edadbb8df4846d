import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtree.table import Column, Kind, digest
from dtree.table.digest import Detail, column_of, digest_of, merge_digests
from dtree.table.frames import from_pandas
from dtree.table.infer import infer_column


def in_parts(parts, requested=False):
    """The column, and the most values that any digest held."""
    found, largest = Detail(requested, requested), 0
    while not isinstance(found, Column):
        digests = [digest_of("c", from_pandas(part), None, found) for part in parts]
        n_rows = list(map(len, parts))
        first = merge_digests("c", digests[:2], n_rows[:2], found)
        whole = merge_digests("c", [first, *digests[2:]], [sum(n_rows[:2]), *n_rows[2:]], found)
        largest = max(largest, *(len(getattr(each, "values", ())) for each in [*digests, whole]))
        found = column_of("c", whole, found, requested)
    return found, largest


def outcome(function):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return function(), [str(each.message) for each in caught]
        except ValueError as error:
            return str(error)


def assert_as_whole(parts, whole, requested=False):
    local = outcome(lambda: infer_column("c", from_pandas(whole), None, requested)[0])
    assert outcome(lambda: in_parts(parts, requested)[0]) == local


KINDS = [
    st.integers(-5, 5),
    st.integers(2**60, 2**60 + 3),
    st.sampled_from([0.5, 2.0, float("inf")]),
    st.booleans(),
    st.sampled_from(["a", " a", "B", "NA", "007"]),
    st.integers(0, 99).map(str),
    st.sampled_from(["2024-01-02", "2024-01-02T03:04Z", "2024-03"]),
    st.integers(2**60, 2**60 + 3).map(pd.Timestamp),
    st.integers(0, 9).map(pd.Timedelta),
]


@given(st.data(), st.lists(st.sampled_from(KINDS), min_size=1, max_size=2), st.booleans())
def test_parts_give_the_column_of_their_whole(data, kinds, requested):
    values = st.lists(st.one_of(st.none(), *kinds), min_size=1, max_size=30)
    parts = [pd.Series(each, dtype=object) for each in data.draw(st.lists(values, min_size=1, max_size=4))]
    assert_as_whole(parts, pd.concat(parts), requested)


ROWS = np.random.default_rng(0).permutation(30_000)
TEXT = pd.Series(ROWS).astype(str)
LONG = {
    "identifiers": ("id" + TEXT, Kind.IGNORED),
    "numbers as text": (TEXT + ".5", Kind.NUMBER),
    "wide integers as text": (pd.Series(ROWS + 2**60).astype(str), Kind.NUMBER),
    "wide integers": (pd.Series(ROWS * 1000 + 2**60).where(ROWS != 9, 2**60 + 1), Kind.NUMBER),
    "nanoseconds": (pd.Series(pd.to_datetime(ROWS + 2**60, utc=True)), Kind.DATE),
    "dates with one zone": (
        pd.Series(pd.to_datetime(ROWS, unit="s")).astype(str).where(ROWS != 9, "2020-01-01T00:00Z"),
        Kind.DATE,
    ),
}


@pytest.mark.parametrize(("whole", "kind"), LONG.values(), ids=LONG)
def test_a_column_of_distinct_values_is_told_from_a_bounded_digest(whole, kind):
    column, largest = in_parts([whole[:9000], whole[9000:20_000], whole[20_000:]])
    assert column == infer_column("c", from_pandas(whole), None, False)[0]
    assert column.kind is kind
    assert largest < 5500


@pytest.mark.parametrize("n_distinct", [10_000, 15_000, 15_001])
def test_the_line_between_levels_and_identifiers_is_exact(n_distinct):
    whole = "level " + pd.Series(np.arange(30_000) % n_distinct).astype(str)
    assert_as_whole([whole[:10_000], whole[10_000:20_000], whole[20_000:]], whole)


def test_one_stray_among_many_numbers_is_reported_with_its_row_in_the_whole():
    whole = TEXT.where(TEXT.index != 23_456, "n/a")
    with pytest.raises(ValueError, match="row 23456 holds 'n/a'"):
        in_parts([whole[:10_000], whole[10_000:20_000], whole[20_000:]])


def test_too_many_levels_are_refused_before_they_are_gathered():
    whole = "level " + pd.Series(np.arange(30_000) % 10_000).astype(str)
    with patch.object(digest, "MAX_LEVELS", 5000), pytest.raises(ValueError, match="Group them"):
        in_parts([whole[:15_000], whole[15_000:]])


def test_an_order_of_levels_is_kept_if_the_parts_agree_on_it():
    def ordered(*levels):
        return pd.Series(pd.Categorical(levels[:1], levels, ordered=True))

    column, _ = in_parts([ordered("S", "L"), ordered("S", "M", "L")])
    assert column == Column("c", Kind.CATEGORY, ("S", "M", "L"), ordered=True)
    with pytest.raises(ValueError, match="do not agree on the order"):
        in_parts([ordered("L", "S"), ordered("S", "M", "L")])
