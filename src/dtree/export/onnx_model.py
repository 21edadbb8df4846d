"""A model as an ONNX graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.export.onnx_graph import Graph
from dtree.export.onnx_inputs import read_inputs
from dtree.export.onnx_trees import add_trees
from dtree.export.skeleton import LOG_ODDS_PER_SCORE, exportable, levels_asked
from dtree.model import Model


def to_onnx(model: Any) -> Any:
    """An `onnx.ModelProto` that predicts as the model does, in double precision.

    A model fitted on an array of numbers takes one matrix, `X`. Any other takes a vector for each column,
    under its name: text as strings, numbers as doubles, dates and durations as int64 microseconds. The
    outputs are `label` and `probabilities`, or for regression `prediction`.

    >>> import onnxruntime
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> session = onnxruntime.InferenceSession(to_onnx(tree).SerializeToString())
    >>> session.run(["label"], {"X": [[8.5]]})[0].tolist()
    ['high']
    """
    model = exportable(model)
    graph = Graph(column.name for column in model.schema.columns)
    totals = add_trees(graph, model, *read_inputs(graph, model.schema, levels_asked(model)))
    combined = _finish(graph, model, totals)
    if model.classes is not None:
        _add_classes(graph, list(model.classes), combined)
    elif model.n_outputs == 1:
        graph.output("prediction", graph.add("Squeeze", combined, [1]), np.float64)
    else:
        graph.output("prediction", combined, np.float64, [model.n_outputs])
    return graph.model()


def _finish(graph: Graph, model: Model, scores: str) -> str:
    if model.is_mean:
        return graph.add("Div", scores, float(model.divisor))
    scores = graph.add("Add", scores, model.base)
    if model.link in LOG_ODDS_PER_SCORE:
        # A softmax over zero and the log-odds.
        scores = graph.add("Mul", scores, [0.0, LOG_ODDS_PER_SCORE[model.link]])
    if model.classes is not None:
        return graph.add("Softmax", scores, axis=1)
    return graph.add("Exp", scores) if model.link == "exp" else scores


def _add_classes(graph: Graph, classes: list[NDArray[Any]], combined: str) -> None:
    start = 0
    for output, labels in enumerate(map(_as_tensor, classes)):
        suffix, shares = "", combined
        if len(classes) > 1:
            suffix, shares = f"_{output}", graph.add("Slice", combined, [start], [start + len(labels)], [1])
        chosen = graph.add("Gather", labels, graph.add("ArgMax", shares, axis=1, keepdims=0))
        graph.output(f"label{suffix}", chosen, labels.dtype)
        graph.output(f"probabilities{suffix}", shares, np.float64, [len(labels)])
        start += len(labels)


def _as_tensor(labels: NDArray[Any]) -> NDArray[Any]:
    """Numbers and booleans keep their type, and the rest becomes text."""
    typed = np.array(labels.tolist()) if labels.dtype == object else labels
    if typed.dtype.kind in "biuf":
        return typed
    return np.array([label if isinstance(label, bytes) else str(label) for label in labels], object)
