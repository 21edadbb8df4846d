"""Draws training and test loss against the rounds of boosting, for three learning rates."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from dtree import HistGradientBoostingRegressor

X_train, X_test, y_train, y_test = train_test_split(
    *make_friedman1(3000, noise=2, random_state=0), test_size=0.5, random_state=0
)
rounds = np.arange(1, 1001)

figure, panel = plt.subplots(figsize=(7, 4.5), layout="constrained")
for rate in 1, 0.1, 0.01:
    booster = HistGradientBoostingRegressor(learning_rate=rate, max_iter=len(rounds), max_leaf_nodes=6)
    booster.fit(X_train, y_train)
    training, test = (
        [np.mean((predicted - y) ** 2) for predicted in booster.staged_predict(X)]
        for X, y in ((X_train, y_train), (X_test, y_test))
    )
    (line,) = panel.plot(rounds, test, label=f"rate {rate}: test, best {min(test):.1f}")
    panel.plot(rounds, training, "--", color=line.get_color(), label=f"rate {rate}: training")
panel.set(title="Smaller steps need more rounds, and overfit less", xscale="log", ylim=0)
panel.set(xlabel="rounds", ylabel="mean squared error")
panel.legend()
plt.show()
