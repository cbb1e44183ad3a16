"""Works out all that a report's viewer can ask, in this process and on a second core."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from explorer.analysis.lineage import DEVICE_SUFFIX
from explorer.hosts.report.kernels import KernelExtras
from explorer.hosts.report.shares import KernelViewName, Share, Shares, Shelves
from explorer.hosts.report.store import LEFT_OUT, ReplyStore, Shelf
from explorer.model.trace import modules_in
from explorer.protocol.graphs import GetGraph, GetReading
from explorer.protocol.location import Location
from explorer.protocol.messages import Request
from explorer.protocol.steps import CompareSteps, GetOverview, GetStep
from explorer.protocol.text import GetScript
from explorer.views.functions import FunctionView
from explorer.views.replies.graphs import of_one_graph
from explorer.views.session import Session, asked_last, asked_of_branch, asked_of_view
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

# Over all the steps. Below both, a report is too quick to be worth a worker.
LEAST_FUNCTIONS, LEAST_BINDINGS = 250, 20_000
KERNEL_SHARES = 16
# In variables. Past this, the graph with its bookkeeping as nodes is only in a complete report.
LARGEST_RAW_GRAPH = 5_000


def all_replies(session: Session, opening: Location, complete: bool, monitor: Monitor) -> Shelves:
    workspace, store = session.workspace, ReplyStore()
    branches = [workspace.branch(name) for name in workspace.names]
    with ExitStack() as stack:
        extras = [stack.enter_context(closing(KernelExtras(session, b, complete, monitor))) for b in branches]
        shares = stack.enter_context(Shares(session, _is_worth_a_worker(session, branches)))
        monitor.progress("Printing every function")
        shares.send_trace()
        monitor.progress("Comparing the steps")
        asked: dict[type, list[Any]] = defaultdict(list)
        for request in (each for branch in branches for each in asked_of_branch.requests(branch)):
            asked[type(request)].append(request)
        readings = list(_by_lens(asked.pop(GetReading, ())))
        shares.offer(readings[:1])  # The worker is busy with that while the views are made.
        store.answer(session, [*_of_opening(session, opening), *asked.pop(GetStep, ())])
        # The versions of a function compress well side by side.
        views = sorted(session.views.views.values(), key=lambda each: each.new.name)
        shares.offer(_by_kernel([view for view in views if view.new.kind == "tir"]))
        shares.offer(readings[1:])
        entries = (each for view in views if view.new.kind != "tir" for each in (view.old, view.new) if each)
        shares.offer([Share([GetScript(each.function) for each in entries])])
        monitor.progress("Following every value")
        store.answer(session, itertools.chain(*asked.values()))
        monitor.progress("Drawing the graphs")
        for view in views:
            if view.new.kind != "tir":
                _store_view(session, view, complete, store)
        store.answer(session, asked_last.requests(session))
        parts = list(shares.results())
        for each in extras:
            each.store(store)
    session.views.arrangement.cache_clear()
    shelves: Shelves = defaultdict(Shelf)
    for part in (store.close(), *parts):
        for kind, shelf in part.items():
            shelves[kind].extend(shelf)
    return shelves


def _is_worth_a_worker(session: Session, branches: list[BranchAnalysis]) -> bool:
    modules = modules_in(branch.record for branch in branches)
    functions = {entry.function for module in modules for entry in module.entries}
    bindings = sum(len(t.variables) for t in branches[0].context(0).tables.values()) * len(modules)
    is_large = len(functions) >= LEAST_FUNCTIONS or bindings >= LEAST_BINDINGS
    return is_large and (os.cpu_count() or 1) > 1 and not session.restriction


def _of_opening(session: Session, opening: Location) -> Iterator[Request[Any]]:
    workspace = session.workspace
    yield GetOverview()
    if opening.base:
        branch, base = workspace.branch(opening.branch or None), workspace.branch(opening.base.branch)
        yield CompareSteps(branch.id, opening.step, base.id, opening.base.step)


def _by_lens(requests: Iterable[GetReading]) -> Iterable[Share]:
    shares: dict[str, Share] = defaultdict(Share)
    for request in requests:
        shares[request.lens].requests.append(request)
    return shares.values()


def _by_kernel(views: list[FunctionView]) -> Iterable[Share]:
    """All the forms of a kernel stay together, so that each is read once."""
    shares: dict[int, Share] = defaultdict(Share)
    homes: dict[str, int] = {}
    for at, view in enumerate(views):
        home = homes.setdefault(DEVICE_SUFFIX.sub("", view.new.name), at * KERNEL_SHARES // len(views))
        shares[home].views.append(KernelViewName.of(view))
    return shares.values()


def _store_view(session: Session, view: FunctionView, complete: bool, store: ReplyStore) -> None:
    store.answer(session, (each for each in asked_of_view.requests(view) if not isinstance(each, GetScript)))
    if view.arrangement(False).drawing.folded:
        table = session.workspace.analyses.table(view.new)
        if complete or (table and len(table.variables) <= LARGEST_RAW_GRAPH):
            store.answer(session, of_one_graph(view, raw=True))
        else:
            store.refuse(GetGraph(view.id, True), LEFT_OUT)
