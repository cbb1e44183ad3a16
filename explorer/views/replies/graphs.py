"""A function's graph, its annotations as graphs, and what a lens says of it."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.grouping import gist
from explorer.analysis.lenses import lenses, read_kernel_with
from explorer.analysis.lenses.vocabulary import Reading
from explorer.model.errors import InputError
from explorer.model.trace import FunctionId
from explorer.protocol import graphs as protocol
from explorer.protocol.messages import Query
from explorer.protocol.pictures import GetDetails, GetPicture, KernelChanges, Picture
from explorer.views.functions import FunctionView
from explorer.views.session import Session, asked_last, asked_of_branch, asked_of_view, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

MOST_FACTS = 200


@asked_of_view
def _of_each_graph(view: FunctionView) -> Iterator[Query[object]]:
    if view.new.kind == "tir":
        yield from (GetPicture(view.id), GetDetails(view.id))
    else:
        yield from (*of_one_graph(view, raw=False), protocol.GetPairs(view.id))


def of_one_graph(view: FunctionView, raw: bool) -> Iterator[Query[object]]:
    yield from (kind(view.id, raw) for kind in (protocol.GetGraph, protocol.GetHomes, protocol.GetIndex))
    yield from (protocol.GetPiece(view.id, raw, piece) for piece in range(view.arrangement(raw).count))


@handles
def graph(session: Session, request: protocol.GetGraph, _: Monitor) -> protocol.GraphPlan:
    return session.views[request.view].arrangement(request.raw).plan()


@handles
def piece(session: Session, request: protocol.GetPiece, _: Monitor) -> protocol.GraphPiece:
    return session.views[request.view].arrangement(request.raw).piece(request.piece)


@handles
def homes(session: Session, request: protocol.GetHomes, _: Monitor) -> list[list[int]]:
    return session.views[request.view].arrangement(request.raw).homes()


@handles
def index(session: Session, request: protocol.GetIndex, _: Monitor) -> list[protocol.IndexRow]:
    return session.views[request.view].arrangement(request.raw).index()


@handles
def pairs(session: Session, request: protocol.GetPairs, _: Monitor) -> list[tuple[int, int]]:
    return [pair for pair in session.views[request.view].diff.matching.pairs.items() if pair[0] != pair[1]]


@handles
def picture(session: Session, request: GetPicture, _: Monitor) -> Picture:
    return session.views[request.view].picture()


@handles
def details(session: Session, request: GetDetails, _: Monitor) -> KernelChanges:
    found = session.views[request.view].details()
    return KernelChanges(gist(found), found)


@asked_last
def _of_each_annotation(session: Session) -> Iterator[protocol.GetTypes]:
    return map(protocol.GetTypes, list(session.views.types))


@handles
def types(session: Session, request: protocol.GetTypes, _: Monitor) -> protocol.GraphPiece:
    return session.views.types_piece(request.types)


def _lenses_of_code() -> list[str]:
    return [name for name, lens in lenses().items() if not lens.applies_to]


@asked_of_branch
def _of_each_lens(branch: BranchAnalysis) -> Iterator[protocol.GetReading]:
    for step in branch.first_steps.values():
        for function in branch.context(step).tables:
            yield from (
                protocol.GetReading(branch.id, step, function, lens, None) for lens in _lenses_of_code()
            )


@asked_of_view
def _of_each_kernel_lens(view: FunctionView) -> Iterator[protocol.GetKernelReading]:
    yield from (
        protocol.GetKernelReading(view.new.function, lens)
        for lens in _lenses_of_code()
        if view.new.kind == "tir"
    )


@handles
def kernel_reading(session: Session, request: protocol.GetKernelReading, _: Monitor) -> Reading:
    return read_kernel_with(request.lens, session.workspace.analyses.inventory(FunctionId(request.script)))


@handles
def reading(session: Session, request: protocol.GetReading, _: Monitor) -> Reading:
    if request.run is not None and request.run not in session.runs:
        raise InputError("That run is no longer here. Run it again.")
    run = None if request.run is None else session.runs[request.run][0].measured
    whole = session.branch(request.branch).reading(request.step, request.function, request.lens, run)
    return replace(whole, facts=whole.facts[:MOST_FACTS])
