"""One visitor. Every request passes through `answer`, which is where the token is enforced."""

import base64
import functools
import hmac
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer import examples
from explorer.api import opening
from explorer.frontends.source import EXAMPLE_PREFIX, LARGEST_SCRIPT, Source, name_source
from explorer.hosts.server import public
from explorer.hosts.server.quota import WorkerQuota
from explorer.hosts.server.settings import settings
from explorer.model.errors import InputError
from explorer.views import session
from explorer.views.drawing.vocabulary import Json
from explorer.views.queries import Queries
from explorer.views.session import Session
from explorer.views.workspace import Workspace
from explorer.worker import Monitor

SLOW = session.COMMANDS | {"open", "browse", "download"}
LARGEST_UPLOAD = 1024 * 2**20
# All that a visitor without the token may ask of an open trace.
HARMLESS = frozenset(
    {"overview", "step", "counts", "findings", "graph", "piece", "homes", "index", "text", "words", "script"}
    | {"types", "story", "kernels", "lens", "python", "parting"}
)
REFUSAL = (
    "This needs the server's token, since it runs code. Open the link "
    "that the server printed when it started."
)


@functools.cache
def quota() -> WorkerQuota:
    return WorkerQuota(settings().workers, settings().idle_seconds)


class Client:
    def __init__(self, logged_in: bool) -> None:
        self._trusted = logged_in
        self._session: Session | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def answer(self, request: list[Any], monitor: Monitor) -> Any:
        match request:
            case ["home", str(token)]:
                self._trusted |= hmac.compare_digest(
                    token.encode(errors="replace"), settings().token.encode()
                )
                return self._home()
            case ["browse", "example", str(name), str(target)]:
                return self._show(public.shared_example(name, target))
            case ["browse", "trace", str(name), _]:
                return self._show(public.shared_trace(name))
            case [kind, *_] if kind in HARMLESS:
                return self._open_session().answer(request, monitor)
        if not self._trusted:
            raise InputError(REFUSAL)
        monitor = replace(monitor, timeout=settings().seconds, memory=settings().memory)
        match request:
            case ["upload", int(total), int(offset), str(data)]:
                return self._upload(total, offset, data)
            case ["open", dict(form)]:
                with quota().occupied(self, self._end_worker):
                    return self._open(form, monitor)
            case [kind, *_] if kind in session.COMMANDS:
                with quota().occupied(self, self._end_worker):
                    return self._open_session().answer(request, monitor)
        return self._open_session().answer(request, monitor)

    def close(self) -> None:
        quota().vacate(self)
        self._end_worker()
        self._session = None
        if self._folder:
            self._folder.cleanup()

    def _home(self) -> Json:
        launched = settings().source if self._trusted else None
        return {
            "trusted": self._trusted,
            "examples": [
                {"name": name, "summary": text, "source": examples.text(name)}
                for name, text in examples.SUMMARIES.items()
            ],
            "traces": list(public.hosted()),
            "launched": launched and Path(launched).name,
            "targets": public.TARGETS,
            "largestText": LARGEST_SCRIPT,
            "largestUpload": LARGEST_UPLOAD,
        }

    def _open_session(self) -> Session:
        if self._session is None:
            raise InputError("No trace is open. Reload the page.")
        return self._session

    def _show(self, queries: Queries) -> None:
        self._end_worker()
        self._session = Session(queries)
        self._session.may_run = self._trusted

    def _end_worker(self) -> None:
        engine = self._session and self._session.workspace.history.engine
        if engine:
            engine.close()

    def _upload(self, total: int, offset: int, data: str) -> None:
        chunk = base64.b64decode(data)
        if max(total, offset + len(chunk)) > LARGEST_UPLOAD:
            raise InputError(
                f"The file is over {LARGEST_UPLOAD >> 20} MiB, the limit "
                "for uploads. Give its path to `serve`."
            )
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="relax-explorer-")
        with Path(self._folder.name, "arriving").open("ab" if offset else "wb") as stream:
            stream.write(chunk)

    def _source(self, form: Json) -> Source:
        choice = form.get("module") or None
        match form:
            case {"example": str(name)}:
                return name_source(EXAMPLE_PREFIX + name)
            case {"text": str(text)}:
                return Source("the editor", text.encode(errors="replace"), choice=choice)
            case {"upload": str(name)} if self._folder:
                return Source(name, Path(self._folder.name, "arriving").read_bytes(), choice=choice)
            case {"launched": True} if launched := settings().source:
                return name_source(launched, choice)
        raise InputError("There is nothing to open. Choose an example, paste a module or upload a file.")

    def _open(self, form: Json, monitor: Monitor) -> None:
        source = self._source(form)
        passes, target = form.get("passes") or None, form.get("target") or None
        if opening.is_saved(source):
            passes = target = None
        elif passes is None and target is None:
            passes = []
        self._end_worker()
        self._show(Queries(Workspace(opening.start(source, passes, target, "{}", True, monitor))))
