"""The first pass over the partitions: one Schema, one list of classes, and what each partition holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from dtree.dask.partitions import Misaligned, Partitions, merged
from dtree.engine.losses import Floats, mean
from dtree.learn.base import in_terms_of
from dtree.model import Model
from dtree.table import Column, Schema, Table, TrainingData
from dtree.table.declared import requested_categories
from dtree.table.digest import Detail, Digest, column_of, digest_of, merge_digests
from dtree.table.limits import check_shape
from dtree.table.messages import examples
from dtree.table.raw import from_array
from dtree.table.sources import open_table
from dtree.table.targets import check_total_weight, read_labels
from dtree.table.training import column_names, kept_rows, read_targets, schema_of


class Facts(NamedTuple):
    """One partition that has rows. The arrays have an entry per class of the first output, or just one."""

    place: int
    n_rows: int
    n_outputs: int
    classes: list[NDArray[Any]] | None
    counts: NDArray[np.intp]
    """Of the rows with weight."""
    weights: Floats
    is_weighted: bool
    targets: tuple[float, float, float]
    """For values: the lowest, the unweighted mean and the highest."""


@dataclass
class _Census:
    """What some neighbouring partitions hold."""

    labels: list[Any] | None
    names: list[str]
    facts: list[Facts]
    digests: dict[int, Digest]
    details: dict[int, Detail]


class Survey(NamedTuple):
    outline: TrainingData
    """The Schema and the classes, with no rows."""
    facts: list[Facts]
    """With `counts` and `weights` for all the classes of the outline."""


def take_survey(partitions: Partitions, estimator: Any, earlier: Model | None) -> Survey:
    """For a warm start, the columns and classes are those of the `earlier` model."""
    reading = isinstance(estimator, ClassifierMixin), estimator.categorical_features
    try:
        census = _census(partitions, *reading, {} if earlier else None)
    except Misaligned:
        partitions.line_up()
        census = _census(partitions, *reading, {} if earlier else None)
    check_total_weight(np.concatenate([facts.weights for facts in census.facts]))
    schema = earlier.schema if earlier else _schema(partitions, census, *reading)
    classes, n_outputs = _all_classes(census.facts), census.facts[0].n_outputs
    no_rows = np.zeros((0, n_outputs), np.float64 if classes is None else np.int32)
    outline = TrainingData(schema, Table(0, np.zeros((0, len(schema.columns)))), no_rows, None, classes)
    outline = in_terms_of(earlier, outline) if earlier else outline
    if outline.classes is None:
        return Survey(outline, census.facts)
    code_of = {label: code for code, label in enumerate(outline.classes[0].tolist())}
    return Survey(outline, [_for_all_classes(facts, code_of) for facts in census.facts])


def read_partition(X: Any, y: Any, sample_weight: Any, outline: TrainingData) -> TrainingData:
    """One partition that has rows, in the columns and classes of the whole table."""
    source, reader = open_table(X), outline.schema.reader
    y, weights, classes = read_targets(source, y, sample_weight, outline.classes is not None, is_part=True)
    table = reader.read_columns(source, reader.locate(source), kept_rows(weights))
    if classes and not len(classes[0]):  # every row is empty
        classes = list(outline.classes or ())
    model = Model(outline.schema, (), outline.classes, outline.y.shape[1])
    return in_terms_of(model, TrainingData(outline.schema, table, y, weights, classes))


def apportion(total: int, sizes: NDArray[np.intp], offset: float = 0.0) -> NDArray[np.intp]:
    """Shares out `total` in proportion to the sizes. An offset from 0 to 1 moves the rounding."""
    whole = int(sizes.sum())
    shift = int(offset * whole)
    return np.diff([0, *((running * total + shift) // whole for running in sizes.cumsum().tolist())])


def _census(
    partitions: Partitions, classify: bool, categorical_features: Any, details: dict[int, Detail] | None
) -> _Census:
    """Digests the columns that `details` lists, or all. Partitions are merged on the workers."""
    reading = partitions.cluster.share((classify, categorical_features, details))
    tasks = [partitions.apply(_survey, index, index, reading) for index in range(len(partitions))]
    (census,) = partitions.gather([merged(tasks, _merge)])
    if census is None:
        check_shape(0, 1)
    return census


def _survey(X: Any, y: Any, sample_weight: Any, index: int, reading: Any) -> _Census | None:
    if not len(X):
        return None
    classify, categorical_features, details = reading
    source = open_table(X)
    y, weights, classes = read_targets(source, y, sample_weight, classify, is_part=True)
    names, kept = column_names(source), kept_rows(weights)
    if details is None:
        requested = requested_categories(categorical_features, names, source.labels is not None)
        details = {place: Detail(place in requested, place in requested) for place in range(len(names))}
    digests = {
        place: digest_of(names[place], source.column(place), kept, detail)
        for place, detail in details.items()
    }
    return _Census(source.labels, names, [_facts(index, y, weights, classes)], digests, details)


def _facts(index: int, y: NDArray[Any], weights: Floats | None, classes: list[NDArray[Any]] | None) -> Facts:
    first, given = y[:, 0], weights
    if weights is not None:
        first, weights = first[weights > 0], weights[weights > 0]
    targets = 0.0, 0.0, 0.0
    if classes is None and len(first):
        targets = first.min(), mean(np.ascontiguousarray(first), None), first.max()
    codes, size = (np.zeros(len(first), np.intp), 1) if classes is None else (first, len(classes[0]))
    counts, totals = np.bincount(codes, None, size), np.bincount(codes, weights, size).astype(np.float64)
    return Facts(index, len(y), y.shape[1], classes, counts, totals, given is not None, targets)


def _merge(given: Sequence[_Census | None]) -> _Census | None:
    parts = [census for census in given if census is not None]
    if not parts:
        return None
    first = parts[0]
    for other in parts:
        if other.names != first.names or other.facts[0].n_outputs != first.facts[0].n_outputs:
            raise ValueError(
                f"Partitions {first.facts[0].place} and {other.facts[0].place} differ in the columns of X "
                f"or of y. X has {examples(first.names)} in one, and {examples(other.names)} in the other. "
                "Select the same columns from all."
            )
    n_rows = [sum(facts.n_rows for facts in census.facts) for census in parts]
    digests = {
        place: merge_digests(first.names[place], [census.digests[place] for census in parts], n_rows, detail)
        for place, detail in first.details.items()
    }
    facts = [facts for census in parts for facts in census.facts]
    return _Census(first.labels, first.names, facts, digests, first.details)


def _schema(partitions: Partitions, census: _Census, classify: bool, categorical_features: Any) -> Schema:
    """A column that its digest leaves open gets another pass, in more detail."""
    requested = requested_categories(categorical_features, census.names, census.labels is not None)
    found: dict[int, Any] = {}
    while True:
        for place, digest in census.digests.items():
            found[place] = column_of(census.names[place], digest, census.details[place], place in requested)
        if not (wanted := {place: each for place, each in found.items() if not isinstance(each, Column)}):
            return schema_of(list(found.values()), census.labels)
        census = _census(partitions, classify, categorical_features, wanted)


def _all_classes(all_facts: list[Facts]) -> list[NDArray[Any]] | None:
    by_partition = [facts.classes for facts in all_facts if facts.classes and len(facts.classes[0])]
    if not by_partition:
        return None
    all_classes = []
    for output in zip(*by_partition, strict=True):
        kinds = {labels.dtype.kind for labels in output}
        dtype = None if len(kinds) == 1 or kinds <= set("biuf") else object
        labels = np.concatenate(output, dtype=dtype)
        classes = read_labels(from_array(labels), "y", None)[1]
        all_classes.append(classes.astype(labels.dtype) if labels.dtype.kind in "SU" else classes)
    return all_classes


def _for_all_classes(facts: Facts, code_of: dict[Any, int]) -> Facts:
    assert facts.classes is not None
    codes = [code_of[label] for label in facts.classes[0].tolist()]
    counts, weights = np.zeros(len(code_of), np.intp), np.zeros(len(code_of))
    counts[codes], weights[codes] = facts.counts, facts.weights
    return facts._replace(counts=counts, weights=weights)
