"""The models behind the committed files. `python -m tests.model.compatibility` writes a new version's folder.

A version's files are never written again: they stand for those that users already have.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import dtree
from dtree.model.container import VERSION
from dtree.table import read_training_data
from dtree.table.derived import Formula
from tests.model import deriving

N_ROWS = 300
N_PROBES = 24


def customers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(40, 12, N_ROWS).round(1),
            "plan": rng.choice(["basic", "plus", "pro", "équipe"], N_ROWS),
            "branch": [f"branch {number}" for number in rng.integers(20, size=N_ROWS)],
            "size": pd.Categorical(rng.choice(["S", "M", "L"], N_ROWS), ["S", "M", "L"], ordered=True),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=N_ROWS), "D"),
            "visits": rng.integers(5, size=N_ROWS),
        }
    )
    X = X.mask(rng.random(X.shape) < 0.1)
    effects = [
        X["age"].isna(),
        X["age"] > 45,
        X["plan"].isin(["plus", "équipe"]),
        X["branch"].str.endswith(("3", "7", "9"), na=False),
        X["size"] > "S",
        X["joined"] > "2025-01-01",
    ]
    return X, np.sum(effects, axis=0) + rng.normal(size=N_ROWS) / 4


def with_derived_columns(X, spend):
    data = read_training_data(X, spend, None, classify=False)
    formulas = [Formula((0, 5), "/"), Formula((0, 5), "*"), Formula((5, 0), "+", -0.25)]
    lookups = [deriving.lookup_of(data, (2,), spend > 2.5, 1), deriving.lookup_of(data, (1, 2), spend)]
    booster = dtree.HistGradientBoostingClassifier(max_iter=8, max_features=0.3, random_state=0)
    return deriving.fit(booster, X, spend > 2.5, formulas + lookups)[0]


def fitted_estimators(X, spend):
    tier = np.array(["low", "middle", "high"])[np.digitize(spend, [1.5, 3.5])]
    small = {"max_depth": 5, "random_state": 0}
    return {
        "regression_forest": dtree.RandomForestRegressor(3, **small).fit(X, spend),
        "median_tree": dtree.DecisionTreeRegressor(criterion="absolute_error", **small).fit(X, spend),
        "classes_forest": dtree.RandomForestClassifier(3, **small).fit(X, tier.astype(object)),
        "voting_forest": dtree.ExtraTreesClassifier(3, voting="hard", **small).fit(X, spend > 2.5),
        "classes_booster": dtree.HistGradientBoostingClassifier(max_iter=2, **small).fit(X, tier),
        "poisson_booster": dtree.HistGradientBoostingRegressor("poisson", max_iter=3).fit(X, abs(spend)),
        "two_class_booster": dtree.GradientBoostingClassifier(n_estimators=3, **small).fit(X, spend > 2.5),
        "derived_columns": with_derived_columns(X, spend),
        "weighted_votes": dtree.AdaBoostClassifier(n_estimators=4, random_state=0).fit(X, tier),
        "weighted_median": dtree.AdaBoostRegressor(n_estimators=3, random_state=0).fit(X, spend),
        "two_outputs_tree": dtree.DecisionTreeClassifier(**small).fit(
            X, np.c_[spend // 2, spend // 3].astype(int)
        ),
    }


def answers(model, rows):
    """What must stay the same for rows of raw values, as JSON holds it."""
    found = {"predictions": [np.asarray(model.predict_one(row)).tolist() for row in rows]}
    if hasattr(model, "classes_"):
        found["shares"] = [np.hstack(model.predict_proba_one(row)).tolist() for row in rows]
    if getattr(model, "model_", model).calibrator is not None:
        found["intervals"] = np.array(model.predict_interval(pd.DataFrame(rows))).tolist()
    return found


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"version_{VERSION}")
    folder.mkdir()
    X, spend = customers()
    rows = json.loads(X.head(N_PROBES).to_json(orient="records", date_format="iso"))
    expected = {"rows": rows}
    for name, estimator in fitted_estimators(X, spend).items():
        estimator.save(folder / f"{name}.dtree")
        expected[name] = answers(estimator, rows)
    lines = [f"{json.dumps(name)}: {json.dumps(part)}" for name, part in expected.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
