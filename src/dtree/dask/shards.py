"""One partition during boosting: its bins, its scores, and its part in each step of a round."""

import copy
import mmap
import tempfile
from collections.abc import Sequence
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.dask.survey import read_partition
from dtree.engine import arithmetic
from dtree.engine.bins import BinnedTable, encode_tables
from dtree.engine.draws import draw_weights
from dtree.engine.gradients import Gradients
from dtree.engine.losses import Floats, Gauge
from dtree.engine.shard_tree import ShardTree, Workbench
from dtree.engine.team import Team
from dtree.learn.loss_names import harmless_targets
from dtree.learn.weights import weights_in_unit
from dtree.model import Model
from dtree.table import Table, TrainingData

if TYPE_CHECKING:
    from dtree.dask.foreman import Plan

Ints = NDArray[np.int32]


class Place(NamedTuple):
    """A shard's place in the table. Whatever is random depends on this, and never on the worker."""

    number: int
    partition: int
    first_row: int
    n_rows: int
    n_fitted: int
    n_drawn: int
    """In each round."""


class Rows(NamedTuple):
    y: Floats
    weights: Floats | None
    """Zero for the rows held out."""
    held: NDArray[np.intp]
    held_weights: Floats


class Reading(NamedTuple):
    """How to turn a partition into the rows of a fit."""

    outline: TrainingData
    class_factors: Floats | None
    weight_unit: int
    is_weighted: bool

    def weigh(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingData, Floats]:
        """The partition, and its rows' weights with those of their classes."""
        data = read_partition(X, y, sample_weight, self.outline)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        if self.class_factors is not None:
            weights = weights * self.class_factors[data.y[:, 0]]
        return data, weights_in_unit(weights, self.weight_unit)

    def read(self, X: Any, y: Any, sample_weight: Any, place: Place, held: Any) -> tuple[Table, Rows]:
        """`held` lists the rows that validate, or is None."""
        data, weights = self.weigh(X, y, sample_weight)
        y, held = data.y[:, 0], np.empty(0, np.intp) if held is None else held
        if len(y) != place.n_rows or np.count_nonzero(weights) != place.n_fitted + len(held):
            raise ValueError("Its rows have changed. X, y and the weights must be the same at each reading.")
        y = harmless_targets(y.astype(np.float64), weights)
        held_weights, weights[held] = weights[held], 0
        return data.table, Rows(y, weights if self.is_weighted else None, held, held_weights)


class Route(NamedTuple):
    """How to bring a shard's rows to the leaves of a finished tree."""

    orders: bytes
    leaves: Ints


Settled = list[tuple[Route, Floats]]
"""A finished round: each tree's route, and the steps of its nodes."""


def encode(
    X: Any, y: Any, weights: Any, plan: "Plan", place: Place, held: Any, earlier: Model | None
) -> tuple[Any, ...]:
    """What a Shard is made of. Unlike a Shard, it can travel."""
    table, rows = plan.reading.read(X, y, weights, place, held)
    scores = earlier.scores(table, 1).T.copy() if earlier else None
    return encode_tables([table], plan.column_bins, 1), rows, scores


def resident_bytes(plan: "Plan") -> int:
    """What a Shard keeps in memory for each row, besides its bins."""
    return 48 + 28 * len(plan.base)


