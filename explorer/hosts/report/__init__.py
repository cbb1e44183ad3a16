"""One HTML file: the viewer, and its answers to every query, packed to be unpacked on demand."""

import base64
import gzip
import html
import io
from collections.abc import Callable
from typing import IO

import explorer.views.replies  # noqa: F401 (registers the handlers)
from explorer import tracefile
from explorer.analysis.lenses.drift import LENS as DRIFT
from explorer.hosts.bundle import built
from explorer.hosts.report.answers import all_replies
from explorer.model.collector import paused_collector
from explorer.protocol.editing import Download, DownloadedFile
from explorer.protocol.location import OVERVIEW, Location
from explorer.protocol.messages import encode
from explorer.tracefile.redaction import redact_text
from explorer.views.disclosure import trace_holds
from explorer.views.session import RunToCome, Session, handles
from explorer.views.workspace import Workspace
from explorer.worker import Monitor

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline' \
'wasm-unsafe-eval' blob:; worker-src blob:; style-src 'unsafe-inline'; img-src data: blob:">
<link rel="icon" href="data:,">
<title>{title} · Relax Explorer</title>
<style>html, body, #viewer {{ height: 100%; margin: 0; color-scheme: light dark; }}</style>
<div id="viewer"></div>
<noscript>This report needs JavaScript.</noscript>
"""


def write_report(
    workspace: Workspace,
    stream: IO[bytes],
    opening: Location | None = None,
    plan: RunToCome | None = None,
    complete: bool = False,
    monitor: Monitor | None = None,
    restriction: str | None = None,
    show: Callable[[Session], None] | None = None,
) -> None:
    """`opening` is where the viewer starts, unless the page's address says otherwise.

    With a `restriction`, it is for somebody who may not start a worker. `show` adds a measurement.
    """
    opening, session = opening or OVERVIEW, Session(workspace)
    session.connected, session.prepared = False, (lambda: plan) if plan else None
    session.restriction = restriction
    if show:
        show(session)
        for _, report in session.runs.values():
            report.outputs, report.lenses = [], [each for each in report.lenses if each == DRIFT.name]
            report.optimized = list(map(redact_text, report.optimized))
    with paused_collector(), workspace.analyses.unbounded():
        shelves = all_replies(session, opening, complete, monitor or Monitor())
    stream.write(
        HEAD.format(title=html.escape(redact_text(workspace.history.contents.origin.title))).encode()
    )
    _embed(stream, "viewer", built("viewer.js.gz").read_bytes())
    _embed(stream, "opening", gzip.compress(encode(opening), mtime=0))
    for kind, shelf in shelves.items():
        _embed(stream, kind, shelf.index())
        for number, chunk in enumerate(shelf.chunks):
            _embed(stream, f"{kind}-{number}", chunk)
    stream.write(b'<script type="module">' + built("report.js").read_bytes() + b"</script>\n</html>\n")


@handles
def download(session: Session, request: Download, monitor: Monitor) -> DownloadedFile:
    stream, workspace = io.BytesIO(), session.workspace
    if request.format == "html":
        write_report(workspace, stream, monitor=monitor, restriction=session.restriction)
        return DownloadedFile(stream.getvalue(), report_holds(workspace))
    tracefile.write(workspace.history.contents, stream)
    return DownloadedFile(stream.getvalue(), trace_holds(workspace.history.contents.branches))


def report_holds(workspace: Workspace, with_weights: bool = False) -> str:
    return trace_holds((workspace.branch(name).record for name in workspace.names), with_weights)


def _embed(stream: IO[bytes], name: str, packed: bytes) -> None:
    """Base64 has no `<`, so nothing in a trace can end the element."""
    stream.write(
        f'<script type="text/plain" id="rx-{name}">'.encode() + base64.b64encode(packed) + b"</script>\n"
    )
