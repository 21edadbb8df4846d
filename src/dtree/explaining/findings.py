"""Reasons not to trust a model, each with its evidence and a next step."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.grow import grow_tree
from dtree.engine.job import Rules, Sample, Targets
from dtree.engine.nodes import Nodes, expand
from dtree.engine.predict import Predictor
from dtree.engine.ranks import presort
from dtree.engine.tree import Impurity
from dtree.explaining.assessment import Assessment
from dtree.explaining.importance import impurity_importance
from dtree.explaining.outline import Outline
from dtree.explaining.wording import counted, listed, percent
from dtree.table import Column, Kind, Table

# A gap must pass its limit by this many standard errors, so that few rows raise no false alarm.
_STANDARD_ERRORS = 2
_ACCURACY_GAP = 0.03
_R2_GAP = 0.06
# An ensemble overfits if less than this much of the differences between its predictions is real.
_LEAST_SLOPE = 0.9
# One column is suspect if it removes this share of the baseline's squared loss.
_SUSPECT_SKILL = 0.9
_MOST_PROBED_ROWS, _PROBE_LEAVES = 4000, 64
_MOST_PROBED_SPARSE = 200
_FEWEST_ROWS = 30
# A class is rare below this part of an even share: 10% of the rows for two classes.
_RARE = 0.2
_THIN_ROWS, _THIN_SHARE = 5, 0.2
_MOST_NAMED = 5
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|uuid|no|nr|number))$|[a-z](Id|ID)$|^(?i:id)[\W_]|^Unnamed: 0$"
)


class Finding(NamedTuple):
    """Something to look into before the model is trusted."""

    kind: str
    """ "training_rows", "no_skill", "below_baseline", "leak", "overfitting", "identifier", "imbalance" or
    "thin_leaves"."""
    title: str
    evidence: str
    next_step: str
    columns: tuple[str, ...] = ()
    is_harmless: bool = False

    def __str__(self) -> str:
        return f"{self.title}. {self.evidence} Next step: {self.next_step}"


def findings_of(test: Assessment) -> list[Finding]:
    """The gravest come first."""
    tree = test.outline
    nodes = None if tree is None else tree.nodes
    return [
        *_training_rows(test, nodes),
        *_no_skill(test),
        *_leaks(test),
        *_overfitting(test, tree),
        *_identifiers(test),
        *_imbalance(test),
        *_thin_leaves(nodes),
    ]


def _training_rows(test: Assessment, nodes: Nodes | None) -> Iterator[Finding]:
    # With fewer leaves, other rows could fill them alike by chance.
    if nodes is None or test.n_rows != nodes.n_rows[0] or test.model.trees[0].n_leaves < 4:
        return
    arrivals = np.bincount(test.model.leaves(test.table)[:, 0], minlength=len(nodes.left))
    if (arrivals == nodes.n_rows)[nodes.left < 0].all():
        yield Finding(
            "training_rows",
            "These seem to be the rows that the model learned from",
            "Every leaf receives as many rows as it did in training, so the scores flatter the model.",
            "Set some rows aside before fitting, and make the report on those.",
        )


def _no_skill(test: Assessment) -> Iterator[Finding]:
    # A model that finds a rare class is of use even where its plain accuracy is below the baseline's.
    score = test.scores[1 if test.classifies else 2]
    if score.model <= score.baseline + 0.02:
        ours, theirs = score.shown()
        yield Finding(
            "no_skill",
            "The model is hardly better than a guess, if at all",
            f"It scores {ours} on {score.name}, and {test.baseline} scores {theirs}.",
            "Do not rely on it yet. Look for columns that say more about the outcome, or for more rows.",
        )
    else:
        yield from _below_baseline(test)


def _below_baseline(test: Assessment) -> Iterator[Finding]:
    """The headline score can lose to the guess although the model has learned something."""
    score = test.scores[0]
    if test.classifies and score.model <= score.baseline:
        title, merit = "A guess is right at least as often as the model", "finds more of the rarer classes"
        remedy = "If all mistakes cost the same, fit without class weights and with larger leaves."
    elif not test.classifies and score.model >= score.baseline:
        title, merit = "A guess is on average at least as close as the model", "makes fewer large misses"
        remedy = "If the typical miss is what counts, fit with 'absolute_error' as the criterion or the loss."
    else:
        return
    ours, theirs = score.shown()
    evidence = f"It scores {ours} on {score.name}, and {test.baseline} scores {theirs}. But it {merit}."
    yield Finding("below_baseline", title, evidence, f"Use it only if that matters more. {remedy}")


def _leaks(test: Assessment) -> Iterator[Finding]:
    skills = _skills_alone(test) if test.n_rows >= _FEWEST_ROWS else {}
    suspects = sorted(
        (index for index in skills if skills[index] >= _SUSPECT_SKILL), key=lambda at: -skills[at]
    )
    if suspects:
        names, best = [test.names.columns[index] for index in suspects], skills[suspects[0]]
        others = f" {_some(names[1:])} can do nearly the same." if names[1:] else ""
        yield Finding(
            "leak",
            f"{names[0]} alone predicts the outcome suspiciously well",
            f"With no other column, it accounts for {percent(best)} of the variation in the outcome.{others}",
            "Check that it is known before the outcome is. If it is recorded afterwards, or worked out from "
            "the outcome, drop it and fit again.",
            tuple(names),
        )


def _skills_alone(test: Assessment) -> dict[int, float]:
    """For each column: the R² of small trees on it alone, grown on half the rows and tried on the rest."""
    rows = np.random.default_rng(0).permutation(test.n_rows)[:_MOST_PROBED_ROWS]
    actual, n_levels = test.actual[rows], test.model.schema.n_levels
    if test.classifies:
        present, codes = np.unique(actual, return_inverse=True)
        targets = Targets.of_classes(codes[:, np.newaxis], [len(present)], "gini")
        truth = (actual[:, np.newaxis] == present).astype(float)
    else:
        truth = actual[:, np.newaxis]
        targets = Targets.of_values(truth, "squared_error")
    if (total := ((truth - truth.mean(axis=0)) ** 2).sum()) == 0:
        return {}
    is_even = np.arange(len(rows)) % 2 == 0
    limits = Rules(max_leaves=_PROBE_LEAVES, min_rows_leaf=max(1, len(rows) // 200))
    skills = {}
    sample = test.table.take(rows)
    for index in _probed_columns(test):
        values = sample.column(index)[:, np.newaxis]
        ranks, guesses = presort(values, n_levels[index : index + 1], 1), np.empty_like(truth)
        for half in is_even, ~is_even:
            tree = grow_tree(ranks, targets, limits, Sample(half.astype(np.int32)), 0, 1)
            guesses[~half] = Predictor([tree], 1).mean(Table(len(rows), values).take(~half), 1)
        skills[index] = float(1 - ((guesses - truth) ** 2).sum() / total)
    return skills


def _probed_columns(test: Assessment) -> Sequence[int]:
    """All of them; but of a sparse table, which may have a million, those that the model relies on most."""
    if not test.table.is_sparse:
        return range(test.model.n_features_in_)
    return sorted(np.argsort(-impurity_importance(test.model), kind="stable")[:_MOST_PROBED_SPARSE].tolist())


def _overfitting(test: Assessment, tree: Outline | None) -> Iterator[Finding]:
    if evidence := (_lost_accuracy if test.classifies else _lost_fit)(test, tree):
        remedy = (
            "Raise min_samples_leaf, stop a booster earlier, or gather more rows."
            if tree is None
            else f"Prune the tree: DecisionTree{'Classifier' if test.classifies else 'Regressor'}CV finds "
            "the size that holds up on new rows."
        )
        yield Finding("overfitting", "The model has learned noise (overfitting)", evidence, remedy)


def _lost_accuracy(test: Assessment, tree: Outline | None) -> str | None:
    """A tree's leaves record its training accuracy. Any other model is held to its own confidence."""
    weights = _as_weighed_in_training(test)
    right = float(np.average(test.actual == test.predicted, weights=weights))
    # The number of equal rows that would be as telling.
    n_rows = weights.sum() ** 2 / (weights @ weights)
    if tree is not None and not tree.is_weighted:
        promised, n_rows = tree.training_score(), 1 / (1 / n_rows + 1 / tree.nodes.n_rows[0])
        claim = (
            f"It was right for {percent(promised)} of the training rows, but for {percent(right)} of these"
        )
    else:
        promised = float(np.average(test.combined.max(axis=1), weights=weights))
        claim = f"On average it is {percent(promised)} sure of its answer, but right for {percent(right)}"
    if promised - right <= _ACCURACY_GAP + _STANDARD_ERRORS * math.sqrt(right * (1 - right) / n_rows):
        return None
    return claim + (", with the classes weighed as in training." if np.ptp(weights) else ".")


