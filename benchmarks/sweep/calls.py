"""Everything that a user can call, and what each peer offers in its place."""

import contextlib
import io
import pickle
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.data import Parts
from benchmarks.measure import Work
from benchmarks.sweep.subject import Subject

Timed = Callable[[], Any]

USUAL_ARRAYS = [
    "children_left",
    "children_right",
    "feature",
    "threshold",
    "value",
    "impurity",
    "n_node_samples",
]

# By all but the action, so that one fit serves every later call on the same table.
_subjects: dict[tuple[str, int], Subject] = {}


@dataclass(frozen=True)
class Call(Work):
    action: str
    """A key of `ACTIONS`."""
    family: str
    shape: str
    n_trees: int
    params: dict[str, Any]
    twist: str
    """ "weights" are heavy-tailed, "outputs" makes several, and "sorted" sorts rows and flattens columns."""
    container: str
    """ "array", "pandas" or "polars"."""

    def prepare(self, parts: Parts, seed: int) -> Timed:
        warnings.simplefilter("ignore", UserWarning)  # test rows have unseen levels
        if any(
            subject.library != self.library or self.shape not in key
            for (key, _), subject in _subjects.items()
        ):
            _subjects.clear()
        subject = Subject(
            self.library, self.family, self.n_trees, self.params, self.twist, self.container, parts
        )
        key = repr(replace(self, action="")), len(parts.y)
        return ACTIONS[self.action](_subjects.setdefault(key, subject))


def _dtree(name: str) -> Any:
    return getattr(import_module("dtree"), name)


def _ours_or(subject: Subject, module: str, name: str) -> Any:
    return _dtree(name) if subject.library == "dtree" else getattr(import_module(module), name)


def _predicting(subject: Subject, model: Any) -> Any:
    return model.predict_proba if subject.parts.classify else model.predict


def _warm(call: Timed) -> Timed:
    call(), call()
    return call


def _head(X: Any, n_rows: int) -> Any:
    return X[:n_rows].copy() if isinstance(X, np.ndarray) else X.head(n_rows)


def _fit(subject: Subject) -> Timed:
    subject.X, subject.y, subject.weights  # noqa: B018 (made before the clock starts)
    return subject.fit


def _predict_rows(n_rows: int) -> Callable[[Subject], Timed]:
    return lambda s: _warm(partial(_predicting(s, s.model), _head(s.X_test, n_rows)))


def _predict_dict(subject: Subject) -> Timed:
    """A peer is handed the frame of one row, ready made."""
    if subject.library != "dtree":
        return _predict_rows(1)(subject)
    return _warm(partial(subject.model.predict_one, subject.X_test.iloc[0].to_dict()))


def _shap(n_rows: int) -> Callable[[Subject], Timed]:
    def prepare(subject: Subject) -> Timed:
        model, rows = subject.model, _head(subject.X_test, n_rows)
        if subject.library == "shap":
            explainer = import_module("shap").TreeExplainer(model)
            return _warm(partial(explainer.shap_values, rows, check_additivity=False))
        if subject.library == "xgboost":
            matrix = partial(import_module("xgboost").DMatrix, rows, nthread=1)
            return _warm(lambda: model.get_booster().predict(matrix(), pred_contribs=True))
        if subject.library == "lightgbm":
            return _warm(partial(model.booster_.predict, rows, pred_contrib=True, num_threads=1))
        return _warm(partial(_dtree("shap_values"), model, rows))

    return prepare


def _save(subject: Subject) -> Timed:
    model = subject.model

    def save() -> bytes:
        file = io.BytesIO()
        model.save(file) if subject.library == "dtree" else pickle.dump(model, file)
        return file.getvalue()

    return save


def _load(subject: Subject) -> Timed:
    load, saved = _ours_or(subject, "pickle", "load"), _save(subject)()
    return lambda: load(io.BytesIO(saved))


def _read_tree(*names: str) -> Callable[[Subject], Timed]:
    def prepare(subject: Subject) -> Timed:
        model = subject.unused_model()
        return lambda: [getattr(model.tree_, name) for name in names]

    return prepare


