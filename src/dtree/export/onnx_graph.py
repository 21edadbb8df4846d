"""Collects the nodes and constants of an ONNX graph."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dtree import __version__
from dtree.extras import require

ML = "ai.onnx.ml"
# The oldest versions that have TreeEnsemble and StringSplit.
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10


class Graph:
    """`reserved` are the names of the inputs, which come from the user and are given to nothing else."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._onnx = require("onnx", "onnx")
        self._taken = set(reserved)
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: Any, shape: Sequence[int] = ()) -> str:
        name = name or self._free_name("unnamed")
        self._inputs.append(self._describe(name, dtype, shape))
        return name

    def output(self, name: str, source: str, dtype: Any, shape: Sequence[int] = ()) -> None:
        name = self._free_name(name)
        self._nodes.append(self._onnx.helper.make_node("Identity", [source], [name]))
        self._outputs.append(self._describe(name, dtype, shape))

    def add(
        self, operator: str, *inputs: Any, domain: str = "", n_results: int = 1, **attributes: Any
    ) -> str:
        """Adds a node and names its first result. An input is a name, or else a constant."""
        names = [
            each if isinstance(each, str) else self.add("Constant", value=np.asarray(each)) for each in inputs
        ]
        results = [self._free_name(f"{operator}_{len(self._taken)}") for _ in range(n_results)]
        tensor = self._onnx.numpy_helper.from_array
        attributes = {key: tensor(v) if isinstance(v, np.ndarray) else v for key, v in attributes.items()}
        self._nodes.append(self._onnx.helper.make_node(operator, names, results, domain=domain, **attributes))
        return results[0]

    def choose(self, condition: str, then: Callable[[], str], otherwise: Callable[[], str]) -> str:
        """The result of the nodes that one of the functions adds. The other's nodes do not run."""
        return self.add("If", condition, then_branch=self._branch(then), else_branch=self._branch(otherwise))

    def to_double(self, source: str) -> str:
        return self.add("Cast", source, to=self._onnx.TensorProto.DOUBLE)

    def model(self) -> Any:
        helper = self._onnx.helper
        return helper.make_model(
            helper.make_graph(self._nodes, "dtree", self._inputs, self._outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="dtree",
            producer_version=__version__,
        )

    def _branch(self, add_nodes: Callable[[], str]) -> Any:
        helper, first = self._onnx.helper, len(self._nodes)
        result = self.add("Identity", add_nodes())
        self._nodes, nodes = self._nodes[:first], self._nodes[first:]
        return helper.make_graph(nodes, result, [], [helper.make_empty_tensor_value_info(result)])

    def _describe(self, name: str, dtype: Any, shape: Sequence[int]) -> Any:
        element = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, element, ["rows", *shape])

    def _free_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
