"""Runs one job again and again under a rising cap on memory, so that a different allocation fails each time.

A program of its own, as a crash or a cap must not reach the other tests: `python -m tests.capped JOB...`
"""

import io
import pickle
import resource
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import dtree
from dtree.engine import threads

# With these, glibc asks the system for nearly every array and stack, and keeps none in reserve.
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=4096:glibc.malloc.top_pad=0:glibc.malloc.trim_threshold=0:"
    "glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0",
    "OPENBLAS_NUM_THREADS": "1",
}

random = np.random.default_rng(0)
X = random.normal(size=(12_000, 12))
Y = X[:, 0] + X[:, 1] ** 2 + random.normal(size=len(X))
LABELS = np.digitize(Y, [0, 2])
FRAME = (
    pd.DataFrame(X).assign(town=random.choice([f"town {n}" for n in range(40)], len(X))).rename(columns=str)
)
SPARSE = sparse.csr_array(np.where(X > 1.5, X, 0))
FITS = {
    "tree": (dtree.DecisionTreeClassifier(max_depth=9), FRAME, LABELS),
    "median tree": (dtree.DecisionTreeRegressor(criterion="absolute_error", max_depth=2), X, Y),
    "pruned tree": (dtree.DecisionTreeRegressorCV(cv=2, max_depth=6), X, Y),
    "forest": (dtree.RandomForestRegressor(4, max_features=2), FRAME, Y),
    "sparse forest": (dtree.ExtraTreesClassifier(4, max_depth=12), SPARSE, LABELS),
    "bagging": (dtree.BaggingClassifier(dtree.DecisionTreeClassifier(max_depth=4), 3), X, LABELS),
    "adaboost": (dtree.AdaBoostRegressor(n_estimators=2), X, Y),
    "exact boosting": (dtree.GradientBoostingClassifier(n_estimators=1), X, LABELS),
    "histogram boosting": (dtree.HistGradientBoostingClassifier(max_iter=2), FRAME, LABELS),
    "automatic boosting": (dtree.AutoBoostRegressor(), FRAME.iloc[:1000, -3:], Y[:1000]),
}


def capped(job, spare_bytes):
    """The job's result, or else its MemoryError."""
    uncapped = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    ballast = []  # fills the larger holes in the heap, in which a small job could hide from the cap
    try:
        resource.setrlimit(resource.RLIMIT_AS, (used, uncapped[1]))
        with suppress(MemoryError):
            while True:
                ballast.append(bytes(2**15))
        resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, uncapped[1]))
        return job()
    except MemoryError:
        return MemoryError
    finally:
        resource.setrlimit(resource.RLIMIT_AS, uncapped)


def sweep(prepare, job, is_whole):
    """Raises the cap until the job succeeds with room for its threads. Returns how often it failed."""
    prepare()
    expected = pickle.dumps(job())
    n_failures, spare_bytes, enough = 0, 4096, np.inf
    while spare_bytes < enough:
        prepare()
        result = capped(job, int(spare_bytes))
        if result is MemoryError:
            n_failures, enough = n_failures + 1, np.inf
            assert is_whole(), f"the earlier model changed with {spare_bytes} bytes to spare"
        else:
            assert pickle.dumps(result) == expected, f"the result changed with {spare_bytes} bytes to spare"
            enough = min(enough, spare_bytes + 6 * 2**20)
        assert threading.active_count() == 1
        spare_bytes = spare_bytes * 1.2 + 4096
    return n_failures


def sweep_fit(estimator, X, y):
    estimator.set_params(n_jobs=2, random_state=0)
    earlier = dict(vars(estimator.fit(X[:30], y[:30])))

    def fit():
        return [tree.summaries.values for tree in estimator.fit(X, y).model_.trees]

    def is_whole():
        return vars(estimator).keys() == earlier.keys() and all(
            value is earlier[name] for name, value in vars(estimator).items()
        )

    return sweep(lambda: setattr(estimator, "__dict__", dict(earlier)), fit, is_whole)


def sweep_use(estimator, use):
    """Each try has a model that has derived nothing yet, and must still work after failing to."""
    models = [estimator.fit(FRAME, Y).model_]
    expected = models[0].predict(FRAME[:100])
    return sweep(
        lambda: models.append(replace(models.pop())),
        lambda: use(models[0]),
        lambda: np.array_equal(models[0].predict(FRAME[:100]), expected),
    )


def reloaded(model):
    file = io.BytesIO()
    model.save(file)
    return [tree.summaries.values for tree in dtree.load(io.BytesIO(file.getvalue())).trees]


FOREST = dtree.ExtraTreesRegressor(10, min_samples_leaf=5, max_features=2, random_state=0)
USES = {
    "predict": (FOREST, lambda model: model.predict(FRAME, 2)),
    "predict by shallow trees": (
        dtree.HistGradientBoostingRegressor(max_iter=10),
        lambda m: m.predict(FRAME, 2),
    ),
    "apply": (FOREST, lambda model: model.apply(FRAME, 2)),
    "explain": (FOREST, lambda model: dtree.shap_values(model, FRAME[:32], n_jobs=2)),
    "save and load": (FOREST, reloaded),
}

if __name__ == "__main__":
    # NumPy 2.4 crashes if it cannot allocate the buffer of a ufunc that casts. So small a one fits anywhere.
    np.setbufsize(16)
    # Small threads, so that they do start, and allocations fail inside them.
    threading.stack_size(2**19)
    threads._ROOM_FOR_A_THREAD = 2**21
    for name in sys.argv[1:] or [*FITS, *USES]:
        print(name, sweep_fit(*FITS[name]) if name in FITS else sweep_use(*USES[name]), flush=True)
