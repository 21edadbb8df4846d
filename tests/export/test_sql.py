import io
import math
import sqlite3
from contextlib import closing
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtree
from dtree.export import sql, sql_trees
from dtree.export.sql_dialects import DIALECTS
from tests.export.databases import connect
from tests.export.samples import (
    EXTREMES,
    FORMULAS,
    HOSTILE,
    LEARNERS,
    assert_predicts,
    customers,
    deriving_memoriser,
    every_lookup,
    fitted,
    hostile,
    memoriser,
    operands,
)
from tests.model import deriving

TYPES = {"town": "text", "size": "text", "code": "integer", "member": "boolean", "joined": "timestamp"}


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with connect(request.param) as database:
        yield database


def store_customers(database, X, kind=None):
    def stored(name, value):
        if pd.isna(value):
            return None
        return str(value) if kind or name == "joined" else int(value) if name == "code" else value

    database.store(
        {n: (kind or TYPES.get(n, "double precision"), [stored(n, v) for v in X[n].tolist()]) for n in X}
    )


def assert_reads(database, training, kind, values, meant=None):
    """Stores `values` in a column of this SQL type, and compares with what the model makes of them."""
    tree = memoriser(pd.DataFrame({"a": training}))
    database.store({"a": (kind, values)})
    X = pd.DataFrame({"a": pd.Series(values if meant is None else meant, dtype=object)})
    assert_predicts(tree, X, database.predict(tree))


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_query_gives_the_models_answer(database, learner):
    X, _ = customers(150, seed=1)
    store_customers(database, X)
    assert_predicts(fitted(learner), X, database.predict(fitted(learner)))


def test_a_table_of_nothing_but_text_gives_the_same_answer(database):
    X, _ = customers(150, seed=1)
    store_customers(database, X, "text")
    assert_predicts(fitted("tree of values"), X, database.predict(fitted("tree of values")))


def test_nan_is_missing_and_infinities_are_extremes(database):
    values = [None, math.nan, math.inf, -math.inf, 0.0, 1.0, 3.0, 1e308, -1e308]
    assert_reads(database, [math.nan, 0, 1, 3, math.inf, -math.inf], "double precision", values)
    assert_reads(database, [0, 0, 0, 1, 3], "double precision", values)


def test_numbers_stored_as_text_are_read_with_blanks_and_spaces(database):
    values = ["", "  ", " 2 ", "\t-1.5e0\n", "NaN", "NA", "null", "True", "false", "+.5", "10", "-inf", None]
    assert_reads(database, [math.nan, -9, -2, 0, 0.5, 1, 2, 10], "text", values)


@pytest.mark.parametrize("training", [[1, 2], pd.to_datetime(["2021-01-01", "2022-01-01"])])
def test_text_that_cannot_be_read_stops_the_query(database, training):
    database.store({"a": ("text", ["12 apples"])})
    with pytest.raises(Exception, match="12 apples"):
        database.predict(memoriser(pd.DataFrame({"a": training})))


def test_neighbouring_doubles_stay_apart(database):
    values = np.random.default_rng(0).normal(size=40) * 10.0 ** np.arange(-20, 20)
    values = np.concatenate([values, np.nextafter(values, np.inf), [0.1, 0.3]]).tolist()
    assert_reads(database, values, "double precision", [*values, 0.2])


def test_a_four_byte_float_is_read_exactly(database):
    values = np.float32([0.1, 0.2, 0.3]).tolist()
    assert_reads(database, [*values, 0.1, 0.2, 0.3], "real", values)


def test_large_integers_stay_apart(database):
    values = [2**60 + step for step in range(5)]
    assert_reads(database, values, "bigint", [*values, 0, None])
    assert_reads(database, pd.Categorical(values), "bigint", [*values, 0, None])


def test_levels_match_apart_from_case_and_outer_spaces(database):
    levels = [None, "Oslo", "bath", "BATH", "New York", "École", "NA", "007", "İzmir", "Izmir"]
    typed = [
        " oslo\t",
        "\u2003Oslo\f\u202f",
        "OSLO",
        " BATH ",
        "Bath",
        "new\xa0york",
        "New  York",
        "ÉCOLE",
        "école",
        "E\u0301cole",
    ]
    assert_reads(database, levels, "text", [*levels, *typed, "", " ", "7", "Paris", "na"])


