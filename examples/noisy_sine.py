"""Draws regression trees on a noisy sine: too shallow, too deep, and pruned by cross-validation."""

import matplotlib.pyplot as plt
import numpy as np

from dtree import DecisionTreeRegressor, DecisionTreeRegressorCV

rng = np.random.default_rng(0)
X = rng.uniform(0, 2 * np.pi, (300, 1))
y = np.sin(X[:, 0]) + rng.normal(scale=0.25, size=len(X))
grid = np.linspace(0, 2 * np.pi, 1000)
trees = {
    "Depth 2": DecisionTreeRegressor(max_depth=2),
    "Cross-validated": DecisionTreeRegressorCV(),
    "Depth 10": DecisionTreeRegressor(max_depth=10),
}

figure, panels = plt.subplots(1, 3, figsize=(12, 3.8), sharey=True, layout="constrained")
for panel, (name, tree) in zip(panels, trees.items(), strict=True):
    predicted = tree.fit(X, y).predict(grid[:, None])
    error = np.mean((predicted - np.sin(grid)) ** 2)
    panel.scatter(X, y, s=8, color="silver", label="training rows")
    panel.plot(grid, np.sin(grid), "k--", linewidth=1, label="sine")
    panel.plot(grid, predicted, label="tree")
    panel.set(title=f"{name}: {tree.get_n_leaves()} leaves, error {error:.3f}", xlabel="x")
panels[0].set(ylabel="y")
panels[0].legend()
plt.show()
