"""A model as one SELECT statement."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from dtree.export.skeleton import (
    Skeleton,
    addends_of,
    answers_of,
    derived_among,
    exportable,
    levels_asked,
    prediction_names,
)
from dtree.export.sql_derived import Step, deriving_steps
from dtree.export.sql_dialects import DIALECTS, Dialect, quoted
from dtree.export.sql_inputs import read_column
from dtree.export.sql_trees import CaseWriter
from dtree.model import Model
from dtree.model.links import TWO_CLASS_LINKS
from dtree.table.derived import Lookup

# DuckDB, the hungriest, takes about 0.3 ms and 12 kB a split to plan the query.
MAX_SPLITS = 200_000
MAX_TREES = 10_000
MAX_KEYS = 2_000_000
# PostgreSQL allows 1,664 columns in a step, and a column of the model takes two.
MAX_WIDTH = 1_600


def to_sql(model: Any, table: str | Sequence[str], dialect: str = "sqlite", keep: Iterable[str] = ()) -> str:
    """A SELECT that gives a `prediction` for each row of a table or view that has the model's columns.

    `table` is a name, or a tuple such as `("sales", "homes")` for one in a schema. `dialect` is "sqlite",
    "duckdb" or "postgresql". `keep` names columns to return beside the prediction, such as a key. Several
    outputs are `prediction_0`, `prediction_1`...

    >>> import sqlite3
    >>> from dtree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE readings AS SELECT 'A7' AS id, 8.5 AS feature_0")
    >>> database.execute(to_sql(tree, "readings", keep=["id"])).fetchall()
    [('A7', 'high')]
    >>> database.close()
    """
    model = exportable(model)
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(map(repr, DIALECTS))}, not {dialect!r}.")
    speech = DIALECTS[dialect]
    kept = [keep] if isinstance(keep, str) else list(keep)
    outputs = prediction_names(model)
    if clashes := [name for name in kept if str(name).lower() in outputs]:
        raise ValueError(f"keep names {clashes[0]!r}, which is also the name of the result. Leave it out.")
    asked = levels_asked(model)
    derived = derived_among(model.schema, asked)
    own = {index: codes for index, codes in asked.items() if index not in derived}
    _check_names([model.schema.columns[index].name for index in own], speech)
    n_keys = sum(len(each.keys) for each in derived.values() if isinstance(each, Lookup))
    _refuse_past(MAX_KEYS, n_keys, "levels and pairs of levels to look up")
    _refuse_past(MAX_TREES, len(model.trees) * model.trees[0].width // model.n_scores, "trees in one sum")
    _refuse_past(MAX_WIDTH, 2 * len(asked) + model.n_scores + len(kept), "columns in one step")

    steps = [*map(Step, _reading_steps(model, speech, own))]
    steps += deriving_steps(speech, [f"x{index}" for index in own], derived)
    if len(model.trees) == 1:
        predictions = _predictions_of_tree(model, speech)
    else:
        steps += map(Step, _adding_steps(model, speech, [f"x{index}" for index in asked]))
        predictions = _predictions_of_scores(model, speech)

    # Unqualified, a name that SQLite does not know would be read as a string.
    carried = {f"k{i}": f"source.{quoted(str(name))}" for i, name in enumerate(kept)}
    result = [f"k{i} AS {quoted(str(name))}" for i, name in enumerate(kept)]
    result += [f"{prediction} AS {name}" for prediction, name in zip(predictions, outputs, strict=True)]
    return _statement(speech, _table_name(table), carried, steps, result)


def _statement(
    dialect: Dialect, table: str, carried: dict[str, str], steps: list[Step], result: list[str]
) -> str:
    """`carried` names expressions on the table that every step passes on."""

    def select(columns: list[str], source: str) -> str:
        return "  SELECT\n    " + ",\n    ".join(columns or ["1"]) + f"\n  FROM {source}"

    names = [f"dtree_step_{number}" for number in range(1, len(steps) + 1)]
    ending = ""
    if not dialect.joins_keep_order and any(step.join for step in steps):
        carried, ending = carried | {"place": "row_number() OVER ()"}, f" ORDER BY {names[-1]}.place"
    definitions, passed = [], [f"{expression} AS {name}" for name, expression in carried.items()]
    for step, (source, name) in zip(steps, pairwise([f"{table} AS source", *names]), strict=True):
        definitions.append(
            f"{name} AS (\n{select(passed + step.columns, source + step.join)} {dialect.barrier}\n)"
        )
        passed = list(carried)
    return "WITH " + ", ".join(definitions) + "\n" + select(result, names[-1]).lstrip() + ending


def _table_name(table: str | Sequence[str]) -> str:
    parts: Sequence[Any] = table if isinstance(table, tuple | list) else [table]
    if not parts or not all(isinstance(part, str) and part for part in parts):
        raise TypeError("table must be the name of a table, or a tuple such as ('schema', 'table').")
    return ".".join(map(quoted, parts))


def _check_names(names: list[str], dialect: Dialect) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        other = seen.setdefault(dialect.name_key(name), name)
        if other != name:
            raise ValueError(
                f"This database cannot tell the columns {other!r} and {name!r} apart. Rename one and refit."
            )


def _refuse_past(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise ValueError(
            f"The query would need more than {limit:,} {what}, which is too many for a database. "
            "Fit a smaller model (n_estimators, max_leaf_nodes, ccp_alpha, time_limit), or use to_onnx or "
            "dtree.load."
        )


def _reading_steps(model: Model, dialect: Dialect, asked: dict[int, list[int]]) -> list[list[str]]:
    stored, read = [], []
    for index, codes in asked.items():
        column = model.schema.columns[index]
        value = f"source.{quoted(column.name)}"
        stored += [f"{value} AS v{index}", f"{dialect.text(value)} AS t{index}"]
        read.append(f"{read_column(dialect, column, codes, f'v{index}', f't{index}')} AS x{index}")
    return [stored, read]


def _predictions_of_tree(model: Model, dialect: Dialect) -> list[str]:
    tree, answers = answers_of(model)
    skeletons = [tree.skeleton(output) for output in answers.T]
    _refuse_past(MAX_SPLITS, sum(len(skeleton.left) // 2 for skeleton in skeletons), "splits")
    if model.classes is None:
        return [_number_of(skeleton, dialect) for skeleton in skeletons]
    return [CaseWriter(dialect, skeleton, dialect.label).expression() for skeleton in skeletons]


def _number_of(skeleton: Skeleton, dialect: Dialect) -> str:
    case = CaseWriter(dialect, skeleton, lambda value: dialect.real(float(value))).expression()
    return f"CAST({case} AS double precision)"


def _adding_steps(model: Model, dialect: Dialect, inputs: list[str]) -> list[list[str]]:
    """Adds the trees to `s0`, `s1`... in the engine's order, so that even ties between classes agree."""
    terms: list[list[Skeleton]] = [[] for _ in range(model.n_scores)]
    n_splits = 0
    for first, tree in addends_of(model):
        for score, values in enumerate(tree.values.T, first):
            if values.any():
                terms[score].append(skeleton := tree.skeleton(values))
                n_splits += len(skeleton.left) // 2
                _refuse_past(MAX_SPLITS, n_splits, "splits")

    per_step = dialect.terms_per_step

    def total(score: int, start: int) -> str:
        so_far = (
            f"s{score}" if start else f"CAST({dialect.real(float(model.base[score]))} AS double precision)"
        )
        added = [_number_of(skeleton, dialect) for skeleton in terms[score][start : start + per_step]]
        return "\n    + ".join([so_far, *added]) + f" AS s{score}"

    starts = range(0, max(1, *map(len, terms)), per_step)
    return [inputs + [total(score, start) for score in range(model.n_scores)] for start in starts]


def _predictions_of_scores(model: Model, dialect: Dialect) -> list[str]:
    divisor = dialect.real(float(model.divisor))
    scores = [f"s{i} / {divisor}" if model.is_mean else f"s{i}" for i in range(model.n_scores)]
    if model.classes is None:
        return [f"exp({score})" for score in scores] if model.link == "exp" else scores
    if model.link in TWO_CLASS_LINKS:
        scores = ["0", *scores]
    remaining = iter(scores)
    return [_likeliest(dialect, [next(remaining) for _ in labels], labels) for labels in model.classes]


def _likeliest(dialect: Dialect, scores: list[str], labels: Iterable[Any]) -> str:
    """The label with the highest score, or the first of several."""
    *others, last = map(dialect.label, labels)
    clauses = "".join(f"\n      WHEN {s} THEN {label}" for s, label in zip(scores, others, strict=False))
    return f"CASE {dialect.greatest(scores)}{clauses}\n      ELSE {last} END" if others else last
