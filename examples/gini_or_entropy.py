"""Draws the two impurities, and how little the choice between them matters on five data sets."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn import datasets
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from dtree import DecisionTreeClassifier, entropy, gini_impurity

data_sets = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "digits": datasets.load_digits(return_X_y=True),
    "two moons": datasets.make_moons(500, noise=0.3, random_state=0),
}
folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
nodes = [["cat"] * cats + ["dog"] * (50 - cats) for cats in range(51)]

figure, (curves, accuracy) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=[2, 3], layout="constrained")
for shift, criterion, impurity in [(-0.1, "gini", gini_impurity), (0.1, "entropy", entropy)]:
    curves.plot(np.linspace(0, 1, len(nodes)), [impurity(node) for node in nodes], label=criterion)
    tree = DecisionTreeClassifier(criterion=criterion)
    scores = np.array([cross_val_score(tree, X, y, cv=folds) for X, y in data_sets.values()])
    accuracy.errorbar(np.arange(len(scores)) + shift, scores.mean(axis=1), scores.std(axis=1), fmt="o")
curves.set(title="Two classes", xlabel="share of the first class", ylabel="impurity")
curves.legend()
accuracy.set(title="Mean and standard deviation over ten folds", ylabel="accuracy")
accuracy.set_xticks(range(len(data_sets)), list(data_sets))
plt.show()
