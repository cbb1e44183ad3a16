"""MkDocs hooks: they embed live reports in the pages, and bring in the files from outside `docs`."""

import contextlib
import html
import io
import logging
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File
from msgspec.structs import replace

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))  # MkDocs loads this file by its path, and not as part of a package.

from explorer.hosts.report import write_report  # noqa: E402
from explorer.hosts.widget import opening_of  # noqa: E402
from scripts.manual.examples import carry_out, examples_in  # noqa: E402

# The arguments of `_report`, and a caption. As a comment, it does not show in plain Markdown.
REPORT = re.compile(r"^<!-- report\((.*)\)\n((?s:.*?)) -->$", re.MULTILINE)
FIGURE = """<figure class="report"><iframe src="{path}" title="A live report" loading="lazy" \
allow="fullscreen"></iframe>
<figcaption>{caption} <a href="{path}">Open it in a full window.</a></figcaption></figure>"""
LINK_OUT_OF_DOCS = re.compile(r"(?<=\]\()\.\./([^)#]+)")
PAGES_FOR = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
FETCH_FROM_ELSEWHERE = re.compile(r'<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)="((?:https?:)?//[^"]*)')

log = logging.getLogger("mkdocs.hooks.manual")


def on_files(files: Any, config: Any) -> None:
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changelog))


def on_page_markdown(markdown: str, page: Any, config: Any, files: Any) -> str:
    """A report shows a result of the examples above it, so those are run first."""
    variables: dict[str, Any] = {"__name__": "page", "report": _report}
    done = 0

    def embed(marker: re.Match[str]) -> str:
        nonlocal done
        for example in examples_in(markdown[done : marker.start()]):
            carry_out(example, variables)
        done = marker.end()
        path = f"reports/{page.file.name}-{len(REPORT.findall(markdown[:done]))}.html"
        files.append(File.generated(config, path, content=eval(f"report({marker[1]})", variables)))
        return FIGURE.format(path=path, caption=html.escape(marker[2]))

    def bring_in(link: re.Match[str]) -> str:
        if link[1] in PAGES_FOR:
            return PAGES_FOR[link[1]]
        if (ROOT / link[1]).is_file() and link[1] not in files.src_uris:
            files.append(File.generated(config, link[1], abs_src_path=str(ROOT / link[1])))
        return link[1]

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return LINK_OUT_OF_DOCS.sub(bring_in, REPORT.sub(embed, markdown))


def on_post_page(output: str, page: Any, config: Any) -> None:
    for address in FETCH_FROM_ELSEWHERE.findall(output):
        log.warning("%s would fetch %s from another host.", page.file.src_uri, address)


def _report(given: Any, complete: bool = False, **place: Any) -> bytes:
    """Return a report that opens where `explore(given)` would, with `place` as changes to that Location."""
    trace, opening = opening_of(given)
    stream, show = io.BytesIO(), getattr(given, "_show_in", None)
    write_report(trace._workspace, stream, replace(opening, **place), complete=complete, show=show)
    return stream.getvalue()
