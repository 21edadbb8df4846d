"""Fast, exact decision trees and forests with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtree.config import show_config as show_config
    from dtree.export.sklearn_import import from_sklearn as from_sklearn
    from dtree.model import Model as Model
    from dtree.model.file import load as load

__version__ = "0.1.0"

# Names are imported on first use, so that a process which only predicts never pays for scikit-learn.
_MODULE_OF = {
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
