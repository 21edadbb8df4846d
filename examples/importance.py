"""Draws how a column of pure noise fools impurity importance, but not permutation importance."""

import matplotlib.pyplot as plt
import numpy as np

from dtree import RandomForestClassifier, permutation_importance

rng = np.random.default_rng(0)
names = ["member", "visits", "rating", "noise"]
X = np.column_stack([rng.integers([2, 8, 5], size=(4000, 3)), rng.random(4000)])
y = X[:, :3] @ [2.5, 0.5, 0.4] + rng.logistic(size=len(X)) > 3.8
X_train, X_test, y_train, y_test = X[:2000], X[2000:], y[:2000], y[2000:]

forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)
shuffled = {
    "Permutation, on test rows": permutation_importance(forest, X_test, y_test, random_state=0),
    "Permutation, out of bag": permutation_importance(forest, X_train, y_train, oob=True, random_state=0),
}

colours = ["tab:red" if name == "noise" else "tab:blue" for name in names]
figure, (first, *others) = plt.subplots(1, 3, figsize=(11, 3), sharey=True, layout="constrained")
first.barh(names, forest.feature_importances_, color=colours)
first.set(title="Impurity", xlabel="share of the decrease")
first.invert_yaxis()
for panel, (title, result) in zip(others, shuffled.items(), strict=True):
    panel.barh(names, result.importances_mean, xerr=result.importances_std, color=colours)
    panel.axvline(0, color="black", linewidth=0.8)
    panel.set(title=title, xlabel="fall in accuracy")
plt.show()
