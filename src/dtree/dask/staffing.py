"""The client's view of the crews: gives every shard a home, and a new one when its worker dies."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from distributed import Actor, Future, wait

from dtree.dask.cluster import Worker
from dtree.dask.crew import Crew, News, Roster, adopt
from dtree.dask.foreman import Plan
from dtree.dask.partitions import Partitions
from dtree.dask.shards import Place, Settled, encode, resident_bytes
from dtree.model import Model

# No crew adds up the histograms of more others than this, however many there are.
_FAN_OUT = 4
# Dask goes on calling a dead worker for half a minute, so the scheduler is asked who lives.
_POLL_SECONDS = 0.25
# A worker's death may cost two attempts. This many in a row mean that the job itself kills them.
_MOST_ATTEMPTS = 10


class Staffing:
    """A shard follows from its partition and the settled rounds, so a lost one is rebuilt bit for bit."""

    def __init__(
        self,
        partitions: Partitions,
        plan: Plan,
        places: list[Place],
        held: list[Any],
        earlier: Model | None,
        n_jobs: Any,
    ) -> None:
        self.settled: list[Settled] = []
        self._partitions, self._plan, self._places, self._n_jobs = partitions, plan, places, n_jobs
        self._cluster, self._client = partitions.cluster, partitions.cluster.client
        self._held = held
        self._check_room()
        self._shared_plan, self._earlier = self._cluster.share(plan), self._cluster.share(earlier)
        self._crew_on: dict[str, Future] = {}
        self._home_of: dict[int, str] = {}
        self._moving_in: dict[int, Future] = {}
        self._n_told = self._attempt = 0

    def lead(self, job: str, *arguments: Any) -> Any:
        """Has one crew do a job of the Foreman with all the others, as often as it takes."""
        for _ in range(_MOST_ATTEMPTS):
            try:
                self._house_shards()
                return self._call(job, arguments)
            except OSError as error:
                failure = error
                self._forget_the_dead()
        raise RuntimeError(
            f"A round of boosting failed {_MOST_ATTEMPTS} times in a row. If workers ran out of memory, add "
            "more of them. They must also be able to reach each other."
        ) from failure

    def close(self) -> None:
        self._client.cancel([*self._moving_in.values(), *self._crew_on.values()])

    def _call(self, job: str, arguments: tuple[Any, ...]) -> Any:
        homes = set(self._home_of.values())
        members = [(address, str(crew.key)) for address, crew in self._crew_on.items() if address in homes]
        self._attempt += 1
        news = News(self._attempt, self._n_told, self.settled[self._n_told :])
        leader = Actor(Crew, *members[0])
        try:
            lead = leader.lead
        except RuntimeError as error:
            raise ConnectionError(str(error)) from None
        reply = lead(pickle.dumps((Roster(members, _FAN_OUT), news, job, arguments)))
        self._wait(reply.done, reply.result)
        result = pickle.loads(reply.result())
        self._n_told = len(self.settled)
        return result

    def _wait(self, is_done: Callable[[], bool], wait_for: Callable[[float], Any]) -> None:
        while not is_done():
            with suppress(TimeoutError):
                wait_for(_POLL_SECONDS)
            if not is_done() and self._forget_the_dead():
                raise ConnectionError("A worker was lost.")

    def _wait_for_tasks(self, futures: list[Future]) -> None:
        self._wait(lambda: all(each.done() for each in futures), lambda seconds: wait(futures, seconds))
        if self._forget_the_dead():
            raise ConnectionError("A worker was lost.")
        self._client.gather([each for each in futures if each.status != "finished"])  # raises their errors

    def _forget_the_dead(self) -> bool:
        living = self._client.nthreads()
        dead = {at for at, crew in self._crew_on.items() if at not in living or crew.status == "error"}
        orphans = [number for number, home in self._home_of.items() if home in dead]
        lost = [self._crew_on.pop(address) for address in dead]
        lost += [self._moving_in.pop(number) for number in orphans if number in self._moving_in]
        for number in orphans:
            del self._home_of[number]
        if lost:
            self._client.cancel(lost)
        return bool(dead)

    def _house_shards(self) -> None:
        if homeless := [place for place in self._places if place.number not in self._home_of]:
            self._n_told = 0
            self._move_in(homeless)
        if self._moving_in:
            self._wait_for_tasks(list(self._moving_in.values()))
            self._moving_in.clear()

    def _move_in(self, places: list[Place]) -> None:
        encoded = self._client.compute(
            [
                self._partitions.apply(
                    encode, place.partition, self._shared_plan, place, self._held[place.number], self._earlier
                )
                for place in places
            ]
        )
        self._wait_for_tasks(encoded)
        workers, holders = self._cluster.workers(), self._client.who_has(encoded)
        homes = self._choose_homes(workers, places, [holders.get(each.key, ()) for each in encoded])
        for address in sorted({home.address for home in homes} - self._crew_on.keys()):
            self._crew_on[address] = self._client.submit(
                Crew,
                self._shared_plan,
                self._n_jobs,
                key=f"dtree-crew-{uuid4().hex}",
                workers=[address],
                actor=True,
            )
        self._wait_for_tasks(list(self._crew_on.values()))

        self._home_of |= {place.number: home.address for place, home in zip(places, homes, strict=True)}
        row_bytes = resident_bytes(self._plan) + 2 * len(self._plan.column_bins)
        n_rows = self._rows_by_worker(workers)
        for place, home, parts in zip(places, homes, encoded, strict=True):
            # As bytes, since Dask would take the key itself for a dependency.
            key = str(self._crew_on[home.address].key).encode()
            is_on_disk = n_rows[home.address] * row_bytes > home.room
            self._moving_in[place.number] = self._client.submit(
                adopt, key, place, parts, is_on_disk, self._attempt + 1, workers=[home.address], pure=False
            )

    def _choose_homes(self, workers: list[Worker], places: list[Place], holders: list[Any]) -> list[Worker]:
        """A shard stays where it was made, unless that worker has its share. Then only its bins move."""
        n_rows = self._rows_by_worker(workers)
        per_thread = self._plan.n_rows / sum(worker.n_threads for worker in workers)
        by_address, homes = {worker.address: worker for worker in workers}, {}
        largest_first = sorted(zip(places, holders, strict=True), key=lambda pair: -pair[0].n_rows)
        for place, addresses in largest_first:
            for worker in filter(None, map(by_address.get, addresses[:1])):
                if n_rows[worker.address] + place.n_rows / 2 <= per_thread * worker.n_threads:
                    homes[place.number] = worker
                    n_rows[worker.address] += place.n_rows
        for place, _ in largest_first:
            if place.number not in homes:
                homes[place.number] = worker = min(workers, key=lambda w: n_rows[w.address] / w.n_threads)
                n_rows[worker.address] += place.n_rows
        return [homes[place.number] for place in places]

    def _rows_by_worker(self, workers: list[Worker]) -> dict[str, int]:
        n_rows = dict.fromkeys([*(worker.address for worker in workers), *self._crew_on], 0)
        for number, address in self._home_of.items():
            n_rows[address] += self._places[number].n_rows
        return n_rows

    def _check_room(self) -> None:
        needed = self._plan.n_rows * resident_bytes(self._plan)
        if needed > (room := sum(worker.room for worker in self._cluster.workers())):
            raise MemoryError(
                f"The scores and gradients of {self._plan.n_rows:,} rows need {needed / 1e6:,.0f} MB, but "
                f"the workers have room for {room / 1e6:,.0f}. Add workers, or give them more memory."
            )
