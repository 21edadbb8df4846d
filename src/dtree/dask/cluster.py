"""What a fit asks of Dask: who the workers are, and a place for what they all need."""

import copy
import math
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle
import dask
from dask.sizeof import sizeof
from distributed import Client, Future, get_client, get_worker
from numpy.typing import NDArray

from dtree.engine.threads import thread_count
from dtree.table import Table

# Dask starts to spill a worker's results at this share of its memory limit.
_USABLE_SHARE = 0.6
# Python, pandas, PyArrow and scikit-learn, before any data.
_IDLE_BYTES = 250e6
_LEAST_SHARE = 0.1


class Worker(NamedTuple):
    address: str
    n_threads: int
    room: float
    """The bytes that a fit may fill."""


class Cluster:
    def __init__(self, client: Client | None) -> None:
        if not isinstance(client, Client | None):
            raise TypeError(
                f"client must be a distributed.Client, not this {type(client).__name__}. "
                "To connect to a cluster or an address, pass distributed.Client(cluster)."
            )
        try:
            self.client = client or get_client()
        except ValueError:
            raise ValueError(
                "dtree.dask.fit needs a cluster. Start one with distributed.Client(), or pass client."
            ) from None
        if self.client.asynchronous:
            raise ValueError("dtree.dask.fit waits for its result. Pass a client with asynchronous=False.")

    def workers(self) -> list[Worker]:
        """Those alive now. If there is none, it waits for one, as any Dask computation does."""
        while not (found := self.client.scheduler_info(n_workers=-1)["workers"]):
            self.client.wait_for_workers(1)
        return [
            Worker(address, facts["nthreads"], _room(facts["memory_limit"] or math.inf))
            for address, facts in sorted(found.items())
        ]

    def share(self, value: Any) -> Future:
        """Sends a value once. Unlike scattered data it outlives any worker, since the scheduler keeps it."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            key = f"dtree-{type(value).__name__.lower()}-{uuid4().hex}"
            return self.client.submit(pickle.loads, cloudpickle.dumps(value), key=key)

    def run_on(self, worker: Worker, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
        """If that worker dies, Dask takes another."""
        return self.client.submit(
            function, *arguments, workers=[worker.address], allow_other_workers=True, pure=False, **options
        )


def worker_threads(n_jobs: int | None) -> int:
    """In a task, `n_jobs=None` means the worker's own threads and not all of its machine's."""
    return thread_count(n_jobs or get_worker().state.nthreads)


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """An array that has travelled may start anywhere in its message, and the engine needs whole words."""
    return array.copy() if array.ctypes.data % 8 else array


def aligned_table(table: Table) -> Table:
    if table.is_sparse:
        return Table(table.n_rows, copy.deepcopy(table.columns))
    return Table(table.n_rows, [aligned(table.column(index)) for index in range(table.n_columns)])


def _room(limit: float) -> float:
    return max(_USABLE_SHARE * limit - _IDLE_BYTES, _LEAST_SHARE * limit)


@sizeof.register(Table)
def _size_of_table(table: Table) -> int:
    """Dask spills and moves results by their size."""
    return sizeof(table.columns)
