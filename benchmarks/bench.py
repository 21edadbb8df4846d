"""What a suite is handed: the tables, the scale of the run, and measurements that are taken only once."""

import json
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data
from benchmarks.data import Table
from benchmarks.fit import DEFAULT_TREES
from benchmarks.measure import Measurement, Work, measure, new_process

# A call shorter than this is repeated, as its time is mostly noise.
REPEAT_SECONDS = 0.5
GENERATED_ROWS = 20_000
TINY_DIVISOR = 2_000
TINY_ROWS = 100
TINY_TREES = 2

Grid = dict[str, dict[str, Measurement]]
"""Measurements by line (usually a table's name), then by heading (usually a library)."""


class Bench:
    def __init__(
        self,
        folder: Path | None = None,
        results: Path | None = None,
        redo: Collection[str] = (),
        without: Collection[str] = (),
        tiny: bool = False,
    ) -> None:
        self.results, self.without, self.tiny = results, without, tiny
        self.tables = (
            data.read_folder(folder)
            if folder
            else [data.mixed(task, self.rows(GENERATED_ROWS)) for task in data.TASKS]
        )
        saved = json.loads(results.read_text(encoding="utf-8")) if results and results.exists() else {}
        self.taken: dict[str, dict[str, Measurement]] = {
            library: {key: Measurement(**figures) for key, figures in measurements.items()}
            for library, measurements in saved.items()
            if library not in redo
        }
        self.n_loaded = sum(map(len, self.taken.values()))
        self.failed: set[str] = set()
        self.process: ProcessPoolExecutor | None = None

    def rows(self, n_rows: int) -> int:
        """The size of a generated table, which a tiny run shrinks."""
        return max(n_rows // TINY_DIVISOR, TINY_ROWS) if self.tiny else n_rows

    def trees(self, n_trees: int = DEFAULT_TREES) -> dict[str, int]:
        """The parameter for an ensemble's size, which a tiny run shrinks."""
        return {"n_estimators": TINY_TREES if self.tiny else n_trees}

    def has(self, library: str) -> bool:
        return library not in self.without and find_spec(library) is not None

    def measure(self, work: Work, table: Table, seed: int = 0) -> Measurement:
        """The seed chooses both the test rows and the model. Only seed 0 is timed with care."""
        key = f"{table.name} | seed {seed} | {work!r}"
        if known := self.taken.get(work.library, {}).get(key):
            return known
        if not self.has(work.library):
            return Measurement(excuse="absent")
        if key not in self.failed:
            repeat_for = 0 if self.tiny or seed else REPEAT_SECONDS
            try:
                process = None if work.simd else self.process
                measurement = measure(work, data.divide(table, seed), seed, repeat_for, process)
            except Exception:  # one library's failure must not cost the rest of a long run
                print(key, traceback.format_exc(), sep="\n", file=sys.stderr)
                self.failed.add(key)
            else:
                print(f"{measurement.seconds:9.4f} s  {key}", file=sys.stderr)
                self.taken.setdefault(work.library, {})[key] = measurement
                self.save()
                return measurement
        return Measurement(excuse="failed")

    @contextmanager
    def one_process(self) -> Iterator[None]:
        """Takes measurements in the same process, for work that shares a costly set-up."""
        outer = self.process
        with nullcontext(outer) if outer else new_process() as self.process:
            yield
        self.process = outer

    @contextmanager
    def store(self, table: Table) -> Iterator[Path]:
        """A folder for models fitted on a table. It is kept beside the results, if those are kept."""
        with TemporaryDirectory() as temporary:
            folder = (self.results.with_suffix(".models") if self.results else Path(temporary)) / table.name
            folder.mkdir(parents=True, exist_ok=True)
            yield folder

    def compare(self, works: Mapping[str, Work], tables: Iterable[Table]) -> Grid:
        return {
            table.name: {heading: self.measure(work, table) for heading, work in works.items()}
            for table in tables
        }

    def save(self) -> None:
        if self.results:
            draft = self.results.with_name(self.results.name + ".partial")
            draft.write_text(json.dumps(self.taken, default=asdict, indent=1), encoding="utf-8")
            draft.replace(self.results)
