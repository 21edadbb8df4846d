"""A suite is one module here, named in `SUITES`.

Its docstring is the heading and the introduction of its section. Its `run(bench)` yields Markdown, and a
`Target` for each line of the summary. To time something other than a fit, subclass `Work`, as `reading` does.
"""

from collections.abc import Iterator

from benchmarks.report import Target

Output = Iterator[str | Target]

SUITES = [
    "forest",
    "memory",
    "loss",
    "continuous",
    "tree",
    "options",
    "baselines",
    "iris",
    "simd",
    "threads",
    "frames",
    "reading",
    "containers",
    "sparse",
    "pruning",
    "predict",
    "shapley",
    "boosting",
    "boosted_predict",
    "ensembles",
    "autoboost",
    "sweep",
    "growth",
    "dask",
]
