"""Shows the variance of n bagged trees, rho sigma^2 + (1 - rho) sigma^2 / n, fall towards rho sigma^2.

sigma^2 is the variance of one tree's prediction over training sets and samples, and rho the correlation of
two trees of the same training set. Giving each tree fewer columns lowers rho.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1

from dtree import BaggingRegressor

N_SETS, N_TREES = 30, 50
X_test, _ = make_friedman1(200, random_state=N_SETS)
sizes = np.arange(1, N_TREES + 1)


def tree_predictions(share, seed):
    """Trees by test rows, for one training set."""
    bag = BaggingRegressor(n_estimators=N_TREES, max_features=share, random_state=seed)
    bag.fit(*make_friedman1(200, noise=1, random_state=seed))
    members = zip(bag.estimators_, bag.estimators_features_, strict=True)
    return [tree.predict(X_test[:, columns]) for tree, columns in members]


figure, panel = plt.subplots(figsize=(7, 4.5), layout="constrained")
correlations = {}
for share in 1.0, 0.6, 0.3:
    predictions = np.array([tree_predictions(share, seed) for seed in range(N_SETS)])
    variances = (predictions.cumsum(axis=1) / sizes[:, None]).var(axis=0, ddof=1).mean(axis=1)
    sigma2 = predictions.var(axis=0, ddof=1).mean()
    rho = correlations[share] = (N_TREES * variances[-1] / sigma2 - 1) / (N_TREES - 1)
    (line,) = panel.plot(sizes, variances, label=rf"{share:.0%} of the columns: $\rho$ = {rho:.3f}")
    panel.axhline(rho * sigma2, color=line.get_color(), linestyle=":")
panel.set(title=r"Averaging removes all variance but $\rho\sigma^2$ (dotted)", xscale="log", yscale="log")
panel.set(xlabel="trees", ylabel="variance of the prediction")
panel.legend()
plt.show()
