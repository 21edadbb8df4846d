"""Fits a small tree and a forest on the breast cancer data that scikit-learn ships, and writes a report."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from dtree import DecisionTreeClassifier, RandomForestClassifier, explain, export_text, report

data = load_breast_cancer()
X, y, names = data.data, data.target_names[data.target], data.feature_names
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

tree = DecisionTreeClassifier(max_leaf_nodes=4).fit(X_train, y_train)
print(f"A tree of four leaves, with test accuracy {tree.score(X_test, y_test):.3f}:\n")
print(export_text(tree, feature_names=names, show_weights=True))

forest = RandomForestClassifier(n_estimators=200, oob_score=True, random_state=0).fit(X_train, y_train)
print("A forest of 200 trees:\n")
print(f"  test accuracy        {forest.score(X_test, y_test):.3f}")
print(f"  out-of-bag accuracy  {forest.oob_score_:.3f}")

print("\nIts top features:\n")
for importance, name in sorted(zip(forest.feature_importances_, names, strict=True))[::-1][:5]:
    print(f"  {importance:.3f}  {name}")

print(f"\nIts answer for one patient:\n\n{explain(forest, X_test[0], feature_names=names)}")

report(tree, X_test, y_test, title="Diagnosing breast tumours", feature_names=names).save("report.html")
print("\nOpen report.html for the tree's scores, mistakes, rules and picture.")
