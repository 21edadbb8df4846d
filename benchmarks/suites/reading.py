"""Reading text columns

A pandas frame of 1,000,000 rows: four text columns of 3 to 5,000 levels, and ten of numbers. dtree reads
every column and the labels, while `OrdinalEncoder` is given only the text.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.preprocessing import OrdinalEncoder

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.data import Parts, Table
from benchmarks.measure import Work
from benchmarks.report import figures, seconds_table, speedups, worst_target
from benchmarks.suites import Output


class Read(Work):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        from dtree.table import read_training_data

        return partial(read_training_data, parts.X, parts.y, None, classify=parts.classify)


class Encode(Work):
    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        return partial(OrdinalEncoder().fit_transform, parts.X.select_dtypes(exclude=["number", "bool"]))


def with_text_as(dtype: str, table: Table) -> Table:
    def read() -> pd.DataFrame:
        return table.read().astype(dict.fromkeys(table.categorical, dtype))

    return replace(table, name=f"{table.name}, text as {dtype}", read=read)


def run(bench: Bench) -> Output:
    table = data.mixed("regression", bench.rows(1_000_000))
    tables = [with_text_as(dtype, table) for dtype in ["str", "object", "category"]]
    grid = bench.compare({"dtree": Read("dtree"), "OrdinalEncoder": Encode("sklearn")}, tables)
    yield seconds_table(grid)
    yield figures(grid, "megabytes", " (MB)", {})
    yield worst_target("Reading text: speed against OrdinalEncoder", 1, speedups(grid, "OrdinalEncoder"))
