"""Which call is timed on which shape, and beside whom."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.sweep import shapes
from benchmarks.sweep.calls import Call
from benchmarks.sweep.shapes import Shape

TREE, FOREST, BOOSTER = MAIN_FAMILIES = "DecisionTree", "RandomForest", "HistGradientBoosting"
OTHER_FAMILIES = ["ExtraTree", "ExtraTrees", "GradientBoosting", "AdaBoost", "Bagging", "DecisionTreeCV"]
USES = ["fit", "first predict", "predict"]
KEEPING = ["pickle", "unpickle", "save", "load"]
METHODS = {
    TREE: [
        *("predict labels", "apply", "decision_path", "feature_importances_", "tree_"),
        *("tree_, every array", *KEEPING),
        *("export_text", "export_graphviz", "plot_tree"),
    ],
    FOREST: ["apply", "decision_path", "feature_importances_", *KEEPING, "shap_values 1 row"],
    BOOSTER: ["staged_predict", *KEEPING, "shap_values 1 row"],
    "GradientBoosting": ["staged_predict", "apply", "feature_importances_"],
    "AdaBoost": ["staged_predict", "feature_importances_"],
}
WITHOUT_PEER = {
    TREE: [
        *("rules", "explain", "report", "prune_reduced_error", "to_sql", "to_excel", "candidate_splits"),
        *("entropy", "gini_impurity", "variance", "information_gain", "show_config"),
    ],
    FOREST: ["rules", "explain", "plot_importance", "to_onnx", "to_sklearn", "from_sklearn"],
    "DecisionTreeCV": ["plot_pruning"],
}


class Case(NamedTuple):
    shape: Shape
    family: str
    action: str
    container: str = "array"

    @property
    def name(self) -> str:
        container = "" if self.container == "array" else f", {self.container}"
        return f"{self.family}, {self.action}{container}: {self.shape.name}"

    @property
    def peers(self) -> list[str]:
        shape, family, action, container = self
        if family == "DecisionTreeCV" or action in WITHOUT_PEER.get(family, []):
            return []
        if action.startswith("shap_values"):
            return ["xgboost", "lightgbm"] if family == BOOSTER else ["shap"]
        if action not in USES and not action.startswith("predict"):
            return ["sklearn"]
        if family == BOOSTER:
            return ["sklearn", "lightgbm", "xgboost"]
        # The other forests have neither absolute error nor several outputs.
        is_plain = "criterion" not in shape.params and shape.twist != "outputs" and container == "array"
        return ["sklearn", "sklearnex", "snapml"] if family == FOREST and is_plain else ["sklearn"]

    def call(self, library: str, bench: Bench) -> Call:
        shape = self.shape
        n_trees = bench.trees(shape.n_trees)["n_estimators"]
        return Call(
            library, self.action, self.family, shape.name, n_trees, shape.params, shape.twist, self.container
        )


def all_cases() -> Iterator[Case]:
    for shape in shapes.FEW_ROWS, shapes.FEW_VALUES, shapes.CLASSES, shapes.VALUES:
        yield from (Case(shape, family, action) for family in MAIN_FAMILIES for action in USES)
        yield from (Case(shape, family, action) for family in OTHER_FAMILIES for action in ["fit", "predict"])
    for shape in shapes.ODD_SHAPES:
        families = [TREE, FOREST] if shape.twist == "outputs" else MAIN_FAMILIES
        yield from (Case(shape, family, action) for family in families for action in USES)

    for family in [*MAIN_FAMILIES, "GradientBoosting", "AdaBoost", "Bagging"]:
        yield from (Case(shapes.CLASSES, family, action) for action in ["predict 1 row", "predict 50 rows"])
    for shape, family in (shapes.TEXT, TREE), (shapes.TEXT, BOOSTER), (shapes.WIDE, TREE):
        for container in "pandas", "polars":
            actions = ["fit", "predict", "predict 1 row", "predict 50 rows"]
            yield from (Case(shape, family, action, container) for action in actions)
        yield Case(shape, family, "predict_one", "pandas")

    for shape in shapes.FEW_ROWS, shapes.CLASSES:
        yield from (Case(shape, family, action) for family in METHODS for action in METHODS[family])
    for shape in shapes.WIDE, shapes.MANY_CLASSES:
        yield from (Case(shape, FOREST, action) for action in METHODS[FOREST])
    yield from (Case(shapes.CLASSES, family, "shap_values") for family in [TREE, BOOSTER])
    yield from (
        Case(shapes.CLASSES, TREE, action)
        for action in ["permutation_importance", "cost_complexity_pruning_path"]
    )
    readable = replace(shapes.CLASSES, name="two classes, depth 6", params={"max_depth": 6})
    yield from (Case(readable, family, action) for family in WITHOUT_PEER for action in WITHOUT_PEER[family])
