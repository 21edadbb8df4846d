"""A fitted model: a Schema and trees. It predicts, saves and loads with NumPy alone."""

from dtree.model.model import Model

__all__ = ["Model"]