def _plot(draw: Callable[..., Any], *arguments: Any, **options: Any) -> Timed:
    figure = import_module("matplotlib.figure").Figure()
    import_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    return partial(draw, *arguments, ax=figure.subplots(), **options)


def _show_config() -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        _dtree("show_config")()


def _from_sklearn(subject: Subject) -> Timed:
    return partial(_dtree("from_sklearn"), replace(subject, library="sklearn").model)


ACTIONS: dict[str, Callable[[Subject], Timed]] = {
    "fit": _fit,
    "first predict": lambda s: partial(_predicting(s, s.unused_model()), s.X_test),
    "predict": lambda s: _warm(partial(_predicting(s, s.model), s.X_test)),
    "predict labels": lambda s: _warm(partial(s.model.predict, s.X_test)),
    "predict 1 row": _predict_rows(1),
    "predict 50 rows": _predict_rows(50),
    "predict_one": _predict_dict,
    "apply": lambda s: _warm(partial(s.model.apply, s.X_test)),
    "decision_path": lambda s: _warm(partial(s.model.decision_path, s.X_test)),
    "staged_predict": lambda s: _warm(lambda: list(s.model.staged_predict(s.X_test))),
    "feature_importances_": lambda s: partial(getattr, s.unused_model(), "feature_importances_"),
    "tree_": _read_tree(*USUAL_ARRAYS),
    "tree_, every array": _read_tree(*USUAL_ARRAYS, "weighted_n_node_samples", "missing_go_to_left"),
    "cost_complexity_pruning_path": lambda s: partial(s.estimator().cost_complexity_pruning_path, s.X, s.y),
    "pickle": lambda s: partial(pickle.dumps, s.model),
    "unpickle": lambda s: partial(pickle.loads, pickle.dumps(s.model)),
    "save": _save,
    "load": _load,
    "shap_values": _shap(100),
    "shap_values 1 row": _shap(1),
    "permutation_importance": lambda s: partial(
        _ours_or(s, "sklearn.inspection", "permutation_importance"), s.model, s.X_test, s.parts.y_test
    ),
    "export_text": lambda s: partial(_ours_or(s, "sklearn.tree", "export_text"), s.model),
    "export_graphviz": lambda s: partial(_ours_or(s, "sklearn.tree", "export_graphviz"), s.model),
    "plot_tree": lambda s: _plot(_ours_or(s, "sklearn.tree", "plot_tree"), s.model, max_depth=3),
    "plot_importance": lambda s: _plot(_dtree("plot_importance"), s.model),
    "plot_pruning": lambda s: _plot(_dtree("plot_pruning"), s.model),
    "rules": lambda s: partial(_dtree("rules"), s.model, s.X_test),
    "explain": lambda s: partial(_dtree("explain"), s.model, s.X_test[0]),
    "report": lambda s: partial(_dtree("report"), s.model, s.X_test, s.parts.y_test),
    "prune_reduced_error": lambda s: partial(
        _dtree("prune_reduced_error"), s.model, s.X_test, s.parts.y_test
    ),
    "candidate_splits": lambda s: partial(_dtree("candidate_splits"), s.X, s.y),
    "entropy": lambda s: partial(_dtree("entropy"), s.y),
    "gini_impurity": lambda s: partial(_dtree("gini_impurity"), s.y),
    "variance": lambda s: partial(_dtree("variance"), s.y),
    "information_gain": lambda s: partial(_dtree("information_gain"), s.y, *np.array_split(s.y, 2)),
    "to_sql": lambda s: partial(_dtree("to_sql"), s.model, "rows"),
    "to_onnx": lambda s: partial(_dtree("to_onnx"), s.model),
    "to_excel": lambda s: partial(_dtree("to_excel"), s.model, io.BytesIO(), _head(s.X_test, 100)),
    "to_sklearn": lambda s: partial(_dtree("to_sklearn"), s.model),
    "from_sklearn": _from_sklearn,
    "show_config": lambda s: _show_config,
}
