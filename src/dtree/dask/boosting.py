"""Histogram boosting on rows that stay where they are. This side decides what to do, round by round."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from dtree.dask.binning import choose_bins
from dtree.dask.cluster import Cluster
from dtree.dask.foreman import Lessons, Plan
from dtree.dask.partitions import Partitions
from dtree.dask.shards import Place, Reading
from dtree.dask.staffing import Staffing
from dtree.dask.survey import Survey, apportion, take_survey
from dtree.dask.validation import hold_out_rows
from dtree.engine.losses import Floats, Pinball
from dtree.engine.tree import Tree
from dtree.learn.boosting import Problem
from dtree.learn.histogram_fit import BaseHistogramBoosting
from dtree.learn.histories import Judge
from dtree.learn.loss_names import value_loss
from dtree.learn.weights import factors_by_class
from dtree.table.limits import check_shape

# A round's histograms all travel, and are kept until it ends.
_MOST_HISTOGRAM_BYTES = 2**31


def fit_boosting(
    booster: BaseHistogramBoosting, X: Any, y: Any, sample_weight: Any, cluster: Cluster
) -> None:
    booster._check_parameters()
    if is_regressor(booster) and isinstance(value_loss(booster.loss, booster.quantile), Pinball):
        raise ValueError(
            f"loss={booster.loss!r} needs quantiles of each leaf's rows, which dtree.dask does not gather. "
            "Use 'squared_error', 'poisson', 'gamma' or a function, or fit on one machine."
        )
    partitions = Partitions(cluster, X, y, sample_weight)
    survey = take_survey(partitions, booster, booster._earlier)
    booster._require_one_output(survey.outline, y)
    problem, factors = _pose(booster, survey)
    rules = booster._rules(problem)

    sizes = _sizes(survey, factors)
    check_shape(sum(facts.n_rows for facts in survey.facts), 1)
    stops_early = booster._stops_early(sum(sizes.values()))
    if stops_early and booster.scoring != "loss":
        raise ValueError(
            f"scoring={booster.scoring!r} needs the validation rows in one place, which dtree.dask does not "
            "arrange. Use scoring='loss', or early_stopping=False."
        )
    holds_out = stops_early and booster.validation_fraction is not None
    is_weighted = holds_out or factors is not None or any(facts.is_weighted for facts in survey.facts)
    reading = Reading(survey.outline, factors, problem.weight_unit, is_weighted)
    held: list[Any] = [None] * len(sizes)
    n_held = [0] * len(sizes)
    if holds_out:
        held, n_held = hold_out_rows(partitions, reading, problem, sizes, booster.validation_fraction)
    places = _places(survey, sizes, n_held, booster.subsample)

    column_bins, fitted = choose_bins(partitions, reading, places, held, booster.max_bins)
    base = problem.earlier.base if problem.earlier else problem.loss.base(fitted.targets, fitted.weights)
    plan = Plan(
        reading,
        column_bins,
        replace(rules, counts_copies=fitted.are_copies),
        booster._pace(problem),
        problem.loss,
        base,
        n_shards=len(places),
        n_rows=sum(place.n_rows for place in places),
        n_fitted=sum(place.n_fitted for place in places),
        total_weight=float(fitted.weights.cumsum()[-1]),
        is_watched=stops_early,
    )
    _check_tree_size(plan)
    with closing(Staffing(partitions, plan, places, held, problem.earlier, booster.n_jobs)) as staffing:
        rounds = _Rounds(staffing)
        judges = [rounds.judge(which) for which in range(stops_early + holds_out)]
        booster._boost(problem, base, rounds.add, judges)
    cluster.client.log_event("dtree", {"rounds": len(staffing.settled), **rounds.traffic})


class _Rounds:
    """All that passes from one round to the next, so that no worker is needed for it."""

    def __init__(self, staffing: Staffing) -> None:
        self._staffing = staffing
        self._lessons: Lessons | None = None
        self._losses: Floats | None = None
        self.traffic = {"trips": 0, "bytes": 0}

    def add(self, seed: int) -> list[Tree]:
        trees, settled, self._lessons = self._lead("grow_round", seed, self._lessons)
        self._staffing.settled.append(settled)
        self._losses = None
        return trees

    def judge(self, which: int) -> Judge:
        """Of the fitted rows, or of those held out."""

        def score(model: Any) -> float:
            if self._losses is None:
                self._losses = self._lead("mean_losses")
            return -float(self._losses[which])

        return score

    def _lead(self, job: str, *arguments: Any) -> Any:
        result, n_trips, n_bytes = self._staffing.lead(job, *arguments)
        self.traffic["trips"] += n_trips
        self.traffic["bytes"] += n_bytes
        return result


def _pose(booster: BaseHistogramBoosting, survey: Survey) -> tuple[Problem, Floats | None]:
    """The problem on a few rows that stand for all, and what `class_weight` multiplies each class by."""
    outline = survey.outline
    if outline.classes is None:
        ends = np.array([facts.targets[::2] for facts in survey.facts if facts.counts.any()])
        total = sum(facts.weights[0] for facts in survey.facts)
        weights = np.full(ends.size, max(total / ends.size, np.finfo(float).smallest_subnormal))
        few = outline._replace(y=ends.reshape(-1, 1), weights=weights)
        return booster._pose_on(few, booster.quantile), None
    totals = np.sum([facts.weights for facts in survey.facts], axis=0)
    each_class = outline._replace(y=np.arange(len(totals), dtype=np.int32)[:, np.newaxis], weights=totals)
    problem = booster._pose_on(each_class, None)
    if booster.class_weight is None:
        return problem, None
    return problem, factors_by_class(outline.classes[0], totals, booster.class_weight)


def _places(survey: Survey, sizes: dict[int, int], n_held: list[int], share: float) -> list[Place]:
    n_rows = {facts.place: facts.n_rows for facts in survey.facts}
    fitted = np.array(list(sizes.values())) - n_held
    drawn = apportion(max(1, int(share * fitted.sum())), fitted)
    places, first_row = [], 0
    for number, partition in enumerate(sizes):
        places.append(
            Place(number, partition, first_row, n_rows[partition], int(fitted[number]), int(drawn[number]))
        )
        first_row += n_rows[partition]
    return places


def _sizes(survey: Survey, factors: Floats | None) -> dict[int, int]:
    """Each partition's number of rows with weight. One that has none takes no part."""
    counted = slice(None) if factors is None else factors > 0
    return {facts.place: size for facts in survey.facts if (size := int(facts.counts[counted].sum()))}


def _check_tree_size(plan: Plan) -> None:
    n_leaves = plan.rules.most_leaves(plan.n_fitted)
    most = _MOST_HISTOGRAM_BYTES // (4 * plan.layout().histogram_size * len(plan.base))
    if n_leaves > max(most, 2):
        raise ValueError(
            f"A tree could have {n_leaves:,} leaves, and each takes a histogram from every worker. With "
            f"these columns and classes, set max_leaf_nodes to {max(most, 2):,} or fewer, or lower max_bins."
        )
