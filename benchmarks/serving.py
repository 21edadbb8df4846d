"""A fitted forest in each library that serves one. Each is made once, and kept as a file."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import Parts, as_codes
from benchmarks.fit import MISSING_FILL, Fit
from benchmarks.measure import Work
from benchmarks.suites.frames import FitYdf

COMPILE_SECONDS = 300
COMPILE = """
import pickle, sys, tl2cgen, treelite
trees = treelite.sklearn.import_model(pickle.load(open(sys.argv[1], "rb")))
tl2cgen.export_lib(trees, "gcc", sys.argv[2], params={"parallel_comp": 16, "quantize": 1}, nthread=1)
"""
# At the speed that TL2cgen compiles, larger forests would only use up the five minutes.
MOST_COMPILED_NODES = 1_000_000


@dataclass(frozen=True)
class Serve(Work):
    """Work with a fitted forest, whose file is in `store`."""

    n_estimators: int
    store: Path = field(repr=False)

    def columns(self, X: pd.DataFrame) -> Any:
        matrix = as_codes(X, "C")
        if self.library == "sklearnex":
            matrix[np.isnan(matrix)] = MISSING_FILL
        return matrix

    def path(self, parts: Parts) -> Path:
        suffix = "so" if self.library == "tl2cgen" else "model"
        return self.store / f"{self.library}-{self.n_estimators}-{len(parts.y)}.{suffix}"

    def file(self, parts: Parts) -> Path:
        path = self.path(parts)
        if path.exists():
            return path
        if self.library == "dtree":
            import dtree

            dtree.from_sklearn(_unpickled(self.sklearn_file(parts))).save(path)
        elif self.library == "onnxruntime":
            path.write_bytes(_as_onnx(_unpickled(self.sklearn_file(parts))))
        elif self.library == "tl2cgen":
            _compile(self.sklearn_file(parts), path)
        else:
            path.write_bytes(pickle.dumps(self.fitted(parts)))
        return path

    def sklearn_file(self, parts: Parts) -> Path:
        return Serve("sklearn", self.n_estimators, self.store).file(parts)

    def fitted(self, parts: Parts) -> Any:
        X = self.columns(parts.X)
        if self.library == "ydf":
            named = replace(parts, X=pd.DataFrame(X).add_prefix("x"))
            return FitYdf("ydf", self.n_estimators).prepare(named, 0)()
        fit = Fit(self.library, params={"n_estimators": self.n_estimators})
        return fit.estimator(parts.classify, 0).fit(X, parts.y)

    def compiles_in_time(self, parts: Parts) -> bool:
        """TL2cgen leaves an empty file if it does not."""
        return self.file(parts).stat().st_size > 0

    def predictor(
        self, parts: Parts, names: list[str] | None = None, suffix: str = ""
    ) -> Callable[[Any], Any]:
        """`names` are those of the columns, for rows that come with names."""
        path = self.file(parts)
        if self.library == "onnxruntime":
            run = _session(path).run
            return lambda X: run(None, {"X": X})
        if self.library == "tl2cgen":
            import tl2cgen

            compiled = tl2cgen.Predictor(path, nthread=1)
            return lambda X: compiled.predict(tl2cgen.DMatrix(X))
        if self.library == "ydf":
            is_slow = _needs_slow_engine(path)
            return lambda columns: _unpickled(path).predict(columns, num_threads=1, use_slow_engine=is_slow)
        method = ("predict_proba" if parts.classify else "predict") + suffix
        if self.library == "dtree":
            predict = getattr(_loaded(path, names and tuple(names)), method)
            return predict if suffix else lambda X: predict(X, n_jobs=1)
        forest = _unpickled(path)
        vars(forest).pop("feature_names_in_", None)
        if names:
            forest.feature_names_in_ = np.array(names, object)
        return getattr(forest, method)


@cache
def _unpickled(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


@cache
def _needs_slow_engine(path: Path) -> bool:
    """YDF's fast engines refuse trees with very many nodes."""
    forest = _unpickled(path)
    try:
        forest.predict({name: np.zeros(1, np.float32) for name in forest.input_feature_names()})
    except ValueError as error:
        if "too many nodes" not in str(error):
            raise
        return True
    return False


@cache
def _loaded(path: Path, names: tuple[str, ...] | None) -> Any:
    import dtree
    from dtree.table import Schema

    model = dtree.load(path)
    return replace(model, schema=Schema.of_numbers(model.n_features_in_, names))


@cache
def _session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _compile(forest: Path, library: Path) -> None:
    n_nodes = sum(tree.tree_.node_count for tree in pickle.loads(forest.read_bytes()))
    if n_nodes <= MOST_COMPILED_NODES:
        with subprocess.Popen([sys.executable, "-c", COMPILE, forest, library], process_group=0) as compiler:
            try:
                if compiler.wait(COMPILE_SECONDS):
                    raise RuntimeError("TL2cgen failed to compile the forest.")
            except subprocess.TimeoutExpired:
                os.killpg(compiler.pid, signal.SIGKILL)
    library.touch()


def _as_onnx(forest: Any) -> bytes:
    """As a float32 TreeEnsembleRegressor, which unlike TreeEnsemble lets one leaf feed all classes."""
    from onnx import TensorProto, helper

    parts: dict[str, list[Any]] = {}
    for index, tree in enumerate(member.tree_ for member in forest):
        is_leaf, values = tree.children_left < 0, tree.value[:, 0, :]
        leaves, targets = np.nonzero(is_leaf[:, None] & (values != 0))
        rounded = tree.threshold.astype(np.float32)
        for name, array in {
            "nodes_treeids": np.full(tree.node_count, index),
            "nodes_nodeids": np.arange(tree.node_count),
            "nodes_modes": np.where(is_leaf, b"LEAF", b"BRANCH_LEQ"),
            "nodes_featureids": tree.feature.clip(0),
            "nodes_values": np.where(rounded > tree.threshold, np.nextafter(rounded, -np.inf), rounded),
            "nodes_truenodeids": tree.children_left.clip(0),
            "nodes_falsenodeids": tree.children_right.clip(0),
            "nodes_missing_value_tracks_true": tree.missing_go_to_left,
            "target_treeids": np.full(len(leaves), index),
            "target_nodeids": leaves,
            "target_ids": targets,
            "target_weights": values[leaves, targets] / len(forest),
        }.items():
            parts.setdefault(name, []).append(array)
    node = helper.make_node(
        "TreeEnsembleRegressor", ["X"], ["y"], domain="ai.onnx.ml", n_targets=values.shape[1]
    )
    for name, arrays in parts.items():
        # One value sets the attribute's type; checking millions of them one by one would take minutes.
        first, *rest = np.concatenate(arrays).tolist()
        node.attribute.append(helper.make_attribute(name, [first]))
        added = node.attribute[-1]
        (added.ints or added.floats or added.strings).extend(rest)
    X = helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, forest.n_features_in_])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, values.shape[1]])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(
        helper.make_graph([node], "forest", [X], [y]), opset_imports=opsets, ir_version=10
    )
    return model.SerializeToString()
