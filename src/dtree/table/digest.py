"""Infers a column that comes in parts, from a bounded digest of each.

A digest keeps the few values on which `infer_column` could turn, so that function still decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtree.table.column import Column, Kind
from dtree.table.convert import dates_in_bulk
from dtree.table.infer import READINGS, infer_column, may_merge, parse_all, plain_values, too_many_levels
from dtree.table.limits import MAX_LEVELS
from dtree.table.raw import Coded, Mask, Raw, Typed
from dtree.table.times import ticks_of
from dtree.table.values import Plain

# A sample of this many distinct values tells the number of all to 1.6%, one standard deviation.
_SAMPLED_VALUES = 4096
# The estimate decides only where it is this many times over a limit, which is ten standard deviations.
_CLEARLY = 1.2
_CLOSE_PAIRS = 128


class Detail(NamedTuple):
    """How much the digests of a column keep."""

    lists_values: bool = False
    """Even numbers and dates are listed one by one, since other parts hold something else."""
    is_whole: bool = False
    """No value is left out."""


@dataclass(slots=True, kw_only=True)
class Tally(Coded):
    """A column of distinct values, each standing for many rows. They come in the order they were met."""

    n_holding: NDArray[np.intp]
    first_rows: NDArray[np.intp]
    n_values: int
    """The rows that hold a value, listed or not."""
    is_thinned: bool = False

    def counts(self) -> NDArray[np.intp]:
        return np.ones_like(self.n_holding) if self.is_thinned else self.n_holding

    def first_row(self, code: int) -> int:
        return int(self.first_rows[code])


@dataclass(frozen=True)
class Unlike:
    """The digest of parts whose forms do not combine, such as numbers and text."""


Digest: TypeAlias = Typed | Tally | Unlike | None
"""None where there is no value."""


def digest_of(name: str, raw: Raw, kept: Mask | None, detail: Detail) -> Digest:
    """Describes the `kept` rows of one part."""
    if isinstance(raw, Coded) and not (detail.lists_values or raw.declared):
        raw = dates_in_bulk(raw) or raw
    if isinstance(raw, Typed) and not detail.lists_values:
        is_present = ~raw.missing() if kept is None else kept & ~raw.missing()
        return _thinned_array(raw.values[is_present], raw.zoned) if is_present.any() else None
    coded = raw.coded()
    if kept is not None:
        coded = Coded(np.where(kept, coded.codes, -1), coded.values, coded.declared, coded.ordered)
    counts, first_rows = coded.counts(), np.full(len(coded.values) + 1, len(coded.codes))
    np.minimum.at(first_rows, coded.codes, np.arange(len(coded.codes)))
    values = plain_values(name, coded, counts.tolist())
    order = range(len(values)) if coded.ordered else np.argsort(first_rows[:-1], kind="stable").tolist()
    listed = [code for code in order if values[code] is not None or coded.ordered]
    n_values = sum(int(counts[code]) for code in listed if values[code] is not None)
    if not n_values:
        return None
    tally = _tally([values[code] for code in listed], counts[listed], first_rows[listed], n_values, coded)
    return _thinned(tally, detail)


def merge_digests(name: str, digests: Sequence[Digest], n_rows: Sequence[int], detail: Detail) -> Digest:
    """Describes parts that follow one another, and have `n_rows` each."""
    present = [digest for digest in digests if digest is not None]
    if not present:
        return None
    arrays = [digest for digest in present if isinstance(digest, Typed)]
    if len(arrays) == len(present):
        kinds = {array.values.dtype.kind for array in arrays}
        if len(kinds) == 1 or kinds.isdisjoint("Mm"):
            zoned = any(array.zoned for array in arrays)
            return _thinned_array(np.concatenate([array.values for array in arrays]), zoned)
    starts = np.cumsum([0, *n_rows]).tolist()
    tallies = [pair for pair in zip(digests, starts, strict=False) if isinstance(pair[0], Tally)]
    return _thinned(_joined(name, tallies), detail) if len(tallies) == len(present) else Unlike()


def column_of(name: str, digest: Digest, detail: Detail, requested: bool) -> Column | Detail:
    """The column that a whole table's digest describes, or else the detail that it takes to tell."""
    if digest is None:
        return Column(name, Kind.EMPTY)
    if isinstance(digest, Unlike):
        return detail._replace(lists_values=True)
    column, _ = infer_column(name, digest, None, requested)
    if not (isinstance(digest, Tally) and digest.is_thinned and column.kind is Kind.IGNORED):
        return column
    n_distinct = _SAMPLED_VALUES / float(np.sort(_hashes(digest.values))[_SAMPLED_VALUES - 1])
    if 2 * n_distinct > _CLEARLY * digest.n_values:
        return column
    if n_distinct <= _CLEARLY * MAX_LEVELS:
        return detail._replace(is_whole=True)
    if 2 * n_distinct > digest.n_values:
        return column
    raise too_many_levels(name)


def _tally(values: list[Plain], counts: Any, first_rows: Any, n_values: int, like: Coded) -> Tally:
    return Tally(
        np.arange(len(values)),
        values,
        like.declared,
        like.ordered,
        n_holding=np.asarray(counts, np.intp),
        first_rows=np.asarray(first_rows, np.intp),
        n_values=n_values,
    )


