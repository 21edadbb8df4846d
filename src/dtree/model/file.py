"""A Model as a header and arrays, and back. See docs/format.md."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.model import container
from dtree.model.derived_columns import derived_to_json, with_derived_from_json
from dtree.model.intervals import Calibration, Calibrator
from dtree.model.labels import labels_from_json, labels_to_json
from dtree.model.model import Model
from dtree.model.packing import Packed, is_storable, narrowed, packed, unpacked
from dtree.model.possible import check_numbers
from dtree.model.streams import File
from dtree.model.tree_arrays import join_trees, split_trees
from dtree.table import Schema

_INTERVALS = "intervals."


def save(model: Model, file: File) -> None:
    """Writes a model to a path or a binary file object."""
    model.check()
    check_numbers(model)
    arrays = join_trees(model.trees)
    if model.combine == "sum":
        arrays["base"] = packed(model.base)
    if model.tree_weights is not None:
        arrays["tree_weights"] = packed(model.tree_weights)
    if model.calibrator is not None and (calibration := model.calibrator.get()) is not None:
        parts = {"floor": packed(calibration.floor), "multiples": packed(calibration.multiples)}
        parts |= join_trees([calibration.factors])
        arrays |= {_INTERVALS + name: part for name, part in parts.items()}

    classes: list[Any] = []
    for output, labels in enumerate(model.classes or ()):
        if is_storable(labels.dtype):
            arrays[f"labels.{output}"] = packed(labels)
            classes.append(f"labels.{output}")
        else:
            classes.append(labels_to_json(labels))
    header = {
        "combine": model.combine,
        "n_outputs": int(model.n_outputs),
        "classes": classes or None,
        "schema": model.schema.to_json(),
    }
    if model.link != "identity":
        header["link"] = model.link
    if model.schema.derived:
        header["derived"], lookups = derived_to_json(model.schema.derived)
        arrays |= {name: narrowed(packed(part)) for name, part in lookups.items()}
    container.write(file, header, arrays)


def load(file: File) -> Model:
    """Reads what `save` wrote, from a path or a binary file object. Nothing in the file is run as code.

    A truncated, damaged or newer file raises ValueError.

    >>> import io
    >>> import dtree
    >>> file = io.BytesIO()
    >>> dtree.DecisionTreeRegressor().fit([[1], [2]], [10, 20]).save(file)
    >>> dtree.load(io.BytesIO(file.getvalue())).predict_one([2])
    20.0
    """
    header, arrays = container.read(file)
    try:
        classes = header["classes"] and [_labels(item, arrays) for item in header["classes"]]
        if type(header["n_outputs"]) is not int:
            raise ValueError("The number of outputs is not a whole number.")
        given = {
            name: unpacked(arrays[name], np.float64) for name in ("base", "tree_weights") if name in arrays
        }
        schema = Schema.from_json(header["schema"])
        if "derived" in header:
            schema = with_derived_from_json(schema, header["derived"], arrays)
        model = Model(
            schema,
            split_trees(arrays),
            classes,
            header["n_outputs"],
            header["combine"],
            header.get("link", "identity"),
            calibrator=_calibrator(arrays, schema, header["n_outputs"]),
            **given,
        )
        model.check()
        check_numbers(model)
    except container.DAMAGE as error:
        raise container.damaged(error) from error
    return model


def _calibrator(arrays: dict[str, Packed], schema: Schema, n_outputs: int) -> Calibrator | None:
    if _INTERVALS + "floor" not in arrays and _INTERVALS + "width" not in arrays:
        return None
    own = {
        name.removeprefix(_INTERVALS): part for name, part in arrays.items() if name.startswith(_INTERVALS)
    }
    floor, multiples = (unpacked(own[name], np.float64) for name in ("floor", "multiples"))
    (factors,) = split_trees(own)
    calibration = Calibration(floor, factors, multiples.reshape(-1, len(floor)))
    calibration.check(schema, n_outputs)
    return Calibrator(calibration)


def _labels(item: Any, arrays: dict[str, Packed]) -> NDArray[Any]:
    if not isinstance(item, str):
        return labels_from_json(item)
    labels = unpacked(arrays[item])
    if labels.dtype.kind == "U" and labels.view("<u4").max(initial=0) > sys.maxunicode:
        raise ValueError("A label is not text.")
    return labels
