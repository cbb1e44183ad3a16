"""Parts of a report that any process with the trace can work out, and a worker that takes some of them."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import Any, NamedTuple, Self, TypeVar

from explorer.compiler.history import History
from explorer.hosts.report.store import ReplyStore, Shelf
from explorer.model.errors import Cancelled, RunError
from explorer.model.trace import Contents, ModuleId, modules_in
from explorer.protocol.messages import Request
from explorer.tracefile.frames import StoredArchive
from explorer.views.functions import FunctionView
from explorer.views.session import Session, asked_of_view
from explorer.views.workspace import Workspace
from explorer.worker import Monitor, Worker

T = TypeVar("T")
Shelves = dict[str, Shelf]


class KernelViewName(NamedTuple):
    """Enough to make a kernel's view again in another process."""

    id: int
    before: ModuleId
    after: ModuleId
    name: str
    is_compared: bool

    @classmethod
    def of(cls, view: FunctionView) -> KernelViewName:
        return cls(view.id, view.before.id, view.after.id, view.new.name, view.old is not None)


@dataclass
class Share:
    """Its `requests`, and all that can be asked of its `views`. No reply may hold a new identity."""

    requests: list[Request[Any]] = field(default_factory=list)
    views: list[KernelViewName] = field(default_factory=list)

    def work_out(self, session: Session) -> Shelves:
        store = ReplyStore()
        for view in self.views:
            store.answer(session, asked_of_view.requests(session.views[view.id]))
        store.answer(session, self.requests)
        return store.close()


class Shares:
    """With `helped`, a worker takes shares as they are offered. What it leaves or loses is done here."""

    def __init__(self, session: Session, helped: bool) -> None:
        self._session, self._helped = session, helped
        self._offers: list[tuple[Share, Future[Shelves | None]]] = []
        self._thread, self._monitor = ThreadPoolExecutor(1), Monitor()
        self._worker = Worker(__name__)
        self._helper: Callable[[Monitor], Helper] = self._worker.hold(f"{__name__}:Helper")
        self._proxy: Helper | None = None
        self._thread.submit(self._call, id)  # This starts the worker.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._monitor.cancelled.set()
        self._thread.shutdown(cancel_futures=True)
        self._worker.close()

    def send_trace(self) -> None:
        """It comes before any offer. With no worker, this still prints on two cores."""
        workspace = self._session.workspace
        branches = tuple(workspace.branch(name).record for name in workspace.names)
        archive = StoredArchive.copied(workspace.analyses.archive, modules_in(branches))
        contents = replace(workspace.history.contents, archive=archive, branches=branches)
        self._thread.submit(self._call, lambda helper: helper.take_trace(contents))

    def offer(self, shares: Iterable[Share]) -> None:
        self._offers += [
            (each, self._thread.submit(self._call, methodcaller("work_out", each))) for each in shares
        ]

    def results(self) -> Iterator[Shelves]:
        """In the order of the offers. The worker goes from the first, and this process from the last."""
        taken = [
            share.work_out(self._session) if future.cancel() else None for share, future in self._offers[::-1]
        ]
        for share, future in self._offers:
            found = taken.pop()
            if found is None:
                found = future.result()
            yield share.work_out(self._session) if found is None else found

    def _call(self, job: Callable[[Helper], T]) -> T | None:
        """A worker that was lost is not replaced, since the next would lack the trace."""
        try:
            if self._helped:
                self._proxy = self._proxy or self._helper(self._monitor)
                return job(self._proxy)
        except (RunError, Cancelled, OSError, RecursionError):
            self._helped = False
        return None


class Helper:
    """The worker's side, which has its own copy of the trace."""

    def __init__(self, _: Monitor) -> None:
        gc.disable()

    def take_trace(self, contents: Contents) -> None:
        workspace = Workspace(History(contents), capacity=sys.maxsize)
        for branch in contents.branches:
            workspace.adopt(workspace.history, branch)
        self._session = Session(workspace)

    def work_out(self, share: Share) -> Shelves:
        session, workspace = self._session, self._session.workspace
        modules = {module.id: module for module in modules_in(workspace.history.contents.branches)}
        timeline = workspace.branch().timeline
        for view in share.views:
            before, after = modules[view.before], modules[view.after]
            change = workspace.analyses.change(before, after, view.name) if view.is_compared else None
            session.views.view(timeline, before, after, view.name, change, "", view.id)
        return share.work_out(session)
