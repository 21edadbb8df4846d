"""Model files that are damaged under a right checksum, and everything that a user may do with one."""

import io
import json
import random
import struct
import warnings
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

import dtree
from dtree import explain, export_text, load, rules, shap_values, to_sql
from dtree.table import Kind, Table
from tests.model.compatibility import customers
from tests.model.deriving import homes

NUMBERS = [0, 1, -1, 2, 3, 15, 16, 127, 255, 256, 65535, 65536, 2**24, 2**31 - 1, -(2**31), 2**53, 2**63 - 1]
NUMBERS += [0.5, -0.0, 5e-324, 1e-300, 1e18, 1e300, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
TYPES = ["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8", "<U2", "<M8[D]"]
WORDS = ["mean", "vote", "sum", "median", "identity", "exp", "logistic", "double_logistic", "softmax"]
WORDS += [*Kind, "", " ", "\0", "\ud800", "é", "NaN", "labels.0", "values", "decimal.Decimal", "builtins.int"]
WORDS += ["+", "*", "/"]
JSON_VALUES = [*NUMBERS, *WORDS, 2**70, 10**400, None, True, False, [], [[]], {}]


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def opened(content):
    """The header and the arrays' bytes, going by docs/format.md alone."""
    header_size, _ = struct.unpack_from("<QQ", content, 8)
    return json.loads(content[24 : 24 + header_size]), bytearray(content[24 + header_size : -4])


def sealed(header, body):
    text = json.dumps(header).encode()
    content = b"\x89dtree\r\n" + struct.pack("<QQ", len(text), len(body)) + text + body
    return content + struct.pack("<I", zlib.crc32(content))


def unpacked(content):
    """The header, and the arrays by name."""
    header, body = opened(content)
    stream, arrays = io.BytesIO(body), {}
    for item in header.pop("arrays"):
        dtype = np.dtype(item["dtype"])
        arrays[item["name"]] = np.frombuffer(stream.read(item["length"] * dtype.itemsize), dtype).copy()
    return header, arrays


def packed(header, arrays):
    listing = [{"name": name, "dtype": each.dtype.str, "length": len(each)} for name, each in arrays.items()]
    return sealed(header | {"arrays": listing}, b"".join(each.tobytes() for each in arrays.values()))


def sound_files():
    """A small file of every kind of model, by name."""
    X, spend = customers()
    numbers = np.random.default_rng(0).normal(size=(len(X), 3)).astype(np.float32)
    levels = X.assign(age=np.arange(len(X)) % 90, wait=X["joined"] - X["joined"].min())
    automatic = dtree.AutoBoostRegressor(random_state=0).fit(*homes(200)).model_
    small = {"max_depth": 3, "random_state": 0}
    estimators = {
        "intervals": dtree.RandomForestRegressor(6, **small).fit(numbers, numbers[:, :2] ** 2),
        "deep": dtree.ExtraTreesClassifier(2, random_state=0).fit(numbers, spend.astype(int)),
        "shallow": dtree.HistGradientBoostingRegressor(max_iter=4).fit(numbers, spend),
        "automatic": replace(automatic, trees=automatic.trees[:: len(automatic.trees) // 5]),
        "stump": dtree.DecisionTreeClassifier().fit([[1]], [True]),
        "many_levels": dtree.DecisionTreeRegressor(categorical_features=["age"], **small).fit(levels, spend),
        "large_integers": dtree.DecisionTreeRegressor(**small).fit(2**60 + np.c_[: len(X)], spend),
        "entropy": dtree.BaggingClassifier(dtree.DecisionTreeClassifier(criterion="entropy", **small), 2).fit(
            X, spend > 2
        ),
    }
    committed = sorted(Path(__file__).parent.glob("version_*/*.dtree"))
    return {f"{path.parent.name}_{path.stem}": path.read_bytes() for path in committed} | {
        name: saved(estimator) for name, estimator in estimators.items()
    }


def damaged(content, seed, scramble=bytes.swapcase):
    """The file with a few changes, sealed again. `scramble` changes bytes in any way."""
    chance = random.Random(seed)
    # A change that cannot be made, or a file that is already beyond opening, is left as it is.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        for _ in range(chance.choice([1, 1, 2, 4])):
            header, arrays = unpacked(content)
            if chance.random() < 0.3:
                header, body = opened(content)
                # The list of arrays is most of a header, and the least of its meaning.
                listing = {} if chance.random() < 0.1 else {"arrays": header.pop("arrays")}
                _change_header(header, chance, scramble)
                content = sealed(header | listing, body)
            else:
                _change_array(arrays, chance, scramble)
                content = packed(header, arrays)
    return content


def _places(part):
    """Every container within JSON data, with each of its keys."""
    for key in part if isinstance(part, dict) else range(len(part)) if isinstance(part, list) else ():
        yield part, key
        yield from _places(part[key])


def _change_header(header, chance, scramble):
    places = list(_places(header))
    (part, key), (other, other_key) = chance.choices(places, k=2)
    match chance.randrange(6):
        case 0:
            del part[key]
        case 1:
            part[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(part, list):
            part.insert(key, part[key])
        case 3 if isinstance(part[key], str):
            part[key] = scramble(part[key].encode()).decode(errors="replace")
        case 3 | 4 if type(part[key]) is int:
            part[key] += chance.choice([-1, 1]) << chance.choice([0, 0, 10, 32, 62])
        case _:
            part[key] = chance.choice(JSON_VALUES)


def _change_array(arrays, chance, scramble):
    name = chance.choice([name for name in arrays if chance.random() < 0.2 or not name.endswith(".ends")])
    array = arrays[name]
    place, other = (chance.randrange(len(array) + 1) for _ in range(2))
    some = slice(place, chance.choice([place + 1, place + 1, place + 4, None]))
    match chance.randrange(10):
        case 0:
            arrays[name] = array.astype(chance.choice(TYPES))
        case 1:
            array[[place, other]] = array[[other, place]]
        case 2:
            array[some] += chance.choice([-1, 1])
        case 3:
            scrambled = scramble(array.tobytes()).ljust(array.nbytes, b"\0")
            arrays[name] = np.frombuffer(scrambled, array.dtype, len(array))
        case 4:
            change = chance.choice([-1, 1])
            arrays[name] = np.insert(array, place, array[other]) if change > 0 else np.delete(array, place)
            arrays[f"{name}.ends"][arrays[f"{name}.ends"] > place] += change
        case 5:
            arrays.pop(name)
            arrays.pop(f"{name}.ends", None)
        case _:
            number = np.array(chance.choice(NUMBERS))
            is_real = array.dtype.kind == "f" or name.endswith(("threshold", "weight", "impurity", "values"))
            arrays[name] = array = array.astype(np.float64 if is_real else np.int32)
            array[some] = number.astype(array.dtype)


def refuse_or_use(content):
    """Loading may only raise ValueError, and a model that loads must work. Returns whether it did load."""
    try:
        model = load(io.BytesIO(content))
    except ValueError as error:
        if "model" not in str(error):
            raise
        return False
    # Absurd numbers may overflow, and give absurd results.
    with warnings.catch_warnings(action="ignore"):
        _walk(model)
        _predict(model)
        _explain(model)
    again = saved(model)
    assert saved(load(io.BytesIO(again))) == again
    return True


def _engine_rows(model, n_rows):
    """Rows as the engine reads them: on and beside the model's thresholds, with every level, and missing."""
    rng = np.random.default_rng(0)
    thresholds = np.concatenate([[np.nan, 0], *(tree.splits.threshold for tree in model.trees)])
    rows = rng.choice(np.append(thresholds, thresholds + 1), (n_rows, len(model.schema.n_levels)))
    for column in np.flatnonzero(n_levels := model.schema.n_levels):
        rows[:, column] = rng.choice([np.nan, *range(n_levels[column])], n_rows)
    return rows


def _walk(model):
    """A small first call and a large one take different layouts, which must agree."""
    rows = _engine_rows(model, 70)
    few, every = Table(3, rows[:3]), Table(len(rows), rows)
    np.testing.assert_array_equal(model.leaves(few, 1), model.leaves(every, 1)[:3])
    np.testing.assert_array_equal(replace(model).combined(few, 1), model.combined(every, 1)[:3])
    if model.schema.reader.reads_plain_numbers and not model.schema.derived:
        np.testing.assert_array_equal(model.apply(sparse.csr_array(rows), 1), model.leaves(every, 1))


def _raw_rows(model):
    samples = {Kind.DATE: "2025-01-01", Kind.DURATION: "3 days"}
    columns = model.schema.columns
    filled = [column.levels[-1] if column.levels else samples.get(column.kind, 40) for column in columns]
    return np.array([filled, [None] * len(columns)], object)


def _predict(model):
    rows = _raw_rows(model)
    assert len(model.predict(rows, 1)) == len(model.apply(rows, 1)) == len(rows)
    model.decision_path(rows, 1)
    model.predict_one(list(rows[0]))
    if model.classes is not None:
        model.predict_proba(rows, 1)
    if model.calibrator is not None:
        with suppress(ValueError):  # too few rows to vouch for the coverage
            model.predict_interval(rows, 0.5, 1)


def _explain(model):
    """Each of these refuses some sound models too, and so may raise ValueError."""
    rows, first = _raw_rows(model), replace(model, trees=model.trees[:1])
    for use in [
        lambda: shap_values(model, rows, n_jobs=1),
        lambda: explain(model, list(rows[0])),
        lambda: export_text(first),
        lambda: str(rules(first)),
        lambda: to_sql(model, "rows"),
    ]:
        with suppress(ValueError):
            use()
