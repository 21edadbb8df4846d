"""Draws the cross-validated loss of every pruned subtree, and the trees that the two rules choose."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1

from dtree import DecisionTreeRegressor, DecisionTreeRegressorCV

X, y = make_friedman1(1000, noise=3, random_state=0)
trees = {rule: DecisionTreeRegressorCV(rule=rule).fit(X, y) for rule in ("min", "1se")}
results = trees["min"].cv_results_
leaves, loss, error = results["leaves"], results["mean_loss"], results["standard_error"]
path = DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
training_loss = path.impurities[path.ccp_alphas.searchsorted(results["alpha"], side="right") - 1]

figure, panel = plt.subplots(figsize=(7, 4.5), layout="constrained")
panel.plot(leaves, loss, label="cross-validation, with one standard error")
panel.fill_between(leaves, loss - error, loss + error, alpha=0.2)
panel.plot(leaves, training_loss, color="grey", label="training")
for (rule, tree), colour in zip(trees.items(), ["tab:green", "tab:red"], strict=True):
    label = f'rule="{rule}": {tree.get_n_leaves()} leaves at alpha {tree.ccp_alpha_:.2f}'
    panel.axvline(tree.get_n_leaves(), color=colour, linestyle="--", label=label)
panel.set(title="The pruning curve", xlabel="leaves", ylabel="mean squared error", xscale="log")
panel.legend(loc="upper right")
plt.show()