def test_levels_are_found_whatever_type_stores_them(database):
    assert_reads(database, [None, "007", "012", "x"], "integer", [7, 12, 5, None])
    assert_reads(database, pd.Categorical([None, 1, 2.5, 30]), "numeric(5, 2)", [1.0, 2.5, 30.0, 4.0])
    assert_reads(database, pd.Categorical([None, 1, 2, 30]), "text", [" 1", "2.0", "030", "many", ""])
    assert_reads(database, pd.Categorical([None, True, False]), "boolean", [True, False, None])
    assert_reads(database, [None, "TRUE", "FALSE"], "boolean", [True, False, None])


def test_dates_are_read_to_the_microsecond_in_any_zone(database):
    stamps = ["2021-04-01", "2021-04-03", "2021-04-03 07:30:00", "2021-04-03 09:30:00", "1950-01-01"]
    stamps += ["2021-04-03 09:30:59.999998", "2021-04-03 09:30:59.999999", "2021-04-03 09:31:00", None]
    zoned = ["2021-04-03T09:30+02:00", "2021-04-03 09:30:59.999999Z", "2021-04-03 04:30:00.5-05:00"]
    assert_reads(database, stamps, "text", [*stamps, *zoned, " 2021-04-03T09:30 ", "2021-04", "", "NaT"])
    assert_reads(database, stamps, "timestamp", stamps)
    assert_reads(database, stamps, "timestamptz", zoned)
    assert_reads(database, stamps, "date", ["2021-04-02", "2021-04-03", "2021-04-04", "9999-12-31"])


def test_durations_are_read_or_refused_by_name(database):
    spans = [timedelta(hours=hours) for hours in (-30, -1, 0, 1.5, 26, 1000)]
    if database.dialect == "sqlite":
        with pytest.raises(ValueError, match="'a' holds durations"):
            assert_reads(database, spans, "text", ["01:30:00"])
    else:
        assert_reads(database, spans, "interval", [*spans, None])
        assert_reads(database, spans, "text", [*map(str, spans), *map(str, pd.to_timedelta(spans))])


def test_names_levels_and_labels_stay_text(database):
    tree, X = hostile()
    database.store({name: ("text", X[name].tolist()) for name in X}, table=HOSTILE[1])
    assert [label for (label,) in database.predict(tree, HOSTILE[1])] == HOSTILE


def test_a_column_that_the_table_lacks_is_an_error(database):
    database.store({"other": ("text", ["x"])})
    with pytest.raises(Exception, match="town"):
        database.predict(memoriser(pd.DataFrame({"town": ["town", "village"]})))


def test_a_tree_hundreds_deep_runs(database):
    X = pd.DataFrame({"a": np.arange(400.0)})
    tree = dtree.DecisionTreeClassifier().fit(X, np.arange(400) % 2)
    assert tree.get_depth() > 300
    database.store({"a": ("double precision", X["a"].tolist())})
    assert_predicts(tree, X, database.predict(tree))


def test_a_tree_too_bushy_to_nest_runs(database, monkeypatch):
    monkeypatch.setattr(sql_trees, "MAX_NESTING", 2)
    test_the_query_gives_the_models_answer(database, "tree of values")


def test_old_sqlite_parses_the_deepest_nesting():
    X = pd.DataFrame({"a": [*range(2**13), math.nan]})
    forest = dtree.RandomForestRegressor(2, bootstrap=False).fit(X, -np.arange(len(X)))
    with connect("sqlite") as database:
        database.store({"a": ("real", X["a"][::50].tolist())})
        assert_predicts(forest, X[::50], database.predict(forest))


def test_over_a_thousand_trees_add_up(database):
    X = pd.DataFrame({"a": np.arange(20.0)})
    forest = dtree.RandomForestRegressor(1100, max_depth=1, random_state=0).fit(X, X["a"] / 7)
    database.store({"a": ("double precision", X["a"].tolist())})
    assert [value for (value,) in database.predict(forest)] == forest.predict(X).tolist()


