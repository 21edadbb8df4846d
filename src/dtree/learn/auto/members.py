"""The boosters that AutoBoost fits, and the one Model that a blend of them makes."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtree.engine.binning import choose_bins
from dtree.engine.losses import Floats
from dtree.engine.shapers import HistogramRules, HistogramShaper
from dtree.engine.tree import Tree
from dtree.learn.auto.screening import derive_columns, widened
from dtree.learn.auto.task import Rows, Task
from dtree.table import Schema
from dtree.table.derived import Derived

_BINS = 255


class View:
    """The columns and bins for boosters that hold some rows out. Those rows have no say in them."""

    def __init__(self, task: Task, held: Rows, derives: bool, n_threads: int) -> None:
        began = time.monotonic()
        self.task, self.held, self.weights = task, held, task.weights
        fitted, seen = None, task
        if len(held):
            # They ride along without weight, so their scores cost no prediction.
            self.weights = np.ones(task.n_rows) if task.weights is None else task.weights.copy()
            self.weights[held] = 0
            fitted = np.flatnonzero(self.weights)
            seen = task.take(fitted) if derives else task
        derived = derive_columns(seen, n_threads) if derives else {}
        self.derived = tuple(derived)
        added = list(derived.values())
        if fitted is not None and derived:
            held_table = task.table.take(held)
            for place, column in enumerate(derived):
                added[place] = np.empty(task.n_rows)
                added[place][fitted], added[place][held] = derived[column], column.values(held_table)
        self.table, n_levels = widened(task, added)
        self.bins = choose_bins(self.table, n_levels, fitted, task.y, _BINS, n_threads)
        self.seconds = time.monotonic() - began


class Member(NamedTuple):
    """What a booster leaves behind."""

    base: Floats
    trees: list[Tree]
    derived: tuple[Derived, ...]
    learning_rate: float


Blend = list[tuple[Member, float]]
"""With shares that add up to 1."""


class Run:
    """A booster at work on a view. Enter `team` to put its threads to work. `name` sets its seeds apart."""

    def __init__(
        self, view: View, rules: HistogramRules, learning_rate: float, name: tuple[int, ...], n_threads: int
    ) -> None:
        began = time.monotonic()
        shaper = HistogramShaper([view.table], view.bins, rules, n_threads, view.task.loss.n_scores)
        self.view, self.team = view, shaper.team
        self._booster = view.task.booster(shaper, view.weights, learning_rate, rules.l2)
        self._member = Member(self._booster.scores[:, 0].copy(), [], view.derived, learning_rate)
        self._seed = int(np.random.SeedSequence(view.task.seed, spawn_key=name).generate_state(1)[0])
        self.seconds_to_start = time.monotonic() - began

    def add_round(self) -> None:
        trees = self._member.trees
        trees += self._booster.add_round((self._seed + len(trees)) % 2**32)

    def held_scores(self) -> Floats:
        return self._booster.scores.take(self.view.held, axis=1)

    def member(self, n_rounds: int) -> Member:
        """As it stood after that many rounds."""
        return self._member._replace(trees=self._member.trees[: n_rounds * len(self._member.base)])


def blended(schema: Schema, members: Blend) -> tuple[Schema, list[Tree], Floats]:
    """The schema, trees and base whose scores are the members', weighted by their shares."""
    n_given = len(schema.columns)
    places: dict[Derived, int] = {}
    trees: list[Tree] = []
    for member, share in members:
        # The last entry serves `LEAF`, which is -1.
        renumbered = np.append(np.arange(n_given + len(member.derived)), -1).astype(np.int32)
        asked = np.concatenate([renumbered[:0], *(tree.splits.column for tree in member.trees)])
        for place in np.unique(asked[asked >= n_given]):
            renumbered[place] = places.setdefault(member.derived[place - n_given], n_given + len(places))
        for tree in member.trees:
            summaries = tree.summaries._replace(
                values=tree.summaries.values * share,
                impurity=tree.summaries.impurity * (share * member.learning_rate),
            )
            splits = tree.splits._replace(column=renumbered[tree.splits.column])
            trees.append(tree._replace(splits=splits, summaries=summaries))
    first = members[0][0].base  # so that equal bases give that very number
    base = first + sum(share * (member.base - first) for member, share in members)
    return replace(schema, derived=tuple(places)), trees, base
