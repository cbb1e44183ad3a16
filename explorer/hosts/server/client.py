"""One page of the app: what it has open, and its requests to open something else."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from explorer import examples
from explorer.api import opening
from explorer.compiler.options import TARGETS
from explorer.frontends.files import LARGEST_SCRIPT
from explorer.frontends.importing import Converters, Importing
from explorer.frontends.source import EXAMPLE_PREFIX, Source, name_source
from explorer.hosts.server import kept, public
from explorer.hosts.server.access import Access
from explorer.hosts.server.recipes import Edit, Recipe
from explorer.hosts.server.settings import settings
from explorer.hosts.server.uploads import LARGEST_UPLOAD, UploadedFile
from explorer.model.errors import InputError
from explorer.protocol import app
from explorer.protocol.messages import Command, Done, R, Request
from explorer.views.handlers import Handlers
from explorer.views.session import Session
from explorer.worker import Monitor


class Client:
    """`on_change` is called when the open trace changes. `access` has already let each request through."""

    def __init__(self, access: Access, on_change: Callable[[bool], None]) -> None:
        self.access, self.on_change = access, on_change
        self.upload = UploadedFile()
        self._session: Session | None = None
        self._work: kept.Work | None = None

    def answer(self, request: Request[R], monitor: Monitor) -> R:
        monitor = replace(monitor, timeout=settings().seconds, memory=settings().memory)
        if type(request) in handles.by_kind:
            return handles.answer(self, request, monitor)
        session, work = self._session, self._work
        if session is None:
            raise InputError("No trace is open. Reload the page.")
        if not work or not isinstance(request, Command):
            return session.answer(request, monitor)
        edit = (request, session.branch(request.branch).name) if isinstance(request, Edit) else None
        with kept.quota().occupied(work, work.end_worker):
            reply: R = session.answer(request, monitor)
        if edit:
            work.recipe.edits.append((*edit, monitor.cancelled.is_set()))
        return reply

    def show(self, session: Session | None, work: kept.Work | None = None) -> None:
        if work and session:
            work.hold()
            session.workspace.listeners.append(self.on_change)
        if self._work and self._session:
            self._session.workspace.listeners.remove(self.on_change)
            self._work.release()
        self._session, self._work = session, work

    def close(self) -> None:
        self.show(None)
        self.upload.close()


handles = Handlers[Client]()


@handles
def home(client: Client, request: app.GetHome, _: Monitor) -> app.Home:
    launched = None if client.access.restriction else settings().source
    return app.Home(
        client.access.restriction,
        [
            app.Example(name, summary, examples.text(name), ",".join(examples.FIRST_PASSES.get(name, ())))
            for name, summary in examples.GALLERY.items()
        ],
        list(public.hosted()),
        launched.name if launched else None,
        TARGETS,
        LARGEST_SCRIPT,
        LARGEST_UPLOAD,
    )


@handles
def browse(client: Client, request: app.Browse, _: Monitor) -> Done:
    is_trace = request.what == "trace"
    session = Session(
        *public.shared_trace(request.name)
        if is_trace
        else public.shared_example(request.name, request.target)
    )
    session.restriction = None if is_trace else client.access.restriction
    session.is_shared = True
    session.can_save = client.access.restriction is None
    session.prepared = None if is_trace else partial(public.example_plan, request.name, request.target)
    client.show(session)
    return Done()


@handles
def upload(client: Client, request: app.Upload, _: Monitor) -> Done:
    client.upload.add(request.offset, request.data, request.total)
    return Done()


@handles
def open_source(client: Client, request: app.Open, monitor: Monitor) -> str:
    source = _source(client, request)
    if request.converters.strip() or request.dims.strip():
        converters = Converters("the converters", request.converters) if request.converters.strip() else None
        source = replace(source, importing=Importing.of(converters, _sizes(request.dims)))
    passes: str | list[str] | None = request.passes or (None if request.target else [*source.first_passes])
    is_traced = opening.is_traced(source)
    work = kept.Work(
        Recipe(source, None, None) if is_traced else Recipe(source, passes, request.target or None)
    )
    _make(client, work, monitor)
    return work.key


@handles
def resume(client: Client, request: app.Resume, monitor: Monitor) -> Literal["kept", "replayed", "gone"]:
    work = kept.find(request.key)
    if work is None:
        return "gone"
    if work.session is None:
        _make(client, work, monitor)
        return "replayed"
    client.show(work.session, work)
    return "kept"


def _make(client: Client, work: kept.Work, monitor: Monitor) -> None:
    try:
        with kept.quota().occupied(work, work.end_worker):
            work.session = work.recipe.replay(monitor)
    except BaseException:
        kept.quota().vacate(work)
        raise
    client.show(work.session, work)


def _sizes(text: str) -> dict[str, int]:
    pairs = [each.partition("=") for each in text.split(",") if each.strip()]
    if not all(size.strip().isdecimal() for _, _, size in pairs):
        raise InputError(f"Cannot read the sizes {text!r}. Write them as batch=1, length=128.")
    return {name.strip(): int(size) for name, _, size in pairs}


def _source(client: Client, request: app.Open) -> Source:
    choice = request.module or None
    match request.what:
        case "example":
            return name_source(EXAMPLE_PREFIX + request.content)
        case "text":
            return Source("the editor", request.content.encode(), choice=choice)
        case "upload" if (data := client.upload.content()) is not None:
            return Source(request.content, data, choice=choice)
        case "launched" if launched := settings().source:
            fresh = name_source(launched.path) if launched.path else launched
            return replace(fresh, choice=choice, importing=launched.importing)
    raise InputError("There is nothing to open. Choose an example, paste a module or upload a file.")
