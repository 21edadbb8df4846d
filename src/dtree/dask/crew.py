"""The Dask actor that holds a worker's shards. Requests fan out through a tree of them, and totals return."""

import asyncio
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker
from distributed.protocol import to_serialize
from numpy.typing import NDArray

from dtree.dask.cluster import worker_threads
from dtree.dask.foreman import Foreman, Plan
from dtree.dask.shards import Place, Settled, Shard
from dtree.engine.shard_tree import Workbench
from dtree.engine.threads import map_in_threads


class Roster(NamedTuple):
    """A crew, followed by those that it answers for."""

    members: list[tuple[str, str]]
    """Each one's worker and key."""
    fan_out: int

    def below(self) -> list["Roster"]:
        others = self.members[1:]
        branches = range(min(self.fan_out, len(others)))
        return [self._replace(members=others[branch :: self.fan_out]) for branch in branches]


class News(NamedTuple):
    attempt: int
    """Rises with every call from the client, which may have given up on the one before."""
    first: int
    rounds: list[Settled]
    """From round `first` on: those that some shard may lack."""


class Request(NamedTuple):
    news: News
    method: str
    shape: tuple[int, ...]
    dtype: type
    arguments: tuple[Any, ...]


class Crew:
    """Requests come as pickles, which Dask passes on without looking into them."""

    def __init__(self, plan: Plan, n_jobs: int | None) -> None:
        self._plan, self._layout = plan, plan.layout()
        self._n_threads = worker_threads(n_jobs)
        self._shards: dict[int, Shard] = {}
        self._lock, self._attempt = threading.Lock(), 0

    def add(self, place: Place, encoded: tuple[Any, ...], folder: str | None, attempt: int) -> None:
        """Requests from before `attempt` know nothing of the new shard, and are refused from now on."""
        shard = Shard(self._plan, place, encoded, folder)
        with self._lock:
            self._shards[place.number], self._attempt = shard, max(self._attempt, attempt)

    async def lead(self, packed: bytes) -> bytes:
        """Does a job of the Foreman. Returns its result, the trips, and the bytes to and from one worker."""
        roster, news, job, arguments = pickle.loads(packed)
        n_trips = n_bytes = 0

        async def ask(method: str, shape: tuple[int, ...], dtype: type, *given: Any) -> NDArray[Any]:
            nonlocal n_trips, n_bytes
            told = news._replace(rounds=[]) if n_trips else news
            request = pickle.dumps(Request(told, method, shape, dtype, given))
            total = await self._total(roster, request)
            n_trips, n_bytes = n_trips + 1, n_bytes + len(request) + total.nbytes
            return total

        result = await getattr(Foreman(self._plan, self._layout, ask), job)(*arguments)
        return pickle.dumps((result, n_trips, n_bytes))

    async def answer(self, packed: bytes) -> NDArray[Any]:
        return await self._total(*pickle.loads(packed))

    async def _total(self, roster: Roster, request: bytes) -> NDArray[Any]:
        """Floats are only ever added to zeros, so no order of adding changes a bit."""
        asked = [_ask_crew(branch, request) for branch in roster.below()]
        *others, total = await asyncio.gather(*asked, asyncio.to_thread(self._serve, request))
        for other in others:
            total += other
        return total

    def _serve(self, packed: bytes) -> NDArray[Any]:
        news, method, shape, dtype, arguments = pickle.loads(packed)
        totals: list[NDArray[Any]] = []

        def new_thread(cancelled: threading.Event) -> Callable[[Shard], None]:
            bench, total = Workbench(self._layout.histogram_size), np.zeros(shape, dtype)
            totals.append(total)

            def serve(shard: Shard) -> None:
                shard.catch_up(news.first, news.rounds)
                getattr(shard, method)(bench, total, *arguments)
                shard.rest()

            return serve

        with self._lock:
            if news.attempt < self._attempt:
                raise RuntimeError("The client has given up on this request.")
            self._attempt = news.attempt
            map_in_threads(new_thread, list(self._shards.values()), self._n_threads)
        return sum(totals[1:], totals[0])


def adopt(key: bytes, place: Place, encoded: tuple[Any, ...], is_on_disk: bool, attempt: int) -> None:
    """A task that hands a shard to the crew on its own worker."""
    worker = get_worker()
    crew: Any = worker.state.actors[key.decode()]
    crew.add(place, encoded, worker.local_directory if is_on_disk else None, attempt)


async def _ask_crew(roster: Roster, request: bytes) -> NDArray[Any]:
    """What an Actor handle would send. A handle opens a client here, and waits forever on a dead worker."""
    address, key = roster.members[0]
    arguments = [to_serialize(pickle.dumps((roster, request)))]
    reply = await get_worker().rpc(address).actor_execute(function="answer", actor=key, args=arguments)
    if reply["status"] != "OK":
        raise reply["exception"]
    return reply["result"]
