"""Fast, exact decision trees and forests with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtree.config import show_config as show_config
    from dtree.explaining.diagrams import export_graphviz as export_graphviz
    from dtree.explaining.permutation import permutation_importance as permutation_importance
    from dtree.explaining.plots import plot_importance as plot_importance
    from dtree.explaining.plots import plot_pruning as plot_pruning
    from dtree.explaining.plots import plot_tree as plot_tree
    from dtree.explaining.report import report as report
    from dtree.explaining.rules import rules as rules
    from dtree.explaining.sentences import explain as explain
    from dtree.explaining.shap import shap_values as shap_values
    from dtree.explaining.text import export_text as export_text
    from dtree.export.excel import to_excel as to_excel
    from dtree.export.onnx_model import to_onnx as to_onnx
    from dtree.export.sklearn_export import to_sklearn as to_sklearn
    from dtree.export.sklearn_import import from_sklearn as from_sklearn
    from dtree.export.sql import to_sql as to_sql
    from dtree.learn.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from dtree.learn.adaboost import AdaBoostRegressor as AdaBoostRegressor
    from dtree.learn.auto.estimators import AutoBoostClassifier as AutoBoostClassifier
    from dtree.learn.auto.estimators import AutoBoostRegressor as AutoBoostRegressor
    from dtree.learn.bagging import BaggingClassifier as BaggingClassifier
    from dtree.learn.bagging import BaggingRegressor as BaggingRegressor
    from dtree.learn.boosters import GradientBoostingClassifier as GradientBoostingClassifier
    from dtree.learn.boosters import GradientBoostingRegressor as GradientBoostingRegressor
    from dtree.learn.boosters import HistGradientBoostingClassifier as HistGradientBoostingClassifier
    from dtree.learn.boosters import HistGradientBoostingRegressor as HistGradientBoostingRegressor
    from dtree.learn.candidates import candidate_splits as candidate_splits
    from dtree.learn.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from dtree.learn.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from dtree.learn.forests import RandomForestClassifier as RandomForestClassifier
    from dtree.learn.forests import RandomForestRegressor as RandomForestRegressor
    from dtree.learn.reduced_error import prune_reduced_error as prune_reduced_error
    from dtree.learn.textbook import entropy as entropy
    from dtree.learn.textbook import gini_impurity as gini_impurity
    from dtree.learn.textbook import information_gain as information_gain
    from dtree.learn.textbook import variance as variance
    from dtree.learn.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from dtree.learn.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from dtree.learn.trees import ExtraTreeClassifier as ExtraTreeClassifier
    from dtree.learn.trees import ExtraTreeRegressor as ExtraTreeRegressor
    from dtree.learn.trees_cv import DecisionTreeClassifierCV as DecisionTreeClassifierCV
    from dtree.learn.trees_cv import DecisionTreeRegressorCV as DecisionTreeRegressorCV
    from dtree.model import Model as Model
    from dtree.model.file import load as load

__version__ = "0.1.0"

# Names are imported on first use, so that a process which only predicts never pays for scikit-learn.
_MODULE_OF = {
    "AdaBoostClassifier": "dtree.learn.adaboost",
    "AdaBoostRegressor": "dtree.learn.adaboost",
    "AutoBoostClassifier": "dtree.learn.auto.estimators",
    "AutoBoostRegressor": "dtree.learn.auto.estimators",
    "BaggingClassifier": "dtree.learn.bagging",
    "BaggingRegressor": "dtree.learn.bagging",
    "DecisionTreeClassifier": "dtree.learn.trees",
    "DecisionTreeClassifierCV": "dtree.learn.trees_cv",
    "DecisionTreeRegressor": "dtree.learn.trees",
    "DecisionTreeRegressorCV": "dtree.learn.trees_cv",
    "ExtraTreeClassifier": "dtree.learn.trees",
    "ExtraTreeRegressor": "dtree.learn.trees",
    "ExtraTreesClassifier": "dtree.learn.forests",
    "ExtraTreesRegressor": "dtree.learn.forests",
    "Model": "dtree.model",
    "GradientBoostingClassifier": "dtree.learn.boosters",
    "GradientBoostingRegressor": "dtree.learn.boosters",
    "HistGradientBoostingClassifier": "dtree.learn.boosters",
    "HistGradientBoostingRegressor": "dtree.learn.boosters",
    "RandomForestClassifier": "dtree.learn.forests",
    "RandomForestRegressor": "dtree.learn.forests",
    "candidate_splits": "dtree.learn.candidates",
    "entropy": "dtree.learn.textbook",
    "shap_values": "dtree.explaining.shap",
    "rules": "dtree.explaining.rules",
    "report": "dtree.explaining.report",
    "explain": "dtree.explaining.sentences",
    "plot_tree": "dtree.explaining.plots",
    "plot_importance": "dtree.explaining.plots",
    "plot_pruning": "dtree.explaining.plots",
    "export_graphviz": "dtree.explaining.diagrams",
    "export_text": "dtree.explaining.text",
    "from_sklearn": "dtree.export.sklearn_import",
    "gini_impurity": "dtree.learn.textbook",
    "information_gain": "dtree.learn.textbook",
    "load": "dtree.model.file",
    "permutation_importance": "dtree.explaining.permutation",
    "prune_reduced_error": "dtree.learn.reduced_error",
    "show_config": "dtree.config",
    "variance": "dtree.learn.textbook",
    "to_excel": "dtree.export.excel",
    "to_onnx": "dtree.export.onnx_model",
    "to_sklearn": "dtree.export.sklearn_export",
    "to_sql": "dtree.export.sql",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "dask":
        return import_module("dtree.dask")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'dtree' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_MODULE_OF[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