def _as_weighed_in_training(test: Assessment) -> NDArray[np.float64]:
    """A weight for each row. They differ only if class weights or resampling changed the mix of classes."""
    model, known = test.model, test.combined.shape[1]
    is_sum = model.combine == "sum"
    trained = model.finish(np.array([model.base]))[0] if is_sum else expand(model.trees[0]).value[0]
    factors = np.ones(len(test.labels))
    factors[:known] = trained * test.n_rows / np.maximum(test.class_counts[:known], 1)
    weights = factors[test.actual]
    return weights if weights.max() > 2 else np.ones(test.n_rows)


def _lost_fit(test: Assessment, tree: Outline | None) -> str | None:
    """Likewise. Without a record, predictions that vary more than the truth does with them hold noise."""
    actual, predicted, variance = test.actual, test.predicted, test.actual.var()
    if variance == 0 or np.ptp(predicted) == 0:
        return None
    if tree is not None and not test.has_siblings and test.model.trees[0].family == Impurity.SQUARE:
        trained, tested = tree.training_score(), test.scores[2].model
        influence = ((actual - predicted) ** 2 - (1 - tested) * (actual - actual.mean()) ** 2) / variance
        error = influence.std() * math.sqrt(1 / test.n_rows + 1 / tree.nodes.n_rows[0])
        if trained - tested <= _R2_GAP + _STANDARD_ERRORS * error:
            return None
        return f"Its R² was {trained:.2f} on the training rows, but is {tested:.2f} on these."
    swing = predicted - predicted.mean()
    slope = swing @ (actual - actual.mean()) / (swing @ swing)
    error = np.linalg.norm(swing * (actual - actual.mean() - slope * swing)) / (swing @ swing)
    if slope + _STANDARD_ERRORS * error >= _LEAST_SLOPE:
        return None
    return (
        f"Where it predicts a difference between rows, only {percent(max(slope, 0))} of it shows in reality."
    )