def _joined(name: str, parts: list[Any]) -> Tally:
    """Takes pairs of a tally and the number of its part's first row."""
    tallies: list[Tally] = [tally for tally, _ in parts]
    order = _common_order(name, tallies)
    # True equals 1, so a value is known by its type as well.
    found: dict[tuple[type, Plain], list[int]] = {(type(value), value): [0, 0] for value in order}
    for tally, start in parts:
        entries = zip(tally.values, tally.n_holding.tolist(), tally.first_rows.tolist(), strict=True)
        for value, count, row in entries:
            entry = found.setdefault((type(value), value), [0, 0])
            entry[:] = entry[0] + count, entry[1] if entry[0] else start + row
    like = Coded(np.empty(0, np.intp), [], all(tally.declared for tally in tallies), bool(order))
    counts, first_rows = zip(*found.values(), strict=True)
    n_values = sum(tally.n_values for tally in tallies)
    joined = _tally([value for _, value in found], counts, first_rows, n_values, like)
    joined.is_thinned = any(tally.is_thinned for tally in tallies)
    return joined


def _common_order(name: str, tallies: list[Tally]) -> list[Plain]:
    """The levels of an ordered category, which some part must list in full. Empty for any other column."""
    if not any(tally.ordered for tally in tallies):
        return []
    longest = max((tally.values for tally in tallies), key=len)
    for tally in tallies:
        remaining = iter(longest)
        if not (tally.ordered and all(value in remaining for value in tally.values)):
            raise ValueError(
                f"Column {name!r} is an ordered category, but its partitions do not agree on the order of "
                "its levels. Give them all one dtype, with astype."
            )
    return longest


def _thinned(tally: Tally, detail: Detail) -> Tally:
    """Keeps the values of the lowest hashes, which are a fair sample however the parts overlap."""
    if detail.is_whole or tally.ordered or len(tally.values) <= _SAMPLED_VALUES:
        return tally
    sampled = np.argsort(_hashes(tally.values))[:_SAMPLED_VALUES]
    kept = np.union1d(sampled, np.array(_witnesses(tally.values), np.intp))
    values = [tally.values[code] for code in kept.tolist()]
    thinned = _tally(values, tally.n_holding[kept], tally.first_rows[kept], tally.n_values, tally)
    thinned.is_thinned = True
    return thinned


def _hashes(values: list[Plain]) -> NDArray[np.float64]:
    """Between zero and one, and unlike `hash` the same in every process."""
    digests = b"".join(blake2b(ascii(value).encode(), digest_size=8).digest() for value in values)
    return np.frombuffer(digests, "<u8") / 2.0**64


def _witnesses(values: list[Plain]) -> list[int]:
    """For each way to read the values: the first that rules it out, or else those that settle its details."""
    codes: list[int] = []
    for kind, types, parse in READINGS:
        parsed = parse_all(values, types, parse)
        if parsed is None:
            # Beside a readable value, one that is only missing does not fail.
            readable = types[0](0)
            failing = (parse_all([readable, value], types, parse) is None for value in values)
            codes.append(next((code for code, fails in enumerate(failing) if fails), 0))
            continue
        present = [code for code, value in enumerate(parsed) if value is not None]
        if kind is Kind.NUMBER:
            groups = [[(parsed[code], code) for code in present if isinstance(parsed[code], int)]]
            groups.append([(parsed[code], code) for code in present])
        else:
            groups = [[(parsed[code].nanoseconds, code) for code in present]]
            codes += [code for code in present if kind is Kind.DATE and parsed[code].zoned][:1]
        for group in filter(None, groups):
            code_of = dict(sorted(group))
            codes += np.array(list(code_of.values()))[_telling(np.array(list(code_of), object))].tolist()
    return codes


def _thinned_array(values: NDArray[Any], zoned: bool) -> Typed:
    if values.dtype.kind == "f" or values.itemsize < 8:
        return Typed(values[:1].copy(), zoned=zoned)
    ticks, per_unit = ticks_of(values) if values.dtype.kind in "Mm" else (values, 1)
    if per_unit == 1 and not may_merge(ticks):
        return Typed(values[[ticks.argmin(), ticks.argmax()]], zoned=zoned)
    distinct, places = np.unique(ticks, return_index=True)
    return Typed(values[places[_telling(distinct)]], zoned=zoned)


def _telling(ascending: NDArray[Any]) -> NDArray[np.intp]:
    """The places of the ends, and of the neighbours that float64 is likeliest to merge, from any origin."""
    gaps = np.diff(ascending if ascending.dtype == object else ascending.view(np.uint64)).astype(np.float64)
    sizes, places = ascending.astype(np.float64), [np.array([0, len(ascending) - 1])]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for origin in (0, sizes[0]):
            closest = np.argsort(gaps / abs(sizes[1:] - origin), kind="stable")[:_CLOSE_PAIRS]
            places += [closest, closest + 1]
    return np.unique(np.concatenate(places))