def test_hundreds_of_classes_are_compared(database):
    X = pd.DataFrame({"a": np.arange(300.0)})
    forest = dtree.RandomForestClassifier(2, random_state=0).fit(X, np.arange(300) // 2)
    database.store({"a": ("double precision", X["a"].tolist())})
    assert_predicts(forest, X, database.predict(forest))


@given(st.floats(allow_nan=False).filter(lambda number: number == 0 or abs(number) > 1e-250))
def test_a_constant_keeps_every_bit(database, number):
    constant = DIALECTS[database.dialect].real(number)
    assert database.connection.execute(f"SELECT CAST({constant} AS double precision)").fetchone() == (number,)


def test_the_result_has_the_kept_columns_and_a_prediction():
    file = io.BytesIO()
    dtree.DecisionTreeRegressor().fit([[1], [3]], [10, 20]).save(file)
    query = dtree.to_sql(dtree.load(io.BytesIO(file.getvalue())), ("main", "t"), keep=["x0", "feature_0"])
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 'key' AS x0, 3 AS feature_0")
        assert pd.read_sql(query, connection).to_dict("list") == {
            "x0": ["key"],
            "feature_0": [3],
            "prediction": [20],
        }


def test_what_cannot_be_written_is_refused(monkeypatch):
    forest = fitted("forest of values")
    with pytest.raises(ValueError, match="'sqlite', not 'oracle'"):
        dtree.to_sql(forest, "t", "oracle")
    with pytest.raises(TypeError, match="name of a table"):
        dtree.to_sql(forest, customers()[0])
    with pytest.raises(ValueError, match="keep names 'Prediction'"):
        dtree.to_sql(forest, "t", keep=["Prediction"])
    with pytest.raises(ValueError, match="NUL"):
        dtree.to_sql(memoriser(pd.DataFrame({"a\0": [1, 2]})), "t")
    with pytest.raises(ValueError, match="'a' and 'A'"):
        dtree.to_sql(memoriser(pd.DataFrame({"a": [0, 0, 1], "A": [0, 1, 0]})), "t")
    monkeypatch.setattr(sql, "MAX_SPLITS", 20)
    for model in (forest, fitted("tree of values")):
        with pytest.raises(ValueError, match=r"more than 20 splits.*max_leaf_nodes"):
            dtree.to_sql(model, "t")


def store_homes(database, X):
    kinds = {"rooms": "integer", "people": "integer", "age": "double precision", "noise": "double precision"}
    values = X.astype({"rooms": "Int64", "people": "Int64"}).astype(object).where(X.notna(), None)
    database.store({name: (kinds.get(name, "text"), values[name].tolist()) for name in X})


@pytest.mark.parametrize("kind", deriving.KINDS)
def test_derived_columns_give_the_models_answer_in_the_tables_order(database, kind):
    model, X = deriving.fitted(kind)[0], deriving.homes(150, seed=1)[0]
    store_homes(database, X)
    assert_predicts(
        model, X, database.connection.execute(dtree.to_sql(model, "t", database.dialect)).fetchall()
    )


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_stops_no_query_and_is_missing_where_it_is_not_finite(database, formula):
    X = operands(EXTREMES)
    tree = deriving_memoriser(X, FORMULAS[formula])
    database.store({name: ("double precision", X[name].tolist()) for name in X})
    assert_predicts(tree, X, database.predict(tree))


@pytest.mark.parametrize("formula", ["a times b", "a over b"])
def test_whole_numbers_are_not_rounded_and_do_not_overflow_in_a_formula(database, formula):
    X = operands([0, 1, 2, 7, -3, 2**40])
    tree = deriving_memoriser(X, FORMULAS[formula])
    database.store({name: ("bigint", X[name].tolist()) for name in X})
    assert_predicts(tree, X, database.predict(tree))


def test_a_lookup_finds_every_entry_and_its_default(database):
    trees, X = every_lookup()
    store_homes(database, X)
    for tree in trees:
        assert_predicts(tree, X, database.predict(tree))


def test_too_many_keys_are_refused(monkeypatch):
    monkeypatch.setattr(sql, "MAX_KEYS", 50)
    with pytest.raises(ValueError, match="more than 50 levels"):
        dtree.to_sql(deriving.fitted("values")[0], "t")


def test_a_boosters_classes_each_have_the_limit_of_trees(monkeypatch):
    monkeypatch.setattr(sql, "MAX_TREES", 4)
    assert dtree.to_sql(fitted("boosted classes"), "t").startswith("WITH")
    with pytest.raises(ValueError, match="more than 4 trees"):
        dtree.to_sql(fitted("boosted values"), "t")


def test_autoboost_gives_its_own_answer():
    model, X = deriving.autoboost(), deriving.homes(150, seed=1)[0]
    assert len(set(map(type, model.model_.schema.derived))) == 2
    with connect("sqlite") as database:
        store_homes(database, X)
        assert_predicts(model, X, database.predict(model))
