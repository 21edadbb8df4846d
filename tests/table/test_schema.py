import contextlib
import copy
import datetime as dt
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtree.table import Column, Kind, Schema
from tests.table.reading import schema_of

SCHEMA = Schema(
    (
        Column("amount", origin=2**60),
        Column("town", Kind.CATEGORY, ("Bath", "Oslo")),
        Column("grade", Kind.CATEGORY, (3, 1.5), ordered=True),
        Column("flag", Kind.CATEGORY, (False, True)),
        Column("joined", Kind.DATE, zoned=True),
        Column("wait", Kind.DURATION),
        Column("notes", Kind.EMPTY),
        Column("name", Kind.IGNORED),
    ),
    named=True,
)
ROW = [2**60 + 1, "Oslo", 1.5, True, "1970-01-01", None, None, "Ada"]


def through_json(schema):
    return Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))


@pytest.mark.parametrize("copier", [through_json, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_of_a_used_schema_is_equal_and_reads_alike(copier):
    expected = SCHEMA.read_row(ROW)
    copied = copier(SCHEMA)
    assert copied == SCHEMA
    np.testing.assert_array_equal(copied.read_row(ROW), expected)


def test_infinite_levels_are_still_plain_json():
    schema = schema_of([1.0, np.inf], categorical_features=[0])
    assert through_json(schema).read_row([np.inf]) == [1]


@pytest.mark.parametrize(
    ("position", "change"),
    [
        (0, {"kind": "other"}),
        (0, {"kind": []}),
        (0, {"name": "town"}),
        (0, {"origin": 1}),
        (0, {"origin": 2**100}),
        (0, {"origin": False}),
        (0, {"levels": ["a"]}),
        *((1, {"levels": levels}) for levels in [[], "ab", ["a", "a"], ["a", 1], [" a"], [""], [[]], [None]]),
        (2, {"levels": [1, 1.0]}),
        (2, {"levels": [float("nan")]}),
        (2, {"ordered": 1}),
    ],
)
def test_a_damaged_schema_is_refused(position, change):
    data = SCHEMA.to_json()
    data["columns"][position] |= change
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_json(data)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None)
@given(st.data(), JSON)
def test_any_json_loads_faithfully_or_raises_value_error(draws, value):
    data = SCHEMA.to_json()
    part = draws.draw(st.sampled_from([data, *data["columns"]]))
    part[draws.draw(st.sampled_from(list(part)))] = value
    with contextlib.suppress(ValueError):
        assert Schema.from_json(data).to_json() == data


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (1, 2, "1.5"),
        (2**60 + 2, 2**60 + 3, str(2**60 + 2)),
        (dt.date(2024, 2, 9), dt.date(2024, 2, 11), "2024-02-10"),
        (dt.date(1924, 2, 9), dt.date(1924, 2, 10), "1924-02-09 12:00:00"),
        ("2024-02-09T01:00+02:00", "2024-02-09T03:00+02:00", "2024-02-09 00:00:00Z"),
        ("2024-02-09 00:00:00.000001", "2024-02-09 00:00:00.000002", "2024-02-09 00:00:00.0000015"),
        (dt.timedelta(1), dt.timedelta(3), "2 days"),
        (dt.timedelta(-2), dt.timedelta(-1), "-1 day 12:00:00"),
        (dt.timedelta(0), dt.timedelta(seconds=1), "00:00:00.5"),
    ],
)
def test_a_threshold_is_printed_in_the_users_terms_and_reads_back(low, high, text):
    schema = schema_of([low, high])
    (below,), (above,) = schema.read_row([low]), schema.read_row([high])
    assert schema.columns[0].format_threshold((below + above) / 2) == text
    assert below <= schema.read_row([text])[0] < above


@pytest.mark.parametrize(("threshold", "text"), [(0.5, "S"), (1.0, "M"), (np.inf, "L")])
def test_an_ordered_threshold_is_the_last_level_on_the_left(threshold, text):
    schema = schema_of(pd.Categorical(["S"], categories=["S", "M", "L"], ordered=True))
    assert schema.columns[0].format_threshold(threshold) == text