class Shard:
    """The methods that take a `total` add the shard's part to it."""

    def __init__(self, plan: "Plan", place: Place, encoded: tuple[Any, ...], folder: str | None) -> None:
        """Given a folder, the bins are kept in a file there."""
        bins, rows, scores = encoded
        self._plan, self._place, self._loss = plan, place, copy.copy(plan.loss)
        self._rows: Rows = copy.deepcopy(rows)  # arrays arrive unaligned
        self._scores = plan.base[:, np.newaxis].repeat(place.n_rows, 1) if scores is None else scores.copy()
        store = _Store(2 * bins.nbytes, folder) if folder else None
        with closing(store) if store else nullcontext():
            bins = store.stow(bins) if store else np.require(bins, requirements="W")
            table = BinnedTable(bins, plan.column_bins, 1, is_shard=True, stow=store.stow if store else None)
        self._store = store
        self._gradients, self._leaves = Gradients(place.n_rows, Team(1)), np.empty(place.n_rows, np.int32)
        self._trees = [ShardTree(table, self._leaves, place.n_drawn) for _ in plan.base]
        self._drawn = self._rows.weights
        self._n_settled = 0
        self._is_routed = False
        """Whether the trees hold the round that settles next."""
        self._weighed: int | None = None
        """The output that the gradients are of."""
        self._gauges = self._new_gauges() if plan.is_watched else {}
        self._read_gauges()
        self.rest()

    def catch_up(self, first: int, rounds: Sequence[Settled]) -> None:
        """Takes the steps of those rounds that it has not. A rebuilt shard goes through them all."""
        for settled in rounds[self._n_settled - first :]:
            for tree, (route, steps), scores in zip(self._trees, settled, self._scores, strict=True):
                if not self._is_routed:
                    tree.clear()
                    tree.follow(route.orders)
                if not self._is_routed or len(self._trees) > 1:
                    tree.label(route.leaves)
                self._gradients.add_steps(self._leaves, steps, scores)
            self._n_settled, self._is_routed = self._n_settled + 1, False
            self._read_gauges()

    def rest(self) -> None:
        if self._store:
            self._store.let_go()

    def losses(self, bench: Workbench, total: Floats) -> None:
        """Shards by the fitted and the held rows, by their total loss and weight."""
        total[self._place.number] = self._losses

    def measure(self, bench: Workbench, total: Floats, seed: int, is_first: bool) -> None:
        """Starts a round. Outputs by shards, by the gradients' measures and the total typical hessian."""
        place, (y, weights, _, _) = self._place, self._rows
        if self._plan.pace.subsample < 1:
            seed += place.number << 32
            self._drawn = draw_weights(weights, place.n_rows, place.n_fitted, place.n_drawn, seed)
        self._loss.start_round(self._gradients, y, self._scores, self._drawn)
        self._weighed, self._is_routed = None, False
        for output in range(len(self._trees)):
            total[output, place.number, :-1] = self._weigh(output).measures
        if is_first and place.n_fitted:
            total[0, place.number, -1] = self._loss.typical_hessian(y, weights) * _weight(weights, len(y))

    def count_roots(self, bench: Workbench, total: Ints, units: list[dict[str, Any]]) -> None:
        for output, tree in enumerate(self._trees):
            tree.start(self._weigh(output), units[output], self._place.first_row, bench, total[output])

    def count(self, bench: Workbench, total: Ints, orders: list[bytes], starts: list[int]) -> None:
        """The histograms of each tree's orders begin at its start."""
        for output, tree in enumerate(self._trees):
            tree.follow(orders[output], bench, total[starts[output] : starts[output + 1]])

    def sum_leaves(
        self, bench: Workbench, total: NDArray[np.int64], routes: list[Route], measures: list[Floats]
    ) -> None:
        for output, (tree, route) in enumerate(zip(self._trees, routes, strict=True)):
            tree.follow(route.orders)
            tree.label(route.leaves)
            gradients = self._weigh(output)
            gradients.measures = measures[output]
            total[output] += gradients.leaf_sums(self._leaves, total.shape[1])
        self._is_routed = True

    def _weigh(self, output: int) -> Gradients:
        """Deriving them again is quick, where keeping those of every class would take much memory."""
        if self._weighed != output:
            self._loss.derive(self._gradients, self._rows.y, self._scores, output)
            self._gradients.weigh(self._drawn, self._plan.total_weight)
            self._weighed = output
        return self._gradients

    def _new_gauges(self) -> dict[int, Gauge]:
        y, weights, held, held_weights = self._rows
        gauges = {0: Gauge(self._loss, y, weights, slice(None))} if self._place.n_fitted else {}
        if len(held):
            gauges[1] = Gauge(self._loss, y, None, held)
            gauges[1].weights = held_weights
        return gauges

    def _read_gauges(self) -> None:
        """After every round, since the loss of a function is the sum of its changes."""
        self._losses = np.zeros((2, 2))
        for which, gauge in self._gauges.items():
            weight = _weight(gauge.weights, len(gauge.y))
            self._losses[which] = gauge.read(self._scores) * weight, weight


class _Store:
    """Arrays in a file without a name, for a worker that has no room for them."""

    def __init__(self, n_bytes: int, folder: str) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._file.truncate(n_bytes)
        self._map = mmap.mmap(self._file.fileno(), n_bytes)

    def stow(self, array: NDArray[np.uint8]) -> NDArray[np.uint8]:
        start = self._file.tell()
        self._file.write(array.data)  # on a full disk this raises, where writing to the map would crash
        self._file.flush()
        return np.frombuffer(self._map, np.uint8, array.size, start).reshape(array.shape)

    def close(self) -> None:
        """Ends the writing. The arrays last as long as they are used."""
        self._file.close()

    def let_go(self) -> None:
        """Leaves the pages to the system's cache, where Dask does not count them against the worker."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)


def _weight(weights: Floats | None, n_rows: int) -> float:
    return n_rows if weights is None else arithmetic.total(weights)
