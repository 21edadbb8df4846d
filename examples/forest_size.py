"""Draws test and out-of-bag accuracy against the number of trees, for three values of max_features."""

import warnings

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from dtree import RandomForestClassifier

X_train, X_test, y_train, y_test = train_test_split(
    *load_digits(return_X_y=True), test_size=0.5, random_state=0
)
sizes = [1, 5, 10, 50, 200]

figure, panel = plt.subplots(figsize=(7, 4.5), layout="constrained")
for name, max_features in {"all columns": None, "a third": 1 / 3, "square root": "sqrt"}.items():
    forest = RandomForestClassifier(
        max_features=max_features, oob_score=True, warm_start=True, random_state=0
    )
    test, out_of_bag = [], []
    for size in sizes:
        with warnings.catch_warnings():
            # With few trees, some rows are in every bag. They are left out of the score.
            warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
            forest.set_params(n_estimators=size).fit(X_train, y_train)
        test.append(forest.score(X_test, y_test))
        out_of_bag.append(forest.oob_score_)
    (line,) = panel.plot(sizes, test, "o-", label=f"{name}: test")
    panel.plot(sizes, out_of_bag, "x--", color=line.get_color(), label=f"{name}: out of bag")
panel.set(title="Forests on handwritten digits", xlabel="trees", ylabel="accuracy", xscale="log")
panel.set_xticks(sizes, map(str, sizes))
panel.legend()
plt.show()