def _identifiers(test: Assessment) -> Iterator[Finding]:
    columns, names = test.model.schema.columns, test.names.columns
    ignored = [names[index] for index in test.model.schema.ignored]
    suspects = [
        index
        for index in _probed_columns(test)
        if _looks_like_identifier(names[index], columns[index], test.table.column(index))
    ]
    asked = set(test.model.columns_asked)
    used = [names[index] for index in suspects if index in asked]
    unused = [names[index] for index in suspects if index not in asked] + ignored
    if not used and not unused:
        return
    every = used + unused
    title = f"{_some(every)} {'looks like an identifier' if len(every) == 1 else 'look like identifiers'}"
    evidence = "Over half of the values are distinct, as with names or serial numbers."
    if used:
        evidence += (
            f" The model bases decisions on {_some(used)}, which is unlikely to carry over to new rows."
        )
        next_step = f"Drop {_some(used)} and fit again."
    else:
        evidence += f" The model does not use {'it' if len(every) == 1 else 'them'}, so no harm is done."
        next_step = (
            "If part of a value has meaning, such as a prefix or a title, give that part its own column."
        )
    yield Finding("identifier", title, evidence, next_step, tuple(every), is_harmless=not used)


def _looks_like_identifier(name: str, column: Column, values: NDArray[np.floating]) -> bool:
    kind, n_levels = column.kind, len(column.levels)
    present = values[np.isfinite(values)].astype(np.float64)
    if kind is Kind.CATEGORY:
        # Nearly all of an identifier's held-out values are new, and so read as missing.
        return n_levels >= max(len(values), _FEWEST_ROWS) and len(np.unique(present)) >= 0.9 * len(present)
    if kind is not Kind.NUMBER or len(present) < _FEWEST_ROWS or (present % 1).any():
        return False
    if len(np.unique(present)) < len(present):
        return False
    # Amounts that lie this close together would have repeated by chance.
    expected_repeats = len(present) ** 2 / 4 / np.ptp(present / 2)
    return bool(expected_repeats >= 5 or _ID_NAME.search(name))


def _imbalance(test: Assessment) -> Iterator[Finding]:
    if not test.classifies:
        return
    counts = test.class_counts[: test.combined.shape[1]]
    rarest = int(counts.argmin())
    expected = test.n_rows / len(counts)
    if counts[rarest] < _RARE * expected and expected >= 10:
        label, share = test.labels[rarest], percent(counts[rarest] / test.n_rows)
        found = f", and the model finds {percent(test.recalls[rarest])} of those" if counts[rarest] else ""
        yield Finding(
            "imbalance",
            f"The class “{label}” is rare, so accuracy can mislead",
            f"It has {counted(int(counts[rarest]))} of {test.n_rows:,} ({share}){found}.",
            "Judge the model by its balanced accuracy. If missing this class is costly, fit with "
            "class_weight='balanced'.",
        )


def _thin_leaves(nodes: Nodes | None) -> Iterator[Finding]:
    """Only for one tree: an ensemble averages its thin leaves away."""
    if nodes is None:
        return
    sizes = nodes.n_rows[nodes.left < 0]
    thin = sizes[sizes < _THIN_ROWS]
    if len(thin) >= _THIN_SHARE * len(sizes):
        yield Finding(
            "thin_leaves",
            "Some answers rest on very few rows (thin leaves)",
            f"{len(thin):,} of the tree's {counted(len(sizes), 'leaf', 'leaves')} had fewer than "
            f"{_THIN_ROWS} training rows, so their answers may be chance.",
            f"Fit with min_samples_leaf={_THIN_ROWS} or more, or prune the tree.",
        )


def _some(names: list[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} other columns"]
    return listed(names)
