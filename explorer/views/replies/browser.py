"""A run on the GPU of the viewer's own browser: its plan goes out, and its results come back."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import msgspec

from explorer.compiler.history import last_outer
from explorer.execution import workers
from explorer.execution.browser.completion import completed
from explorer.execution.spec import Inputs, RunRequest, runnable_step
from explorer.model.errors import InputError, RunError
from explorer.protocol import runs as protocol
from explorer.protocol.messages import Done, Query
from explorer.views.replies.runs import keep, read_inputs, report_of, single_sizes
from explorer.views.session import Run, RunToCome, Session, asked_last, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

# Visitors who have no token send results too, so what is kept of them is bounded.
MOST_RUNS, LONGEST_TEXT, MOST_SAMPLES = 50, 300, 64


def plan_of(branch: BranchAnalysis, index: int, request: RunRequest, monitor: Monitor) -> RunToCome:
    return RunToCome(branch, index, request, workers.planning.plan_run(monitor, request))


def plan_for_readers(branch: BranchAnalysis, dims: Mapping[str, int], monitor: Monitor) -> RunToCome:
    """Of the module after the author's own passes. A build for another target is not followed."""
    builds = (action.base for action in branch.actions if action.kind == "build")
    index = runnable_step(branch.record, next(builds, last_outer(branch.steps)))
    return plan_of(branch, index, RunRequest(branch.spec(index, monitor), Inputs(dims=dict(dims))), monitor)


def _offer(session: Session, coming: RunToCome) -> protocol.BrowserPlan:
    report = report_of(Run(coming.branch, coming.index, coming.planned.data), None)
    session.planned = report.id, coming
    return protocol.BrowserPlan(coming.planned.plan, report)


@handles
def plan_step(session: Session, request: protocol.PlanStep, monitor: Monitor) -> protocol.BrowserPlan:
    branch = session.branch(request.branch)
    index = runnable_step(branch.record, request.step)
    spec = replace(branch.spec(index, monitor), function=request.function or None)
    wanted = RunRequest(
        spec, Inputs(read_inputs(request.inputs), single_sizes(request.dims)), compare=request.compare
    )
    return _offer(session, plan_of(branch, index, wanted, monitor))


@handles
def prepared_plan(session: Session, request: protocol.GetPreparedPlan, _: Monitor) -> protocol.BrowserPlan:
    if session.prepared is None:
        raise InputError("No run has been prepared for this trace.")
    coming = session.prepared()
    with session.workspace.lock:
        return _offer(session, coming)


@asked_last
def _of_the_plan(session: Session) -> Iterator[Query[object]]:
    if session.prepared:
        yield protocol.GetPreparedPlan()


def _planned(session: Session, run: int) -> RunToCome:
    if session.planned is None or session.planned[0] != run:
        raise InputError("Another plan has been made since this one. Run it again.")
    return session.planned[1]


@handles
def finish(session: Session, request: protocol.FinishInBrowser, _: Monitor) -> protocol.RunReport:
    coming = _planned(session, request.run)
    data = completed(
        coming.planned,
        request.adapter[:LONGEST_TEXT],
        request.outputs,
        request.model_us[:MOST_SAMPLES],
        [each[:MOST_SAMPLES] for each in request.calls_us],
    )
    notes = (*data.notes, *(each[:LONGEST_TEXT] for each in request.notes[:4]))
    run = Run(coming.branch, coming.index, replace(data, notes=notes))
    if session.restriction and len(session.runs) >= MOST_RUNS:
        del session.runs[next(iter(session.runs))]
    return keep(session, run, msgspec.structs.replace(report_of(run, None), id=request.run))


@handles
def locate(session: Session, request: protocol.LocateInBrowser, monitor: Monitor) -> Done:
    coming, data = _planned(session, request.run), session.last_run
    if data is None or data.mismatch is None or request.run not in session.runs:
        return Done()
    try:
        first = workers.planning.first_difference(monitor, coming.request, request.written)
    except RunError as error:
        data = replace(data, notes=(*data.notes, f"The first kernel that differs was not found. {error}"))
    else:
        lead = "The result on browser differs from the CPU's."
        data = replace(data, mismatch=replace(first, message=f"{lead} {first.message}")) if first else data
    run = Run(coming.branch, coming.index, data)
    keep(session, run, msgspec.structs.replace(report_of(run, None), id=request.run))
    return Done()
