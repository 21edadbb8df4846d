"""Class labels of Python types as JSON, such that they come back with their types."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MICROSECOND = timedelta(microseconds=1)

# By type name: how to write a label as text, and how to read it back.
_CODECS: dict[str, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    "builtins.str": (str, str),
    "builtins.int": (str, int),
    "builtins.float": (repr, float),
    "builtins.bool": (str, {"False": False, "True": True}.__getitem__),
    "builtins.bytes": (bytes.hex, bytes.fromhex),
    "decimal.Decimal": (str, Decimal),
    "datetime.date": (date.isoformat, date.fromisoformat),
    "datetime.time": (time.isoformat, time.fromisoformat),
    "datetime.datetime": (datetime.isoformat, datetime.fromisoformat),
    "datetime.timedelta": (lambda span: str(span // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
}


def labels_to_json(labels: NDArray[Any]) -> list[list[str]]:
    """A pair of type name and text for each label."""
    pairs = []
    for label in labels.tolist():
        if isinstance(label, np.generic) and label.dtype.kind not in "mM":
            label = label.item()
        name = f"{type(label).__module__}.{type(label).__name__}"
        if name not in _CODECS:
            raise TypeError(
                f"A model file cannot hold the label {label!r} of type {name}, because loading runs no code. "
                "Fit on labels that are text, numbers or dates, or use pickle."
            )
        pairs.append([name, _CODECS[name][0](label)])
    return pairs


def labels_from_json(pairs: list[list[str]]) -> NDArray[np.object_]:
    return np.fromiter((_CODECS[name][1](text) for name, text in pairs), object, len(pairs))
