"""The kinds of tree that AutoBoost tries. They follow from the size of the table."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from dtree.engine.shapers import HistogramRules
from dtree.learn.auto.task import Task

SMALL_ROWS = 1000
_LARGE_ROWS = 10_000
_GROWTH = 4


class Recipe(NamedTuple):
    """One way to grow a booster's trees."""

    rules: HistogramRules
    derives: bool = False
    """Whether they may split on derived columns too."""
    cost: float = 1.0
    """Of a round, against that of the first recipe. Four times the leaves take about twice the time."""

    def deeper(self) -> "Recipe":
        n_leaves, n_rows = self.rules.max_leaves * _GROWTH, min(self.rules.min_rows_leaf, 3)
        return self.changed(max_leaves=n_leaves, min_rows_leaf=n_rows)._replace(cost=self.cost * 2)

    def shallower(self) -> "Recipe":
        """For noisy targets, and those that are nearly a sum of each column's own effect."""
        n_leaves = max(self.rules.max_leaves // _GROWTH, 4)
        return self.changed(max_leaves=n_leaves, l2=3.0)._replace(cost=self.cost / 2)

    def greedier(self) -> "Recipe":
        """For targets with little noise, and those that turn on exact thresholds."""
        return self.changed(most_cuts=0, share_tried=max(self.rules.share_tried, 0.8))

    def changed(self, **rules: Any) -> "Recipe":
        return self._replace(rules=replace(self.rules, **rules))


def first_recipe(task: Task) -> Recipe:
    """Each node tries a few random cuts in a share of the columns, which smooths the sum of the trees."""
    is_small, is_large = task.n_rows < SMALL_ROWS, task.n_rows > _LARGE_ROWS
    n_columns = len(task.schema.columns) - len(task.schema.ignored)
    return Recipe(
        HistogramRules(
            max_leaves=min(max(math.isqrt(task.n_rows // 12), 12), 128),
            min_rows_leaf=min(max(task.n_rows // 10, 1), 2 if is_small else 5),
            l2=1.0,
            share_tried=min(max(0.5 if is_large else 0.35, 3 / n_columns), 1.0),
            most_cuts=1 if is_small else 8 if is_large else 4,
        )
    )
