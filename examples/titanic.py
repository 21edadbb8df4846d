"""From a raw CSV file to rules, a report and SQL. Run it beside the Titanic passenger list, titanic.csv."""

import pandas as pd

import dtree

passengers = pd.read_csv("titanic.csv").sample(frac=1, random_state=0)
X, y = passengers.drop(columns="Survived"), passengers["Survived"]
tree = dtree.DecisionTreeClassifierCV(random_state=0).fit(X[:700], y[:700])
print(dtree.rules(tree))
dtree.report(tree, X[700:], y[700:]).save("report.html")
print(dtree.to_sql(tree, "passengers", dialect="sqlite"))
