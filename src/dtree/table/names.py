"""Finding a model's columns among those that arrive."""

from collections.abc import Collection, Sequence
from typing import Any

from dtree.table.messages import examples
from dtree.table.text import fold, group_by_fold


def are_positions(names: Sequence[str]) -> bool:
    """Whether these are the labels 0, 1, 2... that pandas gives to columns without names."""
    return all(name == str(position) for position, name in enumerate(names))


def find_columns(
    names: Sequence[str], labels: Sequence[Any], holder: str, optional: Collection[str]
) -> list[int | None]:
    """For each of the model's names, its position among `labels`. None if it is absent, and `optional`."""
    positions: dict[str, list[int]] = {}
    for position, label in enumerate(labels):
        positions.setdefault(str(label), []).append(position)
    found = {name: positions.pop(name, []) for name in names}

    if not all(found.values()):
        known, spare = group_by_fold(names), group_by_fold(positions)
        for name in names:
            if not found[name] and len(known[fold(name)]) == 1:
                found[name] = [at for label in spare.get(fold(name), []) for at in positions[label]]

    if absent := [name for name in names if not found[name] and name not in optional]:
        raise ValueError(
            f"{holder} is missing columns that the model was fitted on: {examples(absent)}. It has "
            f"{examples(labels) or 'none'}. Add or rename them, with None where a value is not known."
        )
    if repeated := [name for name in names if len(found[name]) > 1]:
        raise duplicate_error(repeated, holder)
    return [found[name][0] if found[name] else None for name in names]


def duplicate_error(names: Sequence[str], holder: str) -> ValueError:
    return ValueError(f"{holder} has duplicate columns named {examples(names)}. Drop or rename the copies.")
