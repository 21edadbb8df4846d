"""Ensembles of other libraries' estimators are scikit-learn's work. They leave no Model behind."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar

from sklearn.base import ClassifierMixin, is_classifier
from sklearn.utils import Tags, get_tags

from dtree.learn.base import ModelEstimator, SequenceOfMembers
from dtree.learn.single import BaseTree
from dtree.parameters import NONE, Option

Method = TypeVar("Method", bound=Callable[..., Any])

ESTIMATOR = [NONE, Option("an estimator", lambda value: hasattr(value, "fit") and hasattr(value, "predict"))]


def handed_over(method: Method) -> Method:
    """Lets scikit-learn's ensemble answer, if there is one. It suits methods, and properties' getters."""

    @wraps(method)
    def either(self: Any, *arguments: Any, **named: Any) -> Any:
        if (inner := vars(self).get("_inner")) is None:
            return method(self, *arguments, **named)
        found = getattr(inner, method.__name__)
        return found if method.__name__.endswith("_") else found(*arguments, **named)

    return either  # type: ignore[return-value]


class EnsembleOfAny(SequenceOfMembers, ModelEstimator):
    """Grows dtree's trees itself, and hands any other `estimator` over."""

    _foreign_class: ClassVar[type]
    estimator: Any

    @handed_over
    def predict(self, X: Any) -> Any:
        """The label or number for each row of X."""
        return super().predict(X)

    @property
    @handed_over
    def feature_importances_(self) -> Any:
        """Each column's share of a tree's fall in impurity, averaged by the trees' weights.

        It favours columns with many values, even if they are noise. `permutation_importance` does not.
        """
        return super().feature_importances_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_foreign:
            tags.input_tags = get_tags(self._foreign()).input_tags
        return tags

    @property
    def _is_foreign(self) -> bool:
        return self.estimator is not None and getattr(type(self.estimator), "fit", None) is not BaseTree.fit

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_own = self.estimator is not None and not self._is_foreign
        if is_own and is_classifier(self.estimator) != isinstance(self, ClassifierMixin):
            kind = "classifier" if isinstance(self, ClassifierMixin) else "regressor"
            raise ValueError(
                f"The estimator of {type(self).__name__} must be a {kind}, not {self.estimator!r}."
            )
        if is_own:
            self.estimator._check_parameters()

    def _foreign(self) -> Any:
        """scikit-learn's ensemble with the same parameters, unfitted."""
        ensemble = self._foreign_class()
        return ensemble.set_params(**{name: getattr(self, name) for name in ensemble.get_params(deep=False)})

    def _hand_over(self, X: Any, y: Any, **fit_params: Any) -> Self:
        inner = self._foreign()
        if getattr(self, "warm_start", False) and "_inner" in vars(self):
            earlier = {
                name: list(value) if isinstance(value, list) else value
                for name, value in vars(self._inner).items()
            }
            inner.__dict__ = earlier | inner.get_params(deep=False)
        inner.fit(X, y, **fit_params)
        learned = {
            name: value
            for name, value in vars(inner).items()
            if name.endswith("_") and not hasattr(type(self), name)
        }
        state = {
            name: value for name, value in vars(self).items() if not name.endswith("_") and name != "_views"
        }
        why = f"its estimator, {type(self.estimator).__name__}, is not a dtree tree"
        self.__dict__ = state | learned | {"_inner": inner, "_why_no_model": why}
        return self
