"""Imports the libraries that only some functions need."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or says which of the package's extras brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module}. Install it with: pip install 'dtree-ml[{extra}]'", name=module
        ) from error
