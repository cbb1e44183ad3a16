"""Measuring a branch's drift, and showing it as a run."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.lenses.drift import LENS, drifts_at
from explorer.compiler.history import requests_for
from explorer.diagnose.drift.study import Study
from explorer.execution.results import RunData
from explorer.execution.spec import Inputs
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.values import Drift, ValueDrift
from explorer.numerics.drift import position_of
from explorer.protocol.drifting import DriftBranch, GetDriftRow
from explorer.protocol.graphs import GetReading
from explorer.protocol.location import BranchStep
from explorer.protocol.runs import DriftModule, DriftReport, DriftRow
from explorer.views import drift_text
from explorer.views.replies.editing import moved_to, switch_to
from explorer.views.replies.runs import keep, measured_at, pointer_to, read_inputs, report_of, single_sizes
from explorer.views.session import Run, Session, asked_last, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

BRANCH = "float16"


@handles
def drift_branch(session: Session, request: DriftBranch, monitor: Monitor) -> BranchStep:
    history, inputs = (
        switch_to(session, request.branch),
        Inputs(read_inputs(request.inputs), single_sizes(request.dims)),
    )
    try:
        within = float(request.within) if request.within.strip() else None
    except ValueError:
        raise InputError(f"An error is a number such as 3e-3, and {request.within!r} is not one.") from None
    measured = (run.data.drift for run, _ in session.runs.values() if run.branch.id == request.branch)
    earlier = next((each.kept for each in reversed(list(measured)) if each), ())
    if not session.branch(request.branch).chosen_passes():
        history.apply_as_one(requests_for(known_passes.MIXED_PRECISION, None, "{}"), 0, monitor, BRANCH)
    try:
        with contextlib.closing(Study(history, False, inputs, request.function or None, monitor)) as study:
            found, step = study.measure(request.keep, within), study.end
            found = replace(found, kept=tuple(dict.fromkeys((*earlier, *found.kept))))
            show_drift(session, session.workspace.branch(), step, found, study.sizes())
    finally:
        session.workspace.announce(follow=False)
    return moved_to(session, step)


def show_drift(
    session: Session, branch: BranchAnalysis, step: int, found: Drift, dims: dict[str, int]
) -> None:
    """Make a drift measurement the session's latest run."""
    function = found.values[0].place[0] if found.values else "main"
    run = Run(branch, step, RunData("cpu", "", "llvm", function, [], {}, dims, None, drift=found))
    report = report_of(run, None)
    modules = [DriftModule(name, depth, _finite(error)) for name, depth, error in drift_text.by_module(found)]
    report.drift = DriftReport(
        drift_text.sentences(found, dims), [_row(run, each) for each in found.values], modules
    )
    keep(session, run, report)


def _finite(error: float) -> float | None:
    return None if error == math.inf else error


def _row(run: Run, value: ValueDrift) -> DriftRow:
    fit = value.fit
    return DriftRow(
        value.name,
        value.operator,
        value.name if value.origin and not value.origin.file else value.binding,
        _finite(value.error),
        _finite(value.own_error),
        drift_text.remarks(value),
        pointer_to(run, value.place),
        fit.dtype,
        f"{fit.least:.2g} to {fit.most:.5g}",
        (position_of(fit.least), position_of(fit.most)),
        fit.reference,
        fit.own,
    )


@handles
def drift_row(session: Session, request: GetDriftRow, _: Monitor) -> list[int]:
    value = measured_at(session, request, drifts_at)
    return [session.runs[request.run][0].measured.drifts.index(value)] if value else []


@asked_last
def drift_readings(session: Session) -> Iterator[GetReading]:
    for number, (run, _) in session.runs.items():
        for step in range(run.index + 1) if run.data.drift else ():
            yield GetReading(run.branch.id, step, run.data.function, LENS.name, number)
