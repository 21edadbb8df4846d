"""Fits the chosen recipes again, on all rows and in smaller steps."""

import math
import threading
import time
from typing import NamedTuple

import numpy as np

from dtree.learn.auto.budget import Budget
from dtree.learn.auto.members import Blend, Run, View
from dtree.learn.auto.recipes import first_recipe
from dtree.learn.auto.task import Task
from dtree.learn.auto.trials import FAST_RATE, Trial

# More rows and smaller steps bear a longer way than the trial went, and more so if that was cut short.
_STRETCH = 1.4
_STRETCH_IF_CUT = 3.0
# A refit pays only with at least this many rounds for each that the trial would take at the fast rate.
_LEAST_SLOWING = 1.5
# Of a recipe that is the whole blend. A smaller share is averaged with others, which smooths it as well.
_SLOWEST_RATE = 0.01
_FASTEST_RATE = 0.25
# A round on all rows takes longer than one on a fold's, and a view too.
_TIME_MARGIN = 1.4
_NO_ROWS = np.zeros(0, np.intp)


class Plan(NamedTuple):
    n_rounds: int
    learning_rate: float


def refitted(task: Task, budget: Budget, chosen: list[tuple[Trial, float]]) -> Blend:
    """Where the budget does not reach to a refit, the trial's own boosters stand in."""
    if not any(trial.n_rounds for trial, _ in chosen):
        return _constant(task)
    plans = _plans(budget, chosen)
    kinds = {trial.recipe.derives for trial, _ in chosen[: len(plans)]}
    views = {derives: View(task, _NO_ROWS, derives, budget.n_threads) for derives in kinds}

    def refit(place: int, n_threads: int, cancelled: threading.Event) -> Blend:
        trial, share = chosen[place]
        plan, recipe = plans[place], trial.recipe
        run = Run(views[recipe.derives], recipe.rules, plan.learning_rate, (place,), n_threads)
        with run.team:
            for n_rounds in range(plan.n_rounds):
                if cancelled.is_set() or time.monotonic() > budget.deadline:
                    is_far_enough = n_rounds * plan.learning_rate > trial.way
                    return [(run.member(n_rounds), share)] if is_far_enough else _stand_ins(trial, share)
                run.add_round()
                budget.on_round()
        return [(run.member(plan.n_rounds), share)]

    refits = budget.side_by_side(refit, range(len(plans))) if plans else []
    others = [_stand_ins(trial, share) for trial, share in chosen[len(plans) :]]
    return [pair for blend in refits + others for pair in blend]


def _stand_ins(trial: Trial, share: float) -> Blend:
    return [(member, share / len(trial.members)) for member in trial.members]


def _plans(budget: Budget, chosen: list[tuple[Trial, float]]) -> list[Plan]:
    """For as many of the first trials as can be afforded. They divide the budget by their shares."""
    seconds = (budget.deadline - time.monotonic()) / _TIME_MARGIN
    for n_refits in range(len(chosen), 0, -1):
        total = sum(share for _, share in chosen[:n_refits])
        plans = [
            _plan(trial, share / total, budget.refit_rounds, seconds) for trial, share in chosen[:n_refits]
        ]
        if None not in plans:
            return [plan for plan in plans if plan]
    return []


def _plan(trial: Trial, share: float, all_rounds: int, all_seconds: float) -> Plan | None:
    affordable = share * all_rounds / trial.recipe.cost
    if (seconds := share * all_seconds - trial.view_seconds) < affordable * trial.round_seconds:
        affordable = seconds / trial.round_seconds if seconds > 0 else 0
    fewest = _LEAST_SLOWING * trial.way / FAST_RATE
    if not 0 < fewest <= affordable:
        return None
    way = trial.way * (_STRETCH if trial.has_converged else _STRETCH_IF_CUT)
    n_rounds = math.ceil(min(max(way * share / _SLOWEST_RATE, fewest), affordable))
    return Plan(n_rounds, min(way / n_rounds, _FASTEST_RATE))


def _constant(task: Task) -> Blend:
    """The best constant, and the one round of trees that a Model needs, without splits or steps."""
    run = Run(View(task, _NO_ROWS, False, 1), first_recipe(task).changed(max_leaves=1).rules, 0.0, (), 1)
    run.add_round()
    return [(run.member(1), 1.0)]
