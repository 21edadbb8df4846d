"""Finds the Model behind whatever a user hands to an explaining function."""

from typing import Any

from dtree.model import Model


def model_of(source: Any) -> Model:
    """`source` is a Model or a fitted dtree estimator."""
    model = getattr(source, "model_", source)
    if isinstance(model, Model):
        return model
    if why := getattr(source, "_why_no_model", None):
        raise TypeError(
            f"This {type(source).__name__} has no dtree Model to save, explain or export, because {why}. "
            "It can only be pickled."
        )
    if hasattr(source, "fit"):
        # Only here, so that explaining a loaded file never imports scikit-learn.
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(source)
    kind = type(source)
    raise TypeError(f"Expected a fitted dtree estimator or a Model, not {kind.__module__}.{kind.__name__}.")


def is_one_tree(model: Model) -> bool:
    """Whether the model predicts just what the leaves of a single tree hold."""
    return len(model.trees) == 1 and model.combine == "mean"


def tree_model_of(source: Any, function: str) -> Model:
    """`model_of`, for a function that shows one tree."""
    model = model_of(source)
    if not is_one_tree(model):
        raise ValueError(
            f"{function} shows a single tree, but this model is an ensemble of {len(model.trees)}. Pass one "
            "of them, such as forest.estimators_[0], or the summary of them all, rules(model, X).tree."
        )
    return model
