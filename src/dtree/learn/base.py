"""What every estimator does once it has a Model."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from dtree.explaining.importance import impurity_importance
from dtree.explaining.scoring import r_squared
from dtree.explaining.source import model_of
from dtree.model import Model
from dtree.parameters import NONE, NONZERO_INTEGER, Allowed, check_parameters, instance, integer
from dtree.table import Kind, TrainingData, read_training_data

COMMON_PARAMETERS: Allowed = {
    "n_jobs": [NONE, NONZERO_INTEGER],
    "random_state": [NONE, integer(0, 2**64 - 1), instance("a RandomState", np.random.RandomState)],
}

# Fitted attributes that one fit may set and the next may not.
_OCCASIONAL = {
    *("feature_names_in_", "_inner", "_partial_model", "_why_no_model"),
    *("oob_score_", "oob_scores_", "oob_improvement_", "oob_prediction_", "oob_decision_function_"),
}


class _Views(dict[str, Any]):
    """What has been derived from a Model so far. A pickle or a deep copy starts afresh."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Views, ()


class ModelEstimator(MultiOutputMixin, BaseEstimator):
    """An estimator whose fit leaves a Model behind, as `model_`.

    Attributes
    ----------
    model_ : Model
        What predicts, and what `save` writes.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of str
        Their names, if all were text.
    is_categorical_ : array of bool, or None
        Which columns are categories. None if none is.
    ignored_features_ : list of str
        The columns taken for names or identifiers, and never split on.
    n_outputs_ : int
        The number of targets.
    """

    _allowed: ClassVar[Allowed]
    _accepts_sparse: ClassVar[bool] = True
    _views: _Views
    model_: Model
    n_jobs: int | None

    def predict(self, X: Any) -> NDArray[Any]:
        """The label or number for each row of X; for several outputs, rows by outputs."""
        return self._model.predict(X, self.n_jobs)

    def predict_one(self, row: Any) -> Any:
        """`predict` for one row: a dict from column names to raw values, or a sequence."""
        return self._model.predict_one(row)

    def save(self, path: Any) -> None:
        """Writes the Model to a path or a binary file, for `dtree.load`."""
        self._model.save(path)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the mean decrease in impurity.

        It is measured on the training rows and favours columns with many values, even if they are noise.
        `permutation_importance` on held-out rows does not.
        """
        return self._view("importances", lambda: impurity_importance(self._model)).copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.sparse = self._accepts_sparse
        return tags

    @property
    def _model(self) -> Model:
        return model_of(self)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's `locals()` untouched, as `clone` and `set_params` expect."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, vars(self), self._allowed)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, categorical_features: Any, earlier: Model | None = None
    ) -> TrainingData:
        """The training rows. For a warm start, in the columns and classes of the `earlier` model."""
        data = read_training_data(
            X,
            y,
            sample_weight,
            classify=isinstance(self, ClassifierMixin),
            categorical_features=categorical_features,
            schema=earlier.schema if earlier else None,
            accept_sparse=self._accepts_sparse,
        )
        return in_terms_of(earlier, data) if earlier else data

    def _adopt(self, model: Model, **attributes: Any) -> None:
        """Becomes fitted in one step, so that no error or Ctrl-C leaves parts of two fits."""
        state = {name: value for name, value in vars(self).items() if name not in _OCCASIONAL}
        self.__dict__ = state | _describe(model) | attributes | {"model_": model, "_views": _Views()}

    def _view(self, name: str, derive: Callable[[], Any]) -> Any:
        """Derives something from the Model on first request."""
        if not hasattr(self, "model_"):
            model_of(self)  # which says why
        views = self._views
        if name not in views:
            views[name] = derive()
        return views[name]


class ModelClassifier(ClassifierMixin, ModelEstimator):
    """Adds class probabilities.

    Attributes
    ----------
    classes_ : array, or a list of them for several outputs
        The labels, sorted.
    n_classes_ : int, or an array for several outputs
        Their number.
    """

    def predict_proba(self, X: Any) -> Any:
        """Rows by classes, in the order of `classes_`; for several outputs, a list of these."""
        return self._model.predict_proba(X, self.n_jobs)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`: minus infinity for a class with no share."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(output) for output in shares] if isinstance(shares, list) else np.log(shares)

    def predict_proba_one(self, row: Any) -> Any:
        """`predict_proba` for one row: a dict from column names to raw values, or a sequence."""
        return self._model.predict_proba_one(row)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(RegressorMixin):
    """Scores targets of any size."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the variance of y that the predictions for X explain."""
        return r_squared(y, self.predict(X), sample_weight)


def in_terms_of(earlier: Model, data: TrainingData) -> TrainingData:
    """Numbers the classes as the earlier trees do. The new rows need not hold them all."""
    if data.y.shape[1] != earlier.n_outputs:
        raise ValueError(
            f"y has {data.y.shape[1]} outputs, but warm_start keeps trees with {earlier.n_outputs}. "
            "Set warm_start=False to start again."
        )
    if earlier.classes is None or data.classes is None:
        return data
    outputs = []
    for known, labels, codes in zip(earlier.classes, data.classes, data.y.T, strict=True):
        code_of = {label: code for code, label in enumerate(known.tolist())}
        if new := [label for label in labels.tolist() if label not in code_of]:
            raise ValueError(
                f"y holds the class {new[0]!r}, unknown to the trees that warm_start keeps. "
                "Set warm_start=False to start again."
            )
        outputs.append(np.array([code_of[label] for label in labels.tolist()], np.int32)[codes])
    return data._replace(y=np.column_stack(outputs), classes=list(earlier.classes))


class SequenceOfMembers:
    """Lets an ensemble stand for its `estimators_`."""

    @property
    def estimators_(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)


def _describe(model: Model) -> dict[str, Any]:
    """The fitted attributes that follow from the Model."""
    schema = model.schema
    categories = schema.positions_of(Kind.CATEGORY)
    attributes: dict[str, Any] = {
        "n_features_in_": len(schema.columns),
        "n_outputs_": model.n_outputs,
        "is_categorical_": np.isin(np.arange(len(schema.columns)), categories) if categories else None,
        "ignored_features_": [schema.columns[index].name for index in schema.ignored],
    }
    if schema.names is not None:
        attributes["feature_names_in_"] = model.feature_names_in_
    if model.classes is not None:
        attributes["classes_"] = model.classes_
        attributes["n_classes_"] = model.widths[0] if model.n_outputs == 1 else np.array(model.widths)
    return attributes
