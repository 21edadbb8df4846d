import re
import runpy
from html import escape
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import is_classifier

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor, report
from tests.explaining.frames import HOSTILE, LEARNERS, customers, fitted, graded, hostile, reloaded

plt.switch_backend("agg")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), {}, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize("name", LEARNERS)
def test_scores_are_scikit_learns_for_every_learner_and_its_file(name):
    model, X, y = fitted(name)
    made, predicted = report(model, X, y), model.predict(X)
    if LEARNERS[name][1]:
        ours, commonest = [metrics.accuracy_score, metrics.balanced_accuracy_score], max(y, key=list(y).count)
        guesses = [np.full(len(y), commonest)] * 2
    else:
        ours = [metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score]
        guesses = [np.full(len(y), guess) for guess in (np.median(y), y.mean(), y.mean())]
    for score, metric, guess in zip(made.scores, ours, guesses, strict=False):
        assert (score.model, score.baseline) == pytest.approx((metric(y, predicted), metric(y, guess)))
    falls = dtree.permutation_importance(model, X, y, random_state=0).importances_mean
    assert [each.column for each in made.importances] == X.columns[np.argsort(-falls, kind="stable")].tolist()
    assert report(reloaded(model), X, y).html == made.html


def test_a_weighted_median_gets_a_report_too():
    X, y = customers()
    assert "simplified summary" in report(dtree.AdaBoostRegressor(n_estimators=5).fit(X, y), X, y).html


def test_the_page_counts_mistakes_and_tests_each_rule():
    X, y = customers(600)
    y = graded(y)
    tree = DecisionTreeClassifier(max_leaf_nodes=6).fit(X[:400], y[:400])
    html, predicted = report(tree, X[400:], y[400:]).html, tree.predict(X[400:])
    cells = re.findall(r'<td (?:style="background[^>]*|class="zero")>(\d+)<', html)
    assert list(map(int, cells)) == metrics.confusion_matrix(y[400:], predicted).ravel().tolist()
    records = np.array(re.findall(r">right for (\d+) of (\d+)<", html), int)
    assert records.sum(axis=0).tolist() == [np.sum(predicted == y[400:]), 200]


def test_the_saved_page_is_self_contained_and_users_text_stays_text(tmp_path):
    X, y = hostile()
    made = report(DecisionTreeClassifier().fit(X[:300], y[:300]), X[300:], y[300:])
    made.save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert not page.attributes.keys() & {"src", "href"}
    assert "url(" not in html
    assert {HOSTILE[0], HOSTILE[1], HOSTILE[2], f"Predicting {HOSTILE[0]}"} <= set(page.texts)
    assert Page(made._repr_html_()).attributes["srcdoc"] == html


def test_printing_gives_plain_text_with_every_part():
    model, X, y = fitted("RandomForestClassifier")
    text = str(report(model, X, y, title="Churn"))
    assert text.startswith("Churn\nAn ensemble of 8 trees, tested on 200 rows")
    assert all(part in text for part in ("Baseline", "Findings", "shuffled", "IF  "))
    assert "</" not in text


@pytest.mark.parametrize(
    ("kind", "trained", "tested"),
    [
        (DecisionTreeClassifier, "aaaa", "aaaa"),
        (DecisionTreeClassifier, "aabb", "aaaa"),
        (DecisionTreeClassifier, "aabb", "abcc"),
        (DecisionTreeClassifier, "abcdefghijkl", "abcdefghijkl"),
        (DecisionTreeClassifier, "abcdefghijkl", "bacdefghijkl"),
        (DecisionTreeRegressor, [0, 0, 0, 0], [0, 0, 0, 0]),
        (DecisionTreeRegressor, [5, 5, 5, 5], [1, 2, 3, 4]),
        (DecisionTreeRegressor, [1, 2, 3, 4], [7, 7, 7, 7]),
    ],
)
def test_degenerate_targets_give_a_page_without_nonsense(kind, trained, tested):
    X = np.tile(np.arange(len(trained)), 10)[:, None]
    made = report(kind().fit(X, list(trained) * 10), X, list(tested) * 10)
    assert not re.search(r"\b(nan|inf)\b", made.html + str(made))


@pytest.mark.parametrize(
    "container", [lambda Y: Y, pd.DataFrame.to_numpy, lambda Y: Y.to_numpy().tolist(), pl.from_pandas]
)
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=3),
        DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
        dtree.RandomForestClassifier(5, voting="hard", random_state=0),
        dtree.RandomForestRegressor(5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_each_of_several_outputs_gets_its_own_report(model, container):
    X, y = customers(300)
    classifies = is_classifier(model)
    Y = pd.DataFrame(
        {"grade": graded(y), "top": graded(-y + 5, 2)} if classifies else {"up": y, "log": np.exp(y)}
    )
    made = report(model.fit(X[:200], Y[:200]), X[200:], container(Y[200:]))
    metric = metrics.accuracy_score if classifies else metrics.mean_absolute_error
    for each, name, predicted in zip(made, Y, model.predict(X[200:]).T, strict=True):
        assert each.scores[0].model == pytest.approx(metric(Y[name][200:], predicted))
        assert each.title in made.html
        assert str(each) in str(made)
    if hasattr(container(Y), "columns"):
        assert [each.title for each in made] == [f"Predicting {name}" for name in Y]


def test_an_output_is_not_said_to_overfit_because_another_is_easy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    Y = np.column_stack([100 * np.sign(X[:, 0]), X[:, 0] + 2 * rng.normal(size=4000)])
    _, noisy = report(DecisionTreeRegressor(max_depth=2).fit(X[:2000], Y[:2000]), X[2000:], Y[2000:])
    assert noisy.findings == []


def test_the_page_shortens_long_rules_and_folds_the_exact_ones_away():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice([f"town {n}" for n in range(30)], 900), "income": rng.random(900)})
    y = X["town"].str[-1].isin(list("13579")) + X["income"]
    made = report(DecisionTreeRegressor(max_depth=2).fit(X[:600], y[:600]), X[600:], y[600:])
    table, exact = made.html.partition("<svg xmlns")[0].split("<details>")
    assert "or 11 others" in table
    assert not re.search(r"[≤;] 0\.\d{8}", table)
    assert all(escape(phrase.test.removeprefix("<=")) in exact for phrase in made.rules[0].phrases)


def test_what_cannot_be_judged_is_refused():
    tree = DecisionTreeRegressor().fit([[0], [1]], [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="y has 1 outputs"):
        report(tree, [[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="at least 2 rows"):
        report(tree.fit([[0], [1]], [0, 1]), [[0]], [0])
    for unit in 1e-200, 1e200:
        with pytest.raises(ValueError, match="another unit"):
            report(tree.fit([[0], [1]], [0, unit]), [[0], [1]], [unit, 0])


@pytest.mark.filterwarnings("ignore:These columns are ignored")
def test_eight_lines_go_from_a_raw_file_to_rules_a_report_and_sql(tmp_path, monkeypatch, capsys):
    script = Path(__file__).resolve().parents[2] / "examples" / "titanic.py"
    assert sum(map(bool, script.read_text().splitlines()[1:])) <= 8
    X, y = customers(891)
    names = [f"Passenger, Mr. {row}" for row in range(len(X))]
    X.assign(Name=names, Survived=(y > 2.5) * 1).to_csv(tmp_path / "titanic.csv", index=False)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert re.search("IF .*THEN .*SELECT", capsys.readouterr().out, re.DOTALL)
    assert "Name looks like an identifier" in Path("report.html").read_text(encoding="utf-8")
