"""MkDocs hooks. They bring in the files that lie outside docs/, and link public names to the reference."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
# From a file's place in the repository to its place in the site.
PAGES = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
    "LICENSE": "license.md",
    "benchmarks/README.md": "running-benchmarks.md",
    **{f"examples/{path.name}": f"examples/{path.stem}.md" for path in ROOT.glob("examples/*.py")},
}
SOURCES = {page: source for source, page in PAGES.items()}
RELATIVE_LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")
# A name in code type that is in no link or heading.
BARE_NAME = re.compile(r"<code>(?:dtree\.)?([A-Za-z_.]+)</code>(?!</a>|<a class=\"headerlink\"|</autoref>)")


def on_files(files, config):
    for source, page in PAGES.items():
        content = (ROOT / source).read_text(encoding="utf-8")
        if not source.endswith(".md"):
            content = f"# {source}\n\n```{'python' if source.endswith('.py') else 'text'}\n{content}```\n"
        files.append(File.generated(config, page, content=content))
    return files


def on_page_markdown(markdown, page, **_):
    """Links are written to work in the repository, where most readers meet them."""
    here = page.file.src_uri
    folder = posixpath.dirname(SOURCES.get(here, f"docs/{here}"))

    def in_site(link):
        target = posixpath.normpath(posixpath.join(folder, link[0]))
        return posixpath.relpath(
            PAGES.get(target, target.removeprefix("docs/")), posixpath.dirname(here) or "."
        )

    return RELATIVE_LINK.sub(in_site, markdown)


def on_page_content(html, **_):
    listed = {name for path in ROOT.glob("docs/reference/*.md") for name in path.read_text("utf-8").split()}

    def linked(name):
        identifier = f"dtree.{name[1]}"
        return f'<autoref identifier="{identifier}">{name[0]}</autoref>' if identifier in listed else name[0]

    return BARE_NAME.sub(linked, html)
