"""Time dtree beside its peers. Markdown goes to standard output, and progress to standard error."""

import argparse
import platform
import sys
from contextlib import nullcontext
from importlib import import_module, metadata
from pathlib import Path

import joblib

from benchmarks import page
from benchmarks.bench import Bench
from benchmarks.report import Target, summary
from benchmarks.suites import SUITES, autoboost, forest
from dtree.engine import simd

DISTRIBUTIONS = [
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "snapml",
    "ydf",
    "onnxruntime",
    "tl2cgen",
    "lightgbm",
    "xgboost-cpu",
    "bonsai-gbt",
    "catboost",
    "shap",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="datasets.json and Parquet files (default: generated data)",
    )
    add("--results", type=Path, metavar="JSON", help="save each measurement here, and reuse those it holds")
    add("--redo", action="append", default=[], metavar="LIBRARY", help="drop its saved measurements first")
    add("--without", action="append", default=[], metavar="LIBRARY", help="treat it as not installed")
    add("--chart", type=Path, metavar="PATH", help="draw the forest suite as PNG or SVG")
    add("--choice-chart", type=Path, metavar="PATH", help="draw the autoboost suite as PNG or SVG")
    add(
        "--page",
        type=Path,
        metavar="MARKDOWN",
        help="rewrite its section Targets, and the tables it links to",
    )
    add("--tiny", action="store_true", help="shrink generated tables and forests, to check that all runs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]!r}: choose from {', '.join(SUITES)}")
    if arguments.data and not (arguments.data / "datasets.json").is_file():
        parser.error(f"--data: {arguments.data} holds no datasets.json")
    for path in arguments.results, arguments.chart, arguments.choice_chart:
        if path and not path.parent.is_dir():
            parser.error(f"cannot write {path}: there is no folder {path.parent}")
    if arguments.page and not page.has_place_for_targets(arguments.page):
        parser.error(f"--page: {arguments.page} is not a file with the heading '## Targets'")
    return arguments


def describe(bench: Bench) -> str:
    installed = {found.name: found.version for found in metadata.distributions()}
    versions = ", ".join(f"{name} {installed.get(name, 'absent')}" for name in DISTRIBUTIONS)
    text = (
        f"{platform.system()} on {platform.machine()}, {joblib.cpu_count()} cores, "
        f"instruction set {simd.active()}. Python {platform.python_version()}, {versions}.\n\n"
        "One thread for everyone unless stated. Tables are shuffled, and a fifth of the rows is kept for "
        "testing. The loss is the Brier score, or the mean squared error."
    )
    if bench.tiny:
        text += "\n\n**A tiny run: sizes are far below those stated, and the figures mean nothing.**"
    return text


def print_suite(name: str, bench: Bench) -> page.Section:
    suite = import_module(f"benchmarks.suites.{name}")
    section = page.Section(name, str(suite.__doc__).strip(), [], [])
    print(f"### {section.introduction}", end="\n\n")
    for item in suite.run(bench):
        if isinstance(item, Target):
            section.targets.append(item)
        else:
            section.paragraphs.append(item)
            print(item, end="\n\n", flush=True)
    return section


def main() -> int:
    arguments = parse_arguments()
    bench = Bench(arguments.data, arguments.results, arguments.redo, arguments.without, arguments.tiny)
    print(describe(bench), end="\n\n")
    if bench.n_loaded:
        print(f"{bench.n_loaded} measurements were loaded from an earlier run.", end="\n\n")
    with bench.one_process() if bench.tiny else nullcontext():
        sections = [print_suite(name, bench) for name in arguments.suites or SUITES]
    print("### Targets", summary(target for each in sections for target in each.targets), sep="\n\n")
    if arguments.page:
        page.write(arguments.page, describe(bench), sections)
    if arguments.chart:
        from benchmarks.chart import draw

        draw(forest.compare(bench), arguments.chart)
    if arguments.choice_chart:
        from benchmarks import choice_chart

        choice_chart.draw(autoboost.with_catboost(autoboost.compare(bench)), arguments.choice_chart)
    if bench.failed:
        print("Failed:", *sorted(bench.failed), sep="\n", file=sys.stderr)
    return 1 if bench.failed else 0


if __name__ == "__main__":
    sys.exit(main())
