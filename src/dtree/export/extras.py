"""Imports the libraries that only some exports need."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This export needs {module}. Install it with: pip install 'dtree-ml[{extra}]'", name=module
        ) from error
