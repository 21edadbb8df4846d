"""Fast, exact decision trees and forests with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtree.config import show_config as show_config
    from dtree.explain.text import export_text as export_text
    from dtree.export.sklearn_import import from_sklearn as from_sklearn
    from dtree.learn.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from dtree.learn.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from dtree.learn.forests import RandomForestClassifier as RandomForestClassifier
    from dtree.learn.forests import RandomForestRegressor as RandomForestRegressor
    from dtree.learn.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from dtree.learn.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from dtree.learn.trees import ExtraTreeClassifier as ExtraTreeClassifier
    from dtree.learn.trees import ExtraTreeRegressor as ExtraTreeRegressor
    from dtree.model import Model as Model
    from dtree.model.file import load as load

__version__ = "0.1.0"

# Names are imported on first use, so that a process which only predicts never pays for scikit-learn.
_MODULE_OF = {
    "DecisionTreeClassifier": "dtree.learn.trees",
    "DecisionTreeRegressor": "dtree.learn.trees",
    "ExtraTreeClassifier": "dtree.learn.trees",
    "ExtraTreeRegressor": "dtree.learn.trees",
    "ExtraTreesClassifier": "dtree.learn.forests",
    "ExtraTreesRegressor": "dtree.learn.forests",
    "RandomForestClassifier": "dtree.learn.forests",
    "RandomForestRegressor": "dtree.learn.forests",
    "export_text": "dtree.explain.text",
    "Model": "dtree.model",
    "from_sklearn": "dtree.export.sklearn_import",
    "load": "dtree.model.file",
    "show_config": "dtree.config",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'dtree' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_MODULE_OF[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
