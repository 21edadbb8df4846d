"""Draws what a shallow and a deep tree make of three overlapping classes."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.datasets import make_blobs
from sklearn.model_selection import train_test_split

from dtree import DecisionTreeClassifier

X, y = make_blobs(1200, centers=[[-1.6, 0], [1.6, 0], [0, 2.6]], cluster_std=1.15, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=400, random_state=0)
grid = np.stack(np.meshgrid(*np.linspace(X.min(axis=0), X.max(axis=0), 300).T), axis=-1)
colours = ListedColormap(["tab:blue", "tab:orange", "tab:green"])

figure, panels = plt.subplots(1, 2, figsize=(10, 4.5), sharey=True, layout="constrained")
for panel, depth in zip(panels, [2, 10], strict=True):
    tree = DecisionTreeClassifier(max_depth=depth).fit(X_train, y_train)
    regions = tree.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    panel.pcolormesh(grid[..., 0], grid[..., 1], regions, cmap=colours, alpha=0.25)
    panel.scatter(*X_train.T, c=y_train, cmap=colours, s=12)
    scores = f"{tree.score(X_train, y_train):.0%} right in training, {tree.score(X_test, y_test):.0%} in test"
    panel.set(title=f"Depth {depth}: {scores}", xlabel="first column")
panels[0].set(ylabel="second column")
plt.show()
