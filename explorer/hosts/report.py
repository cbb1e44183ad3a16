"""One HTML file: the viewer, and its answers to every query, packed to be unpacked on demand."""

import base64
import gzip
import html
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

from explorer.analysis.lenses import LENSES
from explorer.hosts.bundle import built
from explorer.model.collector import paused_collector
from explorer.views.encoding import to_json
from explorer.views.queries import Queries
from explorer.views.workspace import Workspace

CHUNK_CHARACTERS = 400_000
COMPRESSION = 6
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


def write_report(workspace: Workspace, stream: IO[bytes], opening: dict[str, Any] | None = None) -> None:
    """`opening` is the state that the viewer starts in, such as its step."""
    stream.write(HEAD.format(title=html.escape(workspace.history.contents.origin.title)).encode())
    _embed(stream, "viewer", built("viewer.js.gz").read_bytes())
    shelf = _ReplyPacker(stream)
    with paused_collector(), shelf.packer:
        shelf.add(["opening"], opening or {})
        for request, reply in _answers(workspace):
            shelf.add(request, reply)
        shelf.close()
    stream.write(b'<script type="module">' + built("report.js").read_bytes() + b"</script>\n</html>\n")


def _embed(stream: IO[bytes], name: str, packed: bytes) -> None:
    """Base64 has no `<`, so nothing in a trace can end the element."""
    stream.write(
        f'<script type="text/plain" id="rx-{name}">'.encode() + base64.b64encode(packed) + b"</script>\n"
    )


class _ReplyPacker:
    """Replies of a kind share chunks, where they compress well. Equal replies are stored once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        # zlib lets go of the interpreter lock, so packing runs beside the work that makes the replies.
        self.packer = ThreadPoolExecutor(1)
        self._written: list[Future[None]] = []
        self._keys: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
        self._places: dict[tuple[str, int], tuple[int, int]] = {}
        self._open: dict[str, list[str]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)
        self._chunks: dict[str, int] = defaultdict(int)
        self._stories: dict[int, tuple[int, int]] = {}

    def add(self, request: list[Any], reply: Any) -> None:
        kind = request[0]
        place = self._stories.get(id(reply)) if kind == "story" else None
        if place is None:
            place = self._store(kind, to_json(reply))
            if kind == "story":  # The library keeps stories alive, and one serves its value at every step.
                self._stories[id(reply)] = place
        self._keys[kind][to_json(request[1:])] = place

    def close(self) -> None:
        for kind, keys in self._keys.items():
            self._flush(kind)
            self._pack(kind, to_json(keys))
        for written in self._written:
            written.result()

    def _store(self, kind: str, text: str) -> tuple[int, int]:
        place = self._places.get((kind, hash(text)))
        if place is None:
            place = self._places[kind, hash(text)] = self._chunks[kind], len(self._open[kind])
            self._open[kind].append(text)
            self._sizes[kind] += len(text)
            if self._sizes[kind] > CHUNK_CHARACTERS:
                self._flush(kind)
        return place

    def _flush(self, kind: str) -> None:
        if self._open[kind]:
            self._pack(f"{kind}-{self._chunks[kind]}", "\n".join(self._open.pop(kind)))
            self._chunks[kind] += 1
            self._sizes[kind] = 0

    def _pack(self, name: str, text: str) -> None:
        data = text.encode(errors="replace")
        self._written.append(
            self.packer.submit(lambda: _embed(self._stream, name, gzip.compress(data, COMPRESSION, mtime=0)))
        )


def _answers(workspace: Workspace) -> Iterator[tuple[list[Any], Any]]:
    queries = Queries(workspace)

    def ask(*request: Any) -> tuple[list[Any], Any]:
        return list(request), queries.answer(list(request))

    request, overview = ask("overview")
    yield request, overview | {"connected": False, "canRun": False}
    for branch in overview["branches"]:
        name, line = branch["name"], workspace.branch(branch["name"])
        yield ask("kernels", name)
        for index in range(len(line.steps)):
            yield from (ask(kind, name, index) for kind in ("step", "counts", "findings", "python"))
        for index in sorted({step["scene"] for step in branch["steps"]}):
            module = line.steps[index].result
            for function, table in line.analyses.tables(module).items():
                yield from (ask("lens", name, index, function, lens) for lens in LENSES)
                yield from (ask("story", name, module.id, function, key) for key in table.variables)
    views = sorted(
        enumerate(queries.views.views), key=lambda item: (item[1].new.kind != "relax", item[1].new.name)
    )
    for identity in dict.fromkeys(e.function for _, view in views for e in (view.old, view.new) if e):
        yield ask("script", identity)
    for number, view in views:
        yield ask("text", number)
        yield from (ask("words", number, page) for page in view.word_pages())
        for raw in (False, True) if view.arrangement(False).drawing.folded else (False,):
            yield from (ask(kind, number, raw) for kind in ("graph", "homes", "index"))
            yield from (ask("piece", number, raw, piece) for piece in range(view.arrangement(raw).count))
        view.forget()
    yield from (ask("types", key) for key in range(len(queries.views.types)))
