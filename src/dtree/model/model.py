"""What every learner leaves behind."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import largest_prediction
from dtree.engine.predict import Predictor
from dtree.engine.tree import Tree
from dtree.engine.units import tree_in_unit
from dtree.engine.walk_guard import check_tree
from dtree.model.links import LINKS, TWO_CLASS_LINKS, VALUE_LINKS
from dtree.model.tree_arrays import trees_from_bytes, trees_to_bytes
from dtree.model.votes import as_votes
from dtree.parameters import check_parameters, fraction
from dtree.table import Schema, Table
from dtree.table.derived import Lookup

if TYPE_CHECKING:
    from dtree.engine.shapley import ShapleySum
    from dtree.model.intervals import Calibrator, Intervals
    from dtree.model.median import Median
    from dtree.model.streams import File

# Class shares that `predict` holds at once, so that labels never cost rows times classes.
_MAX_SHARES = 2**21
# Smaller trees are pickled sooner as copies of their bytes than as arrays.
_MOST_COPIED_NODES = 5_000
# Sums up to this leave room for their differences, which Shapley values and shuffles take.
_LARGEST_SUM_EXPONENT = 1000
_NO_BASE = np.zeros(0)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A Schema, trees, and the way their predictions combine. It predicts like the estimator that made it.

    A Model never changes, so any number of threads may use it at once.

    >>> import io
    >>> import dtree
    >>> file = io.BytesIO()
    >>> dtree.DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"]).save(file)
    >>> model = dtree.load(io.BytesIO(file.getvalue()))
    >>> model.predict([[0], [10]]).tolist()
    ['low', 'high']
    >>> model.predict_one([7.5])
    'high'
    """

    schema: Schema
    trees: Sequence[Tree]
    classes: Sequence[NDArray[Any]] | None
    """The labels of each output. None for regression."""
    n_outputs: int
    combine: str = "mean"
    """ "mean" averages the trees' predictions, and "vote" counts the trees that choose each class. "sum" adds
    trees of width one, which take turns at the scores. "median" takes the weighted median."""
    link: str = "identity"
    """What turns scores into predictions: "identity", "exp", "logistic", "double_logistic" or "softmax"."""
    base: NDArray[np.float64] = field(default_factory=lambda: _NO_BASE)
    """The scores before the first tree. Zeros if it is left out."""
    tree_weights: NDArray[np.float64] | None = None
    """For a median; or for votes, which are then added up and not averaged."""
    calibrator: "Calibrator | None" = None
    """What `predict_interval` needs to know of these very trees' errors."""

    def __post_init__(self) -> None:
        # An estimator may go on to add trees to the list that it passed.
        object.__setattr__(self, "trees", tuple(self.trees))
        if not len(self.base):
            width = self.n_outputs if self.classes is None else sum(self.widths)
            object.__setattr__(self, "base", _zeros(max(width, 0)))

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[Any]:
        """The label or number for each row of X; for several outputs, rows by outputs."""
        table, n_rows = self.read_asked(X), _MAX_SHARES // len(self.base) + 1
        if self.classes is None or table.n_rows <= n_rows:
            return self.decide(self.combined(table, n_jobs))
        parts = (table.take(slice(start, start + n_rows)) for start in range(0, table.n_rows, n_rows))
        return np.concatenate([self.decide(self.combined(part, n_jobs)) for part in parts])

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Any:
        """Rows by classes, in the order of `classes_`; for several outputs, a list of these."""
        self._require_classes()
        shares = self.combined(self.read_asked(X), n_jobs)
        return shares if self.n_outputs == 1 else self.by_output(shares)

    def predict_one(self, row: Any) -> Any:
        """`predict` for a dict or a sequence of raw values: a scalar, or an array of several outputs."""
        combined = self._combined_of_row(row)
        if self.n_outputs > 1:
            return self.decide(combined[np.newaxis])[0]
        return combined.item() if self.classes is None else self._labels[combined.argmax()]

    def predict_proba_one(self, row: Any) -> Any:
        """`predict_proba` for a dict or a sequence of raw values."""
        self._require_classes()
        shares = self._combined_of_row(row)
        return shares if self.n_outputs == 1 else self.by_output(shares)

    def read(self, X: Any) -> Table:
        """X as the trees read it. Unlike `schema.read`, it lets a sparse X through."""
        return self.schema.read(X, True)

    def read_asked(self, X: Any) -> Table:
        """`read`, but of a wide frame of numbers only the `columns_asked` are sure to have values."""
        return self.schema.read(X, True, lambda: self.columns_asked)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, n_jobs: int | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For a regression forest: bounds `(low, high)` that hold the target for this share of new rows."""
        check_parameters("predict_interval", {"coverage": coverage}, {"coverage": [fraction(below=1)]})
        intervals, table = self._intervals, self.read(X)
        margin, centre = intervals.margins(table, coverage, n_jobs), self.combined(table, n_jobs)
        return self.decide(centre - margin), self.decide(centre + margin)

    def combined(self, table: Table, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Rows by outputs, or by the classes of all outputs: the values, or the shares."""
        if self.is_mean:
            return self._from_unit(self._predictor.mean(table, n_jobs))
        return self.finish(self.scores(table, n_jobs))

    def scores(
        self, table: Table, n_jobs: int | None = None, start: NDArray[np.float64] | None = None
    ) -> NDArray[np.float64]:
        """Rows by scores: the `addends` on top of the base, or of each row's `start`. Or else the median."""
        if self.combine == "median":
            return self._median.predict(table, n_jobs)
        return self._predictor.add(table, self.base if start is None else start, n_jobs)

    def staged_scores(
        self, table: Table, n_jobs: int | None = None, start: NDArray[np.float64] | None = None
    ) -> Iterator[NDArray[np.float64]]:
        """Yields the `scores` after each round, in runs: rounds by rows by scores."""
        if self.combine == "median":
            yield from self._median.stages(table, n_jobs)
            return
        yield from self._predictor.stages(table, self.base if start is None else start, n_jobs)

    def finish(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """From `scores` to what `combined` returns: divides for a mean, and otherwise applies the link."""
        return scores / self.divisor if self.is_mean else LINKS[self.link](scores)

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.intp]:
        """Rows by trees: the number of the leaf that the row reaches, counting nodes in preorder."""
        return self.leaves(self.read_asked(X), n_jobs)

    def leaves(self, table: Table, n_jobs: int | None = None) -> NDArray[np.intp]:
        """`apply` for rows that have been read."""
        return self._predictor.leaves(table, n_jobs)

    def decision_path(self, X: Any, n_jobs: int | None = None) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix of rows by the nodes that they pass, and where each tree's nodes begin in it."""
        from scipy.sparse import csr_matrix

        from dtree.engine.walk_paths import paths_to

        leaves = self.apply(X, n_jobs)
        nodes, row_starts, offsets = paths_to(leaves, self.trees)
        return csr_matrix(
            (np.ones(len(nodes), np.intp), nodes, row_starts), (len(leaves), offsets[-1])
        ), offsets

    def out_of_bag(
        self, table: Table, in_bag: Callable[[int], NDArray[np.int32]], n_threads: int
    ) -> NDArray[np.float64]:
        """Rows by width: each row's prediction by the trees that did not draw it, or NaN if all did.

        `in_bag(index)` says how often that tree drew each row.
        """
        # A predictor of its own, so that fitting does not leave a second copy of the trees behind.
        return self._from_unit(self._new_predictor().mean_out_of_bag(table, in_bag, n_threads))

    def decide(self, combined: NDArray[np.float64]) -> NDArray[Any]:
        """Turns rows-by-width combined predictions into what `predict` returns."""
        if self.classes is None:
            return combined[:, 0] if self.n_outputs == 1 else combined
        if self.n_outputs == 1:
            return self.classes[0].take(_largest_of(combined))
        is_alike = len({labels.dtype.kind for labels in self.classes}) == 1
        chosen = np.empty(
            (len(combined), self.n_outputs), np.result_type(*self.classes) if is_alike else object
        )
        for index, shares in enumerate(self.by_output(combined)):
            chosen[:, index] = self.classes[index].take(_largest_of(shares))
        return chosen

    def by_output(self, combined: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Cuts values or class shares, side by side along the last axis, into those of each output."""
        return [combined[..., span] for span in self._spans]

    def member(self, tree: Tree) -> "Model":
        """A model of one tree, with these columns and classes."""
        return Model(self.schema, [tree], self.classes, self.n_outputs)

    def save(self, file: "File") -> None:
        """Writes the model to a path, which is replaced whole or not at all, or to a binary file object."""
        from dtree.model.file import save

        save(self, file)

    def check(self) -> None:
        """Raises ValueError unless the parts fit together, and every index in the trees is safe to follow."""
        if "_has_passed" in vars(self):
            return
        sizes = None if self.classes is None else [len(labels) for labels in self.classes]
        if self.n_outputs < 1 or (sizes is not None and (len(sizes) != self.n_outputs or 0 in sizes)):
            raise ValueError("A model needs an output, and a classifier needs labels for each.")
        if not self.trees or not self.schema.columns:
            raise ValueError("A model needs a tree and a column.")
        width = self.n_outputs if sizes is None else sum(sizes)
        tree_width = 1 if self.combine == "sum" else width
        lists_classes = sizes is not None and self.n_outputs == 1 and self.combine != "sum"
        n_levels = self.schema.n_levels
        for tree in self.trees:
            if tree.width != tree_width or (tree.summaries.classes is not None) != lists_classes:
                raise ValueError("A tree is damaged: its predictions do not match the model's outputs.")
            check_tree(tree, n_levels)
        self._check_combination(width)
        for each in self.schema.derived:
            label = each.label if isinstance(each, Lookup) else None
            if label is not None and label not in range(sizes[0] if sizes else 0):
                raise ValueError("A derived column holds the share of a class that the model does not have.")
        if self.calibrator is not None and (sizes is not None or not self.is_mean):
            raise ValueError("Only a mean of regression trees has intervals.")
        vars(self)["_has_passed"] = True

    @cached_property
    def is_mean(self) -> bool:
        """Whether the sum of the `addends` is divided, by the `divisor`."""
        return self.combine in ("mean", "vote") and self.tree_weights is None

    @cached_property
    def columns_asked(self) -> list[int]:
        """The user's columns that some split depends on, directly or through a derived column, ascending."""
        self.check()
        is_asked = np.zeros(self.schema.n_all_columns + 1, bool)  # a leaf marks the last
        for tree in self.trees:
            is_asked[tree.splits.column] = True
        asked = np.flatnonzero(is_asked[:-1]).tolist()
        return sorted({each for index in asked for each in self.schema.sources_of(index)})

    @property
    def divisor(self) -> float:
        """What turns the sum of a mean's `addends` into the mean: the number of trees, in their unit."""
        return math.ldexp(len(self.trees), -self._unit) if self._unit else len(self.trees)

    @property
    def widths(self) -> list[int]:
        """How many numbers predict each output: its classes, or one."""
        return [1] * self.n_outputs if self.classes is None else [len(labels) for labels in self.classes]

    @property
    def n_scores(self) -> int:
        return len(self.base)

    @property
    def addends(self) -> Sequence[Tree]:
        """The trees as they are added up: as weighted votes, or in a unit that keeps their sum finite."""
        if self.combine == "median":
            raise ValueError("A weighted median (AdaBoostRegressor) is not a sum of its trees.")
        if self.combine != "vote":
            return [tree_in_unit(tree, self._unit) for tree in self.trees] if self._unit else self.trees
        weights = np.ones(len(self.trees)) if self.tree_weights is None else self.tree_weights
        return [as_votes(tree, self._spans, weight) for tree, weight in zip(self.trees, weights, strict=True)]

    @cached_property
    def shapley(self) -> "ShapleySum":
        """The `addends`, made ready to explain any number of rows."""
        from dtree.engine.shapley import ShapleySum

        self.check()
        return ShapleySum(self.addends, self.schema.n_all_columns)

    @property
    def classes_(self) -> Any:
        """The labels; for several outputs, a list of the labels of each."""
        if self.classes is None:
            raise AttributeError("A regression model has no classes_.")
        return self.classes[0] if self.n_outputs == 1 else list(self.classes)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns, if all were text."""
        if self.schema.names is None:
            raise AttributeError("The model has no feature_names_in_: it was fitted without column names.")
        return np.array(self.schema.names, object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self.schema.columns)

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return self.n_outputs

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else "classification"
        return f"<dtree.Model: {task}, trees={len(self.trees)}, columns={self.n_features_in_}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out everything cached."""
        is_worth_a_copy = self.trees and self.trees[0].n_nodes < _MOST_COPIED_NODES
        trees = trees_to_bytes(self.trees) if is_worth_a_copy else self.trees
        usual = (self.schema, trees, self.classes, self.n_outputs, self.combine, self.link)
        if self.combine != "sum" and self.tree_weights is None and self.calibrator is None:
            return _restore, usual
        return _restore, (*usual, self.base, self.tree_weights, self.calibrator)

    @cached_property
    def _unit(self) -> int:
        """The exponent of the unit of the `addends`. Zero unless they come close to the largest float."""
        if self.classes is not None or not self.is_mean:
            return 0
        largest = largest_prediction(self.trees)
        return max(math.frexp(largest)[1] + len(self.trees).bit_length() - _LARGEST_SUM_EXPONENT, 0)

    def _from_unit(self, means: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.ldexp(means, self._unit) if self._unit else means

    @cached_property
    def _predictor(self) -> Predictor:
        return self._new_predictor()

    def _new_predictor(self) -> Predictor:
        self.check()
        return Predictor(self.trees if self.combine == "median" else self.addends, self.schema.n_all_columns)

    @cached_property
    def _intervals(self) -> "Intervals":
        from dtree.model.intervals import Intervals

        self.check()
        if self.calibrator is None or (calibration := self.calibrator.get()) is None:
            raise ValueError(
                "predict_interval needs the errors of a regression forest on out-of-bag rows, and this model "
                "has none. Fit a forest of 50 trees or more with bootstrap=True, all on the same rows."
            )
        return Intervals(self.trees, calibration, self.schema)

    @cached_property
    def _median(self) -> "Median":
        from dtree.model.median import Median

        predictor = self._predictor
        assert self.tree_weights is not None
        return Median(self.trees, self.tree_weights, predictor)

    def _combined_of_row(self, row: Any) -> NDArray[np.float64]:
        is_floats = type(row) is np.ndarray and row.ndim == 1 and row.dtype.char in "fd"
        if is_floats and self.schema.reader.reads_plain_numbers:  # no value needs a look of its own
            values: Any = self.schema.read(row[np.newaxis]).columns
        else:
            values = self.schema.read_row(row)
        if self.is_mean:
            return self._from_unit(self._predictor.mean_of_row(values))
        if self.combine == "median":
            return self._median.predict(Table(1, values.reshape(1, -1)), 1)[0]
        return LINKS[self.link](self._predictor.add_for_row(values, self.base))

    def _check_combination(self, width: int) -> None:
        """`width` counts the outputs, or the classes of all outputs."""
        weights, is_regression = self.tree_weights, self.classes is None
        if self.combine not in ("mean", "sum", "median" if is_regression else "vote"):
            raise ValueError(
                f"combine={self.combine!r} is not 'mean', 'sum', 'vote' for classes or 'median' for values."
            )
        is_weighted = self.combine == "median" or (self.combine == "vote" and self.link != "identity")
        if is_weighted != (weights is not None) or (
            weights is not None
            and not (
                weights.shape == (len(self.trees),) and np.isfinite(weights).all() and weights.min() >= 0
            )
        ):
            raise ValueError(
                "A median and a softmax of votes need a weight for each tree, and no other model has any."
            )
        links = ["identity"]
        if self.combine == "sum":
            links = [*VALUE_LINKS] if is_regression else ["softmax", *(TWO_CLASS_LINKS if width == 2 else ())]
        elif self.combine == "vote" and is_weighted:
            links = ["softmax"]
        if self.link not in links or (self.n_outputs > 1 and not self.is_mean):
            raise ValueError(f"link={self.link!r} does not suit combine={self.combine!r} and these outputs.")
        if self.combine == "sum" and (
            self.base.shape != (1 if self.link in TWO_CLASS_LINKS else width,)
            or len(self.trees) % self.n_scores
        ):
            raise ValueError("A sum needs a base and a tree per round for each of its scores.")
        if self.combine != "sum" and (self.base.shape != (width,) or any(self.base.tolist())):
            raise ValueError("Only a sum starts from a base other than zeros.")

    def _require_classes(self) -> None:
        if self.classes is None:
            raise TypeError("A regression model has no class probabilities. Call predict instead.")

    @cached_property
    def _spans(self) -> list[slice]:
        """Where each output lies in a prediction."""
        return [slice(*ends) for ends in pairwise(accumulate(self.widths, initial=0))]

    @cached_property
    def _labels(self) -> list[Any]:
        # Python has no scalar that keeps the unit of NumPy's dates and durations.
        return list(self.classes_) if self.classes_.dtype.kind in "mM" else self.classes_.tolist()


def _largest_of(shares: NDArray[np.float64]) -> NDArray[np.integer]:
    """`argmax` for each row, which NumPy is slow at for short ones."""
    return (shares[:, 1] > shares[:, 0]).view(np.uint8) if shares.shape[1] == 2 else shares.argmax(axis=1)


@lru_cache(64)
def _zeros(size: int) -> NDArray[np.float64]:
    """Read-only, and in no memory: a size from a file has yet to be checked."""
    return np.ndarray((size,), np.float64, bytes(8), 0, (0,))


def _restore(schema: Schema, trees: tuple[Tree, ...] | list[list[Any]], *rest: Any) -> Model:
    model = Model(schema, trees_from_bytes(trees) if isinstance(trees, list) else trees, *rest)
    model.check()
    return model
