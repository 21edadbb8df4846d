"""Memory

The peak of resident memory that fitting a default forest adds to a fresh process, model included.
"""

from benchmarks.bench import Bench
from benchmarks.report import figures, mean_target, shares
from benchmarks.suites import Output, forest


def run(bench: Bench) -> Output:
    grid = forest.compare(bench, ["sklearn"])
    ratios = shares(grid, "megabytes")
    yield figures(grid, "megabytes", " (MB)", {"dtree / scikit-learn": ratios})
    yield mean_target("Forest: peak memory over scikit-learn's", 0.5, ratios, at_most=True)
