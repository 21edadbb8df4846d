"""Dask

Two worker processes of one thread each, on this machine. Each holds half of a generated table, in float32
partitions, before the clock starts. Boosters fit 100 rounds of 31 leaves on 255 bins, and forests grow
full-depth trees. "Local" is dtree on two threads, without Dask.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from multiprocessing.util import Finalize
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.boosters import Boost
from benchmarks.data import Parts, as_codes
from benchmarks.fit import Fit, loss_of
from benchmarks.measure import Work
from benchmarks.report import Target, figures, markdown, number, ratio
from benchmarks.suites import Output

ROWS, PARTITION_ROWS, FOREST_TREES = 5_000_000, 250_000, (20, 100)
HOST = "127.0.0.1"
# The workers of LightGBM and XGBoost listen on every interface, and have no setting for it.
LOOPBACK_ONLY = """
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int socket, __CONST_SOCKADDR_ARG given, socklen_t size) {
    const struct sockaddr *address = given.__sockaddr__;
    struct sockaddr_in four;
    if (address->sa_family == AF_INET && given.__sockaddr_in__->sin_addr.s_addr == INADDR_ANY) {
        four = *given.__sockaddr_in__;
        four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address = (const struct sockaddr *)&four;
    }
    return syscall(SYS_bind, socket, address, size);
}
"""


@cache
def two_workers() -> Any:
    """A client whose cluster lasts as long as this process."""
    from distributed import Client, LocalCluster

    os.dup2(2, 1)  # the peers print as they connect, and standard output is the report
    folder = TemporaryDirectory()
    if sys.platform == "linux":
        os.environ["LD_PRELOAD"] = library = f"{folder.name}/loopback.so"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=LOOPBACK_ONLY, text=True, check=True, env={"PATH": os.environ["PATH"]})
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=HOST,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{HOST}:0"},
        silence_logs=40,
    )
    os.environ.pop("LD_PRELOAD", None)
    client = Client(cluster)
    for priority, close in enumerate([folder.cleanup, cluster.close, client.close]):
        Finalize(None, close, exitpriority=priority)
    return client


def spread(values: np.ndarray) -> Any:
    """A Dask array whose partitions lie on the two workers in turn."""
    import dask.array as da

    client = two_workers()
    workers = sorted(client.nthreads())
    pieces = np.array_split(values, 2 * -(-len(values) // (2 * PARTITION_ROWS)))
    held = [client.scatter(piece, workers[at % 2], hash=False) for at, piece in enumerate(pieces)]
    return da.concatenate(
        [da.from_delayed(each, piece.shape, piece.dtype) for each, piece in zip(held, pieces, strict=True)]
    )


@dataclass(frozen=True)
class OnCluster(Work):
    """The estimator of a local `work`, fitted by its library's Dask interface."""

    work: Boost | Fit
    traffic: Path | None = field(default=None, repr=False)
    """Where to write the trips and bytes that dtree's booster reports."""

    def prepare(self, parts: Parts, seed: int) -> Callable[[], Any]:
        module, model = import_module(f"{self.library}.dask"), self.work.estimator(parts.classify, seed)
        X, y = spread(as_codes(parts.X, "C")), spread(parts.y)
        if self.library == "dtree":
            return partial(module.fit, model, X, y)
        if self.library == "lightgbm":
            return partial(module.DaskLGBMClassifier(**model.get_params(), tree_learner="data").fit, X, y)
        import_module("dask.config").set({"xgboost.scheduler_address": HOST})
        return partial(module.DaskXGBClassifier(**model.get_params()).fit, X, y)

    def loss(self, outcome: Any, parts: Parts) -> float:
        if self.traffic:
            self.traffic.write_text(json.dumps(two_workers().get_events("dtree")[-1][1]), encoding="utf-8")
        X = as_codes(parts.X_test, "C")
        if self.library == "xgboost":
            share = outcome.get_booster().inplace_predict(X)
            return loss_of(np.column_stack([1 - share, share]), parts)
        return loss_of(
            (outcome.to_local() if self.library == "lightgbm" else outcome).predict_proba(X), parts
        )


def run(bench: Bench) -> Output:
    table = data.continuous("binary", bench.rows(ROWS))
    rounds = bench.trees()["n_estimators"]
    with bench.store(table) as folder:
        log = folder / "dask.json"
        boosters: dict[str, Work] = {
            name: OnCluster(name, Boost(name, rounds), log if name == "dtree" else None, threads=2)
            for name in ["dtree", "lightgbm", "xgboost"]
        }
        boosting = bench.compare(boosters | {"Local": Boost("dtree", rounds, threads=2)}, [table])
        traffic = json.loads(log.read_text(encoding="utf-8")) if log.exists() else None
    forests = {}
    for n_trees in FOREST_TREES:
        trees = bench.trees(n_trees)
        forests[f"{n_trees} trees"] = {
            "dtree": bench.measure(OnCluster("dtree", Fit("dtree", params=trees), threads=2), table),
            "Local": bench.measure(Fit("dtree", params=trees, threads=2), table),
        }

    yield "Histogram boosting:"
    yield figures(boosting, "seconds", " (s)", {}, means=False)
    yield figures(boosting, "loss", " loss", {}, digits=4, means=False)
    if traffic:
        per_round = [traffic["trips"] / traffic["rounds"], traffic["bytes"] / traffic["rounds"] / 1e6]
        yield markdown(
            ["Per round", "Trips", "MB to and from a worker"], [["dtree", *map(number, per_round)]]
        )
    yield "Random forest:"
    yield figures(forests, "seconds", " (s)", {}, means=False)

    (boosted,) = boosting.values()
    fastest = float(np.min([boosted["lightgbm"].seconds, boosted["xgboost"].seconds]))
    yield Target(
        "Dask boosting: against the faster of LightGBM and XGBoost",
        1,
        ratio(fastest, boosted["dtree"].seconds),
    )
    for size, grown in forests.items():
        slowdown = ratio(grown["dtree"].seconds, grown["Local"].seconds)
        yield Target(f"Dask forest of {size}: time over a local fit's", 1.3, slowdown, at_most=True)
