"""The textbook tree and forest, in pure Python and in NumPy, for Gini and squared error.

Both sort once per node and column and scan running totals. They share `cart`, which grows the nodes,
and differ only in their search for a node's split. Neither takes missing values or categories.
"""

from benchmarks.baselines.cart import Forest, Tree
from benchmarks.baselines.pure_python import PythonSearch
from benchmarks.baselines.vectorised import NumpySearch

__all__ = ["Forest", "NumpySearch", "PythonSearch", "Tree"]
