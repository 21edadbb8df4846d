import numpy as np
import pandas as pd
import pytest

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor, report

SMALL = {"max_depth": 3, "min_samples_leaf": 30}
KINDS = [DecisionTreeClassifier, DecisionTreeRegressor]


def sound(kind, seed=0, cut=0):
    """Rows with nothing wrong: some signal, some noise, and an amount in whole numbers that never repeats."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(1600, 3)), columns=["a", "b", "c"])
    X = X.assign(town=rng.choice(list("pqrs"), 1600), income=rng.choice(10**7, 1600, replace=False))
    y = X["a"] + X["b"] + rng.normal(size=1600)
    return X, (y > cut if "Classifier" in kind.__name__ else y)


def findings(model, X, y):
    model.fit(X[:1000], y[:1000])
    return {finding.kind: finding for finding in report(model, X[1000:], y[1000:]).findings}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(**SMALL),
        DecisionTreeRegressor(**SMALL),
        dtree.RandomForestClassifier(40, random_state=0),
        dtree.RandomForestRegressor(40, random_state=0),
        dtree.GradientBoostingClassifier(n_estimators=30),
        dtree.GradientBoostingRegressor(n_estimators=30),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_sound_model_raises_no_alarm(model, seed):
    assert findings(model, *sound(type(model), seed)) == {}


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_tree_overfits_and_has_thin_leaves(kind):
    found = findings(kind(), *sound(kind))
    assert set(found) - {"no_skill"} == {"overfitting", "thin_leaves"}
    assert ("100%" if kind is DecisionTreeClassifier else "1.00") in found["overfitting"].evidence
    assert f"{kind.__name__}CV" in found["overfitting"].next_step
    assert "thin_leaves" not in findings(kind(min_samples_leaf=5), *sound(kind))


@pytest.mark.parametrize("kind", [dtree.GradientBoostingClassifier, dtree.GradientBoostingRegressor])
def test_a_booster_that_runs_too_long_overfits(kind):
    assert "overfitting" in findings(kind(learning_rate=0.8, max_depth=5), *sound(kind))


@pytest.mark.parametrize("kind", [dtree.RandomForestClassifier, dtree.RandomForestRegressor])
def test_a_forest_of_pure_noise_has_no_skill(kind):
    X, y = sound(kind)
    assert set(findings(kind(30, random_state=0), X, y.to_numpy()[::-1])) == {"no_skill", "overfitting"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_made_from_the_target_is_named(kind):
    X, y = sound(kind)
    leak = np.where(y, "sent", None) if kind is DecisionTreeClassifier else np.exp(y)
    assert findings(kind(**SMALL), X.assign(refund=leak), y)["leak"].columns == ("refund",)


@pytest.mark.parametrize(("name", "step"), [("serial", 1), ("customer_id", 104_729)])
def test_a_numbered_identifier_is_harmless_only_while_unused(name, step):
    X, y = sound(DecisionTreeClassifier)
    X[name] = np.random.default_rng(0).permutation(len(X)) * step
    used, unused = (
        findings(DecisionTreeClassifier(max_depth=depth), X, y)["identifier"] for depth in (None, 1)
    )
    assert used.columns == unused.columns == (name,)
    assert (used.is_harmless, unused.is_harmless) == (False, True)
    assert used.next_step == f"Drop {name} and fit again."


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("declared", [None, ["email"]])
def test_an_identifier_in_text_is_named(declared):
    X, y = sound(DecisionTreeClassifier)
    X["email"] = [f"person{row}@example.org" for row in range(len(X))]
    found = findings(DecisionTreeClassifier(categorical_features=declared), X, y)["identifier"]
    assert found.columns == ("email",)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rare_class_is_named_with_its_count(class_weight):
    X, y = sound(DecisionTreeClassifier, cut=2.8)
    found = findings(DecisionTreeClassifier(class_weight=class_weight, **SMALL), X, y)
    assert f"{y[1000:].sum()} rows of 600" in found["imbalance"].evidence
    assert "True" in found["imbalance"].title
    assert "overfitting" not in found


def test_a_model_that_loses_to_the_guess_on_the_headline_score_is_never_passed_in_silence():
    X, y = sound(DecisionTreeClassifier, cut=1.7)
    weighted = DecisionTreeClassifier(max_depth=1, class_weight="balanced")
    assert set(findings(weighted, X, y)) == {"below_baseline"}

    rng = np.random.default_rng(0)
    claims = 100.0 * (rng.random(len(X)) < 0.05 + 0.25 * (X["a"] > 0))
    assert (
        "absolute_error"
        in findings(DecisionTreeRegressor(max_depth=1), X, claims)["below_baseline"].next_step
    )


def test_the_training_rows_are_recognised():
    X, y = sound(DecisionTreeClassifier)
    tree = DecisionTreeClassifier(**SMALL).fit(X[:800], y[:800])
    assert [finding.kind for finding in report(tree, X[:800], y[:800]).findings] == ["training_rows"]
    assert report(tree, X[800:], y[800:]).findings == []
