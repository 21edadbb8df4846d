"""Prints a hash of fitted models and their predictions, which no CPU or instruction set may change.

It fits on every instruction set that runs here, names them on stderr, and fails if they disagree.
"""

import hashlib
import io
import sys

import numpy as np

import dtree
from dtree.engine import simd

N_ROWS = 1500


def fingerprint() -> str:
    # Only integers and exact divisions, since NumPy's own exp and log depend on the CPU.
    rng = np.random.default_rng(0)
    X = rng.integers([2, 7, 20, 300, 10**6, 10**6], size=(N_ROWS, 6)) / [1, 1, 1, 8, 2**16, 2**16]
    values = X[:, 0] * X[:, 4] + X[:, 2] % 3 + X[:, 3] / 4 + rng.integers(64, size=N_ROWS) / 16
    classes = values.astype(int) // 4 % 3
    X[rng.integers(10, size=N_ROWS) == 0, 3] = np.nan

    digest = hashlib.sha256()
    for estimator, y in [
        (dtree.DecisionTreeClassifier(criterion="entropy"), classes),
        (dtree.DecisionTreeRegressor(criterion="poisson"), values),
        (dtree.DecisionTreeRegressor(criterion="absolute_error", max_depth=5), values),
        (dtree.RandomForestClassifier(5), classes == 0),
        (dtree.RandomForestRegressor(5), values),
        (dtree.ExtraTreesClassifier(5), classes),
        (dtree.GradientBoostingClassifier(n_estimators=5), classes == 0),
        (dtree.HistGradientBoostingClassifier(max_iter=5), classes),
        (dtree.HistGradientBoostingRegressor(loss="poisson", max_iter=5), values),
        (dtree.AutoBoostClassifier(), classes == 0),
    ]:
        estimator.set_params(random_state=0, categorical_features=[2]).fit(X, y).save(file := io.BytesIO())
        digest.update(file.getvalue())
        digest.update(getattr(estimator, "predict_proba", estimator.predict)(X).tobytes())
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    hashes = {}
    for name in simd.AVAILABLE:
        simd.use(name)
        hashes[name] = fingerprint()
    if len(set(hashes.values())) > 1:
        sys.exit(f"The instruction sets disagree: {hashes}")
    print("instruction sets:", *hashes, file=sys.stderr)
    print(hashes["portable"])
