"""Tries a few recipes quickly on held-out rows, and finds the blend of them that predicts those best."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from dtree.engine.losses import Floats
from dtree.learn.auto.budget import Budget
from dtree.learn.auto.members import Member, Run, View
from dtree.learn.auto.recipes import SMALL_ROWS, Recipe, first_recipe
from dtree.learn.auto.task import Rows, Task

FAST_RATE = 0.2
# A trial has converged when this many rounds, and a quarter more than its best, lower the error by no share.
_PATIENCE = 10
_TOLERANCE = 3e-4
# However slowly the target is learned, folds are added until they hold this many rows.
_FEWEST_JUDGED_ROWS = 600
_DERIVING_ROWS = 100
# In a small table derived columns often win by chance, so they must cut the error to this share.
_CLEAR_WIN = 0.85
# Trees are only made deeper a second time if that leaves so many rows per leaf.
_ROWS_PER_DEEPEST_LEAF = 25
_N_VOTES = 8
# With fewer judged rows, every trial starts with a vote, since the judging is itself noisy.
_TRUSTED_ROWS = 3000


class Trial(NamedTuple):
    """How a recipe did on the held-out rows, at its best round."""

    recipe: Recipe
    error: float
    n_rounds: int
    has_converged: bool
    scores: Floats
    members: list[Member]
    """One per fold."""
    round_seconds: float
    """For one fold."""
    view_seconds: float

    @property
    def way(self) -> float:
        """Rounds times learning rate: about the same for any rate."""
        return self.n_rounds * self.members[0].learning_rate


def chosen_trials(task: Task, budget: Budget) -> list[tuple[Trial, float]]:
    """The trials that earn a share of the blend, the largest share first."""
    if not (folds := task.folds()):
        return []
    contest = _first_contest(task, budget, folds)
    if task.n_rows >= _DERIVING_ROWS and contest.has_time_for(3) and contest.derive_columns():
        contest.enter([contest.best.recipe._replace(derives=True)], budget.halftime)
        plain, derived = contest.trials
        if task.n_rows < SMALL_ROWS and derived.error > _CLEAR_WIN * plain.error:
            contest.trials.pop()
    middle = contest.best
    deeper = middle.recipe.deeper()
    if contest.has_time_for(3):
        # Where the rounds have run out, smaller trees would only be further behind.
        smaller = [middle.recipe.shallower()] if middle.has_converged else []
        contest.enter([deeper, middle.recipe.greedier(), *smaller], budget.halftime)
    has_room = task.n_rows >= _ROWS_PER_DEEPEST_LEAF * deeper.deeper().rules.max_leaves
    if contest.best.recipe == deeper and has_room and contest.has_time_for(2):
        contest.enter([deeper.deeper()], budget.halftime)
    chosen = [pair for pair in zip(contest.trials, contest.shares(), strict=True) if pair[1]]
    return sorted(chosen, key=lambda pair: -pair[1])


def _first_contest(task: Task, budget: Budget, folds: list[Rows]) -> "Contest":
    """A pilot on one fold shows how many rounds a trial takes, and so how many folds can be afforded."""
    recipe = first_recipe(task)
    contest = Contest(task, budget, folds[:1], FAST_RATE)
    contest.enter([recipe], budget.deadline)
    n_affordable = budget.trial_rounds / _with_patience(contest.best.n_rounds)
    n_folds = min(max(int(n_affordable), -(-_FEWEST_JUDGED_ROWS // len(folds[0]))), len(folds))
    slowing = min(max(n_affordable / n_folds, 1), 2)
    if n_folds > 1 and contest.has_time_for(2 * n_folds * slowing):
        contest = Contest(task, budget, folds[:n_folds], FAST_RATE / slowing)
        contest.enter([recipe], budget.deadline)
    return contest


class Contest:
    """Trials that are judged on the same rows."""

    def __init__(self, task: Task, budget: Budget, folds: list[Rows], learning_rate: float) -> None:
        self._task, self._budget, self._folds, self._learning_rate = task, budget, folds, learning_rate
        self._judged = np.concatenate(folds)
        self._views = {False: self._new_views(derives=False)}
        self.trials: list[Trial] = []

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.error)

    def has_time_for(self, n_trials: float) -> bool:
        first = self.trials[0]
        seconds = first.view_seconds + first.round_seconds * _with_patience(first.n_rounds)
        return time.monotonic() + n_trials * len(self._folds) * seconds < self._budget.halftime

    def derive_columns(self) -> bool:
        """Returns whether there are any."""
        self._views[True] = self._new_views(derives=True)
        return any(view.derived for view in self._views[True])

    def enter(self, recipes: list[Recipe], deadline: float) -> None:
        def trial(place: int, n_threads: int, cancelled: threading.Event) -> Trial:
            recipe, number = recipes[place], len(self.trials) + place
            runs = [
                Run(view, recipe.rules, self._learning_rate, (number, fold), n_threads)
                for fold, view in enumerate(self._views[recipe.derives])
            ]
            with ExitStack() as teams:
                for run in runs:
                    teams.enter_context(run.team)
                return self._trial(recipe, runs, lambda: cancelled.is_set() or time.monotonic() > deadline)

        self.trials += self._budget.side_by_side(trial, range(len(recipes)))

    def shares(self) -> list[float]:
        """Each vote goes to the trial that then makes the best blend (Caruana et al., 2004)."""
        votes = [int(len(self._judged) < _TRUSTED_ROWS)] * len(self.trials)
        total = sum(vote * trial.scores for vote, trial in zip(votes, self.trials, strict=True))
        for _ in range(_N_VOTES if len(votes) > 1 else 1):
            blends = ((total + trial.scores) / (sum(votes) + 1) for trial in self.trials)
            errors = [self._task.error(self._judged, blend) for blend in blends]
            winner = errors.index(min(errors))
            votes[winner] += 1
            total = total + self.trials[winner].scores
        return [vote / sum(votes) for vote in votes]

    def _new_views(self, derives: bool) -> list[View]:
        return self._budget.side_by_side(
            lambda held, n_threads, _: View(self._task, held, derives, n_threads), self._folds
        )

    def _trial(self, recipe: Recipe, runs: list[Run], must_stop: Callable[[], bool]) -> Trial:
        """The folds take their rounds in step, and stop together."""

        def judge() -> tuple[float, Floats]:
            scores = np.concatenate([run.held_scores() for run in runs], axis=1)
            return self._task.error(self._judged, scores), scores

        began = time.monotonic()
        most_rounds = self._budget.trial_rounds * min(2 / len(runs), 1) / recipe.cost
        best_error, best_scores = judge()
        least_gain = best_error * _TOLERANCE**2  # ends the pursuit of a target without noise
        n_rounds = best_rounds = judged_rounds = 0
        is_cut = False
        while not is_cut and judged_rounds < _with_patience(best_rounds):
            for run in runs:
                run.add_round()
                self._budget.on_round()
            n_rounds += 1
            is_cut = n_rounds >= most_rounds or must_stop()
            if is_cut or n_rounds > judged_rounds + min(judged_rounds // 8, 7):
                (error, scores), judged_rounds = judge(), n_rounds
                if error < best_error * (1 - _TOLERANCE) - least_gain:
                    best_error, best_scores, best_rounds = error, scores, n_rounds
        return Trial(
            recipe,
            best_error,
            best_rounds,
            has_converged=n_rounds >= best_rounds + _PATIENCE,
            scores=best_scores,
            members=[run.member(best_rounds) for run in runs],
            round_seconds=(time.monotonic() - began) / (n_rounds * len(runs)),
            view_seconds=max(run.view.seconds + run.seconds_to_start for run in runs),
        )


def _with_patience(n_rounds: int) -> int:
    return n_rounds + n_rounds // 4 + _PATIENCE
