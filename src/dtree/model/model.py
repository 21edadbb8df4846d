"""What every learner leaves behind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.predict import Predictor
from dtree.engine.tree import Tree
from dtree.engine.walk_guard import check_tree
from dtree.model.votes import as_votes
from dtree.table import Schema, Table

if TYPE_CHECKING:
    from dtree.model.container import File

# Class shares that `predict` holds at once, so that labels never cost rows times classes.
_MAX_SHARES = 2**21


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
    """ "mean" averages the trees' predictions; "vote" gives each class the share of trees that choose it."""

    def __post_init__(self) -> None:
        # An estimator may go on to add trees to the list that it passed.
        object.__setattr__(self, "trees", tuple(self.trees))

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[Any]:
        """The label or number for each row of X; for several outputs, rows by outputs."""
        table, n_rows = self.schema.read(X), _MAX_SHARES // self.trees[0].width + 1
        if self.classes is None or table.n_rows <= n_rows:
            return self.decide(self._predictor.mean(table, n_jobs))
        parts = (table.take(slice(start, start + n_rows)) for start in range(0, table.n_rows, n_rows))
        return np.concatenate([self.decide(self._predictor.mean(part, n_jobs)) for part in parts])

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Any:
        """Rows by classes, in the order of `classes_`; for several outputs, a list of these."""
        outputs = self._class_spans
        shares = self._predictor.mean(self.schema.read(X), n_jobs)
        return shares if self.n_outputs == 1 else [shares[:, output] for output in outputs]

    def predict_one(self, row: Any) -> Any:
        """`predict` for a dict or a sequence of raw values: a scalar, or an array of several outputs."""
        combined = self._mean_of_row(row)
        if self.n_outputs > 1:
            return self.decide(combined[np.newaxis])[0]
        return combined.item() if self.classes is None else self._labels[combined.argmax()]

    def predict_proba_one(self, row: Any) -> Any:
        """`predict_proba` for a dict or a sequence of raw values."""
        outputs = self._class_spans
        shares = self._mean_of_row(row)
        return shares if self.n_outputs == 1 else [shares[output] for output in outputs]

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.intp]:
        """Rows by trees: the number of the leaf that the row reaches, counting nodes in preorder."""
        return self._predictor.leaves(self.schema.read(X), n_jobs)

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
        return self._new_predictor().mean_out_of_bag(table, in_bag, n_threads)

    def decide(self, combined: NDArray[np.float64]) -> NDArray[Any]:
        """Turns rows-by-width combined predictions into what `predict` returns."""
        if self.classes is None:
            return combined[:, 0] if self.n_outputs == 1 else combined
        if self.n_outputs == 1:
            return self.classes[0].take(combined.argmax(axis=1))
        is_alike = len({labels.dtype.kind for labels in self.classes}) == 1
        chosen = np.empty(
            (len(combined), self.n_outputs), np.result_type(*self.classes) if is_alike else object
        )
        for index, output in enumerate(self._class_spans):
            chosen[:, index] = self.classes[index].take(combined[:, output].argmax(axis=1))
        return chosen

    def save(self, file: "File") -> None:
        """Writes the model to a path, which is replaced whole or not at all, or to a binary file object."""
        from dtree.model.file import save

        save(self, file)

    def check(self) -> None:
        """Raises ValueError unless the parts fit together, and every index in the trees is safe to follow."""
        if self.combine not in (("mean",) if self.classes is None else ("mean", "vote")):
            raise ValueError(f"combine={self.combine!r} is neither 'mean' nor, for classes, 'vote'.")
        sizes = None if self.classes is None else [len(labels) for labels in self.classes]
        if self.n_outputs < 1 or (sizes is not None and (len(sizes) != self.n_outputs or 0 in sizes)):
            raise ValueError("A model needs an output, and a classifier needs labels for each.")
        if not self.trees or not self.schema.columns:
            raise ValueError("A model needs a tree and a column.")
        width = self.n_outputs if sizes is None else sum(sizes)
        lists_classes = sizes is not None and self.n_outputs == 1
        for tree in self.trees:
            if tree.width != width or (tree.summaries.classes is not None) != lists_classes:
                raise ValueError("A tree is damaged: its predictions do not match the model's outputs.")
            check_tree(tree, self.schema.n_levels)

    @property
    def classes_(self) -> Any:
        """The labels; for several outputs, a list of the labels of each."""
        if self.classes is None:
            raise AttributeError("A regression model has no classes_.")
        return self.classes[0] if self.n_outputs == 1 else list(self.classes)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if self.schema.names is None:
            raise AttributeError("The model has no feature_names_in_: it was fitted without column names.")
        return np.array(self.schema.names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.columns)

    @property
    def n_outputs_(self) -> int:
        return self.n_outputs

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else "classification"
        return f"<dtree.Model: {task}, trees={len(self.trees)}, columns={self.n_features_in_}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out everything derived."""
        return _restore, tuple(getattr(self, field.name) for field in fields(self))

    def _mean_of_row(self, row: Any) -> NDArray[np.float64]:
        is_floats = type(row) is np.ndarray and row.ndim == 1 and row.dtype.char in "fd"
        if is_floats and self.schema.reader.reads_plain_numbers:  # no value needs a look of its own
            return self._predictor.mean_of_row(self.schema.read(row[np.newaxis]).columns)
        return self._predictor.mean_of_row(self.schema.read_row(row))

    @cached_property
    def _predictor(self) -> Predictor:
        return self._new_predictor()

    def _new_predictor(self) -> Predictor:
        self.check()
        trees = (
            self.trees
            if self.combine == "mean"
            else [as_votes(tree, self._class_spans) for tree in self.trees]
        )
        return Predictor(trees, self.n_features_in_)

    @cached_property
    def _class_spans(self) -> list[slice]:
        """Where each output's classes lie in a prediction."""
        if self.classes is None:
            raise TypeError("A regression model has no class probabilities. Call predict instead.")
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self.classes), initial=0))]

    @cached_property
    def _labels(self) -> list[Any]:
        # Python has no scalar that keeps the unit of NumPy's dates and durations.
        return list(self.classes_) if self.classes_.dtype.kind in "mM" else self.classes_.tolist()


def _restore(*parts: Any) -> Model:
    model = Model(*parts)
    model.check()
    return model
