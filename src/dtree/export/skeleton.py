"""A tree reduced to the questions that change one outcome, such as its label or one class's share."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import Nodes, expand, link
from dtree.engine.tree import LEAF, Tree
from dtree.explaining.source import model_of
from dtree.model import Model
from dtree.table import Schema
from dtree.table.derived import Derived

LOG_ODDS_PER_SCORE = {"logistic": 1.0, "double_logistic": 2.0}


class Skeleton(NamedTuple):
    """An entry per node that is left, in preorder."""

    left: NDArray[np.int32]
    right: NDArray[np.int32]
    depth: NDArray[np.int32]
    column: NDArray[np.int32]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    source: NDArray[np.intp]
    """The node's number in the whole tree."""
    outcome: NDArray[Any]
    """What a leaf stands for."""
    whole: "WholeTree"

    def levels(self, node: int) -> NDArray[np.int32]:
        """The levels that a split does not send where missing values go."""
        nodes, source = self.whole.nodes, self.source[node]
        return self.whole.levels[nodes.level_start[source] : nodes.level_stop[source]]


class WholeTree:
    """A tree, ready to be reduced for any number of outcomes."""

    def __init__(self, tree: Tree) -> None:
        self.nodes: Nodes = expand(tree)
        self.levels = tree.splits.levels
        is_leaf = self.nodes.column == LEAF
        self.values = self.nodes.value[is_leaf]
        """Leaves by width."""
        self._first_leaf = np.cumsum(is_leaf) - is_leaf
        last = np.where(is_leaf, np.arange(len(is_leaf)), self.nodes.right)
        while not is_leaf[last].all():
            last = last[last]
        self._last_leaf = self._first_leaf[last]

    def skeleton(self, outcomes: NDArray[Any]) -> Skeleton:
        """`outcomes` has an entry or a row per leaf. A subtree whose leaves all agree becomes one leaf."""
        nodes, rows = self.nodes, outcomes.reshape(len(outcomes), -1)
        n_changes = np.append(0, np.cumsum((rows[1:] != rows[:-1]).any(axis=1)))
        matters = n_changes[self._first_leaf] != n_changes[self._last_leaf]
        kept = np.sort(np.concatenate([[0], nodes.left[matters], nodes.right[matters]]))
        column = np.where(matters[kept], nodes.column[kept], LEAF).astype(np.int32)
        questions = column, nodes.threshold[kept], nodes.missing_left[kept]
        return Skeleton(*link(column), *questions, kept, outcomes[self._first_leaf[kept]], self)


def exportable(source: Any) -> Model:
    model = model_of(source)
    if model.combine == "median":
        raise ValueError(
            "A weighted median of trees (AdaBoostRegressor) cannot be exported: exports add trees up. "
            "Fit a forest or gradient boosting, or serve it with dtree.load."
        )
    return model


def addends_of(model: Model) -> Iterator[tuple[int, WholeTree]]:
    """Each tree as it is added up, with the first of the scores that it adds to."""
    for index, tree in enumerate(model.addends):
        yield index * tree.width % model.n_scores, WholeTree(tree)


def answers_of(model: Model) -> tuple[WholeTree, NDArray[Any]]:
    """A model's only tree, and what `predict` returns at its leaves, as leaves by outputs."""
    ((_, tree),) = addends_of(model)
    return tree, model.decide(model.finish(model.base + tree.values)).reshape(len(tree.values), -1)


def prediction_names(model: Model) -> list[str]:
    """What an exported table calls the prediction of each output."""
    return ["prediction"] if model.n_outputs == 1 else [f"prediction_{i}" for i in range(model.n_outputs)]


def levels_asked(model: Model) -> dict[int, list[int]]:
    """In order, the columns that splits depend on, each with the levels that they tell from missing."""
    splits = [tree.splits for tree in model.trees]
    columns = np.concatenate([each.column[each.column != LEAF] for each in splits])
    on_levels = np.isnan(np.concatenate([each.threshold for each in splits]))
    owners = np.repeat(columns[on_levels], np.concatenate([each.level_counts for each in splits]))
    levels = np.concatenate([each.levels for each in splits])
    split_on = np.unique(columns).tolist()
    sources = {index for each in derived_among(model.schema, split_on).values() for index in each.sources}
    only_sets = set(owners.tolist()) - set(columns[~on_levels].tolist()) - sources
    return {
        index: np.unique(levels[owners == index]).tolist()
        if index in only_sets
        else list(range(len(model.schema.all_columns[index].levels)))
        for index in sorted({*split_on, *sources})
    }


def derived_among(schema: Schema, indices: Iterable[int]) -> dict[int, Derived]:
    """Those of these columns that are derived, by their numbers."""
    first = len(schema.columns)
    return {index: schema.derived[index - first] for index in indices if index >= first}
