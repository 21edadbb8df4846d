"""Fits histogram boosting, for classes or for values."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from dtree.engine.binning import choose_bins
from dtree.engine.boosting import Booster, Pace
from dtree.engine.losses import Custom, Floats, Gauge, Huber
from dtree.engine.shapers import HistogramRules, HistogramShaper
from dtree.engine.threads import thread_count
from dtree.engine.tree import Tree
from dtree.engine.units import in_unit
from dtree.learn.base import in_terms_of
from dtree.learn.boosting import (
    BOOSTING_PARAMETERS,
    BaseBoosting,
    Problem,
    checked_targets,
    hold_out,
    share,
)
from dtree.learn.growth import columns_tried, directions_of, limit_of
from dtree.learn.histories import Histories, Judge
from dtree.learn.staged import round_seeds
from dtree.learn.weights import are_copies, n_weighted_rows, row_weights, weight_unit, weights_in_unit
from dtree.model import Model
from dtree.parameters import FLAG, FUNCTION, NONE, Allowed, Option, fraction, instance, integer, number, words
from dtree.table import Schema, TrainingData, read_training_data

HISTOGRAM_PARAMETERS: Allowed = {
    **BOOSTING_PARAMETERS,
    "max_iter": [integer(1)],
    "min_samples_leaf": [integer(1)],
    "l2_regularization": [number(0)],
    "max_features": [share()],
    "max_bins": [integer(2, 255)],
    "interaction_cst": [
        NONE,
        *words("no_interactions", "pairwise"),
        instance("a list of groups", list, tuple),
    ],
    "early_stopping": [*words("auto"), FLAG],
    "scoring": [
        NONE,
        *words("loss"),
        Option("a scorer's name", lambda value: isinstance(value, str) and value in get_scorer_names()),
        FUNCTION,
    ],
    "validation_fraction": [NONE, fraction(below=1), integer(1)],
    "n_iter_no_change": [integer(1)],
}
_MOST_INTERACTING = {"no_interactions": 1, "pairwise": 2}
# On a scale of logarithms, Newton's step for a rare class overshoots so far that a fit may never recover.
# The limit grows with the classes, as the first step towards any of them does.
_LONGEST_LOG_STEP = 10.0
_AUTO_STOPPING_ROWS = 10_000
# A scorer sees no more training rows than this, since it runs in every round.
_MOST_SCORED_ROWS = 10_000

Rows = NDArray[np.intp]


class BaseHistogramBoosting(BaseBoosting):
    """Best-first trees on bins."""

    _rounds_name = "max_iter"
    _accepts_sparse = False  # every row has a bin in every column
    quantile: float | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boosts on an array or a data frame. `X_val` and `y_val` are rows for early stopping to watch."""
        self._check_parameters()
        problem = self._pose(X, y, sample_weight, self.categorical_features, self.quantile)
        data, n_rows = problem.data, len(problem.y)
        given = self._read_validation(problem, X_val, y_val, sample_weight_val)
        stops_early = given is not None or self._stops_early(n_weighted_rows(data, problem.weights))

        # Validation rows ride along without weight, so their scores cost no prediction.
        tables, fitted_weights, held = [data.table], problem.weights, None
        if given is not None:
            tables.append(given.table)
            problem, fitted_weights, held = _with_rows_held(problem, given)
        elif stops_early and self.validation_fraction is not None:
            fitted_weights, held = hold_out(problem, self.validation_fraction)
        fitted = None if fitted_weights is None else np.flatnonzero(fitted_weights)

        n_threads, earlier = thread_count(self.n_jobs), problem.earlier
        rules = replace(self._rules(problem), counts_copies=are_copies(fitted_weights))
        column_bins = choose_bins(
            data.table, data.schema.n_levels, fitted, problem.y, self.max_bins, n_threads
        )
        shaper = HistogramShaper(tables, column_bins, rules, n_threads, problem.loss.n_scores)
        if earlier:
            base = earlier.base
            scores = np.concatenate([earlier.scores(table, n_threads) for table in tables]).T.copy()
        else:
            base = problem.loss.base(problem.y, fitted_weights)
            scores = base[:, np.newaxis].repeat(len(problem.y), axis=1)
        booster = Booster(shaper, problem.loss, problem.y, fitted_weights, scores, self._pace(problem))

        judges: list[Judge] = []
        if stops_early:
            judged = _with_steady_loss(problem, booster, base)
            judges.append(self._judge(judged, scores, np.arange(n_rows) if fitted is None else fitted, X, 0))
        if held is not None:
            judges.append(self._judge(judged, scores, held, *((X, 0) if given is None else (X_val, n_rows))))
        with shaper.team:
            return self._boost(problem, base, booster.add_round, judges)

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return len(self._sums.trees) // self._sums.n_scores

    def get_metadata_routing(self) -> Any:
        """Asks for the validation rows, if scikit-learn (from 1.10) is set to make requests by itself."""
        routing = super().get_metadata_routing()
        if hasattr(routing.fit, "add_auto_request"):
            routing.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return routing

    def _boost(
        self, problem: Problem, base: Floats, add_round: Callable[[int], list[Tree]], judges: list[Judge]
    ) -> Self:
        """Adds rounds until there are enough, or the last of the judges sees no more gain."""
        trees = list(problem.earlier.trees) if problem.earlier else []

        def model() -> Model:
            return problem.model(trees, base)

        is_relative = isinstance(problem.loss, Custom)
        histories = Histories(judges, model, self if problem.earlier else None, is_relative)
        first = len(trees) // len(base)
        for seed in round_seeds(problem.seed, first, self.max_iter, type(self).__name__, self.verbose):
            if histories.have_stalled(self.n_iter_no_change, self.tol):
                break
            trees += add_round(seed)
            histories.record()
        self._adopt(model(), _seed=problem.seed, do_early_stopping_=bool(judges), **histories.attributes())
        return self

    def _stops_early(self, n_rows: int) -> bool:
        return n_rows > _AUTO_STOPPING_ROWS if self.early_stopping == "auto" else bool(self.early_stopping)

    def _l2(self, problem: Problem) -> float:
        """It is added to sums of weights, and so takes their unit."""
        l2 = float(self.l2_regularization)
        return float(in_unit(l2, problem.weight_unit)) if problem.weight_unit else l2

    def _pace(self, problem: Problem) -> Pace:
        loss = problem.loss
        longest_step = np.inf if loss.link == "identity" else _LONGEST_LOG_STEP + 2 * (loss.n_scores - 1)
        return Pace(self.learning_rate, self._l2(problem), self.subsample, longest_step)

    def _rules(self, problem: Problem) -> HistogramRules:
        schema = problem.data.schema
        columns_tried(None, schema)  # refuses a table of nothing but identifiers
        constraints = self.monotonic_cst
        if isinstance(constraints, Mapping):
            by_place = {_place_of(key, schema, "monotonic_cst"): value for key, value in constraints.items()}
            constraints = [by_place.get(place, 0) for place in range(len(schema.columns))]
        return HistogramRules(
            max_leaves=limit_of(self.max_leaf_nodes),
            max_depth=limit_of(self.max_depth),
            min_rows_leaf=limit_of(self.min_samples_leaf),
            l2=self._l2(problem),
            share_tried=float(self.max_features),
            monotonic=directions_of(constraints, problem.data),
            groups=_groups(self.interaction_cst, schema),
            most_interacting=limit_of(_MOST_INTERACTING.get(str(self.interaction_cst))),
        )

    def _read_validation(self, problem: Problem, X_val: Any, y_val: Any, weights: Any) -> TrainingData | None:
        """With `y` as the loss takes it, and the classes' weights in `weights`."""
        if X_val is None and y_val is None and weights is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be passed together, and sample_weight_val only with them.")
        if not self.early_stopping:
            raise ValueError(
                "X_val and y_val serve early stopping, but early_stopping=False. Leave them out."
            )
        known = problem.data
        data = read_training_data(X_val, y_val, weights, classify=bool(known.classes), schema=known.schema)
        if data.y.shape[1] != 1:
            raise ValueError(f"y_val has {data.y.shape[1]} columns, but y has one.")
        if (
            known.classes
            and data.classes
            and (new := set(data.classes[0].tolist()) - set(known.classes[0].tolist()))
        ):
            raise ValueError(
                f"y_val holds the class {min(new, key=str)!r}, which y does not. Drop those rows."
            )
        data = in_terms_of(problem.model([], np.zeros(problem.loss.n_scores)), data)
        weights = row_weights(data, self.class_weight)
        y = checked_targets(data.y[:, 0].astype(np.float64), weights, self.loss, "y_val")
        return data._replace(y=y, weights=weights_in_unit(weights, weight_unit(weights, y)))

    def _judge(self, problem: Problem, scores: Floats, rows: Rows, X: Any, offset: int) -> Judge:
        """Scores some rows as they stand, higher being better. In `X` they come `offset` rows earlier."""
        if self.scoring == "loss":
            gauge = Gauge(problem.loss, problem.y, problem.weights, rows)
            return lambda model: -gauge.read(scores)
        if (
            len(rows) > _MOST_SCORED_ROWS
            and rows[0] < len(problem.data.y)
            and 2 * len(rows) > len(problem.data.y)
        ):
            rows = rows[np.arange(_MOST_SCORED_ROWS) * len(rows) // _MOST_SCORED_ROWS]
        scorer = get_scorer(self.scoring) or (
            lambda estimator, *given, **named: estimator.score(*given, **named)
        )
        classes, table = problem.data.classes, _safe_indexing(X, rows - offset)
        y = classes[0][problem.y[rows].astype(np.intp)] if classes else problem.y[rows]
        weights = _or_ones(problem.weights, len(problem.y))[rows]
        named = {} if (weights == 1).all() else {"sample_weight": weights}

        def judge(model: Callable[[], Model]) -> float:
            return float(
                scorer(self._so_far(model(), _known=((table, scores[:, rows].T),)), table, y, **named)
            )

        return judge


def _with_rows_held(problem: Problem, given: TrainingData) -> tuple[Problem, Floats, Rows]:
    """The problem with the given rows after its own, weights that leave them out, and those to judge."""
    own, theirs = _or_ones(problem.weights, len(problem.y)), _or_ones(given.weights, len(given.y))
    longer = problem._replace(y=np.append(problem.y, given.y), weights=np.append(own, theirs))
    return longer, np.append(own, np.zeros(len(theirs))), len(own) + np.flatnonzero(theirs)


def _with_steady_loss(problem: Problem, booster: Booster, base: Floats) -> Problem:
    """Huber's bound moves every round. Rounds can only be compared under one bound: that of the first."""
    if not isinstance(problem.loss, Huber):
        return problem
    loss = Huber(problem.loss.inner_share)
    loss.start_round(booster.shaper.gradients, problem.y, base[:, np.newaxis], booster.weights)
    return problem._replace(loss=loss)


def _groups(interaction_cst: Any, schema: Schema) -> NDArray[np.uint8] | None:
    """The columns that no group lists make one more. Ignored ones are in none."""
    listed = () if interaction_cst is None or isinstance(interaction_cst, str) else interaction_cst
    if not listed and not schema.ignored:
        return None
    groups = np.zeros((len(listed) + 1, len(schema.columns)), np.uint8)
    for members, group in zip(groups, listed, strict=False):
        if isinstance(group, str) or not np.iterable(group):
            raise ValueError(f"interaction_cst must be a list of groups of columns, but it holds {group!r}.")
        members[[_place_of(column, schema, "interaction_cst") for column in group]] = True
    groups[-1] = ~groups.any(axis=0)
    groups[:, list(schema.ignored)] = False
    return groups


def _place_of(column: Any, schema: Schema, parameter: str) -> int:
    if isinstance(column, str) and column in (schema.names or ()):
        return (schema.names or ()).index(column)
    if integer(0, len(schema.columns) - 1).matches(column):
        return int(column)
    raise ValueError(
        f"{parameter} names {column!r}, which is neither a column of X nor a position "
        f"below {len(schema.columns)}."
    )


def _or_ones(weights: Floats | None, n_rows: int) -> Floats:
    return np.ones(n_rows) if weights is None else weights
