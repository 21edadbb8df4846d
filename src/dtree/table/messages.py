"""Helpers for errors and warnings."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType

MOST_EXAMPLES = 8
LONGEST_EXAMPLE = 80


def shown(value: object) -> str:
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= LONGEST_EXAMPLE else text[:LONGEST_EXAMPLE] + "..."


def examples(values: Sequence[object]) -> str:
    listed = ", ".join(map(shown, values[:MOST_EXAMPLES]))
    return listed if len(values) <= MOST_EXAMPLES else f"{listed} and {len(values) - MOST_EXAMPLES:,} more"


def quoted(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def warn(message: str) -> None:
    """Warn at the user's line, however deep in this package the call is."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("dtree."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, UserWarning, stacklevel=depth)
