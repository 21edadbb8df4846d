"""Writes a run into the manual: one short page of targets, and a page of tables for each suite."""

import re
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import Target, markdown

# The heading, and all that follows it up to the next heading.
TARGETS_SECTION = re.compile(r"^## Targets\n.*?(?=^#|\Z)", re.MULTILINE | re.DOTALL)


class Section(NamedTuple):
    """What one suite yielded."""

    name: str
    introduction: str
    """Its first line is the title."""
    paragraphs: list[str]
    targets: list[Target]


def has_place_for_targets(page: Path) -> bool:
    return page.is_file() and TARGETS_SECTION.search(page.read_text(encoding="utf-8")) is not None


def write(page: Path, machine: str, sections: list[Section]) -> None:
    """Replaces the section "Targets" of `page`. The tables go in a folder of its name."""
    folder = page.with_suffix("")
    folder.mkdir(exist_ok=True)
    lines = []
    for section in sections:
        command = (
            f"Measured by `python -m benchmarks --data FOLDER {section.name}`, on the machine that "
            f"[the summary](../{page.name}) describes."
        )
        text = "\n\n".join([f"# {section.introduction}", command, *section.paragraphs])
        (folder / f"{section.name}.md").write_text(text + "\n", encoding="utf-8")
        link = f"[{section.name}]({folder.name}/{section.name}.md)"
        cells = [target.cells() for target in section.targets]
        lines += [[*each, link] for each in cells or [[section.introduction.splitlines()[0], "", "", ""]]]
    table = markdown(["Work", "Target", "Measured", "Met", "Tables"], lines)
    targets = f"## Targets\n\n{machine}\n\n{table}\n\n"
    text = TARGETS_SECTION.sub(lambda _: targets, page.read_text(encoding="utf-8"), count=1)
    page.write_text(text.rstrip() + "\n", encoding="utf-8")
