"""A user's arrays and frames as typed columns, and the Schema that repeats the reading at predict time."""

from dtree.table.column import Column, Kind
from dtree.table.schema import Schema
from dtree.table.table import Table
from dtree.table.training import TrainingData, read_training_data

__all__ = ["Column", "Kind", "Schema", "Table", "TrainingData", "read_training_data"]
