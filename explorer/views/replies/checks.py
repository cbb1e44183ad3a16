"""Checking a branch, and where its verdict leads."""

from dataclasses import replace

import msgspec

from explorer.compiler.history import last_outer, plan
from explorer.compiler.loadable import Loadable
from explorer.diagnose.case import Case
from explorer.diagnose.check import check
from explorer.diagnose.verdict import Verdict
from explorer.frontends.source import ModelInMemory, Source, has_reference
from explorer.protocol.location import FunctionStep, Location
from explorer.protocol.runs import CheckBranch, CheckReport
from explorer.views.drawing.function import labels
from explorer.views.kernel_list import list_kernels
from explorer.views.replies.runs import inputs_of
from explorer.views.session import Session, handles
from explorer.views.verdicts import message_of, remedy_in
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor
from explorer.worker.monitor import DEFAULT_TIMEOUT


@handles
def check_branch(session: Session, request: CheckBranch, monitor: Monitor) -> CheckReport:
    """The branch's passes are run again, and the fault is shown in the branch itself where that has the
    step.
    """
    workspace, branch = session.workspace, session.branch(request.branch)
    origin = branch.history.contents.origin
    start, passes = branch.replayable()
    source = (not start and _model_of(branch)) or replace(
        branch.history.export(branch.record, start, monitor), name=origin.title
    )
    function = None if request.driver else request.function or None
    case = Case(source, passes, branch.target, branch.options, inputs_of(session, request), function=function)
    verdict, checked = check(case, replace(monitor, timeout=monitor.timeout or DEFAULT_TIMEOUT))
    message, dims = message_of(verdict), dict(verdict.trial.dims) if verdict.trial else {}
    report = CheckReport(verdict.kind, message, None, dims, remedy_in(message), verdict.converter)
    if verdict.step is not None:
        found = workspace.adopt(checked, checked.branch)
        own = None if start else _own_branch(session, branch, found, verdict, monitor)
        report.at = location_of(verdict, found, own.name if own else workspace.invite(found, "check"))
        shown = own or found
        has_threads = (
            own
            and own.target_kind != "llvm"
            and any(k.launches for k in list_kernels(own) if k.entry.name == verdict.kernel)
        )
        if has_threads and verdict.reason.startswith("race"):
            report.at = msgspec.structs.replace(
                report.at, mode="kernels", kernel=verdict.kernel, tab="Threads"
            )
        session.checks[shown.id] = report
    session.checks[branch.id] = report
    workspace.announce(follow=False)
    return report


def show_failed_import(session: Session, verdict: Verdict) -> None:
    branch = session.workspace.branch()
    at = location_of(verdict, branch, branch.name)
    session.checks[branch.id] = CheckReport(
        verdict.kind, message_of(verdict), at, {}, None, verdict.converter
    )


def _own_branch(
    session: Session, branch: BranchAnalysis, checked: BranchAnalysis, verdict: Verdict, monitor: Monitor
) -> BranchAnalysis | None:
    """Return a branch that the user can edit, with the checked steps up to the fault. It may need a build."""

    def has_the_steps(each: BranchAnalysis) -> bool:
        names = ([step.name for step in side.steps[: (verdict.step or 0) + 1]] for side in (each, checked))
        return next(names) == next(names)

    history = session.workspace.history
    if branch.history is not history:
        return None
    needs_build = not has_the_steps(branch) or verdict.stage == "kernel"
    if needs_build and not any(each.kind == "build" for each in branch.actions) and verdict.kind != "timeout":
        history.switch(branch.name)
        history.apply(
            plan(None, [], checked.target, branch.options), last_outer(branch.steps), monitor, "check"
        )
        branch = session.workspace.branch()
    return branch if has_the_steps(branch) else None


def _model_of(branch: BranchAnalysis) -> Loadable | None:
    """The framework's own model, unless its file has changed since it was opened."""
    source = branch.history.source
    is_file = isinstance(source, Source) and source.is_unchanged and has_reference(source)
    return source if is_file or isinstance(source, ModelInMemory) else None


def location_of(verdict: Verdict, branch: BranchAnalysis, name: str) -> Location:
    """The guilty step. A source operator is selected in the input, and followed from there."""
    step = verdict.step or 0
    home = 0 if verdict.in_input else step
    table = branch.context(home).tables.get(verdict.function or "")
    selection = (
        labels(table.variables.values()).get(verdict.variable)
        if table and verdict.variable is not None
        else None
    )
    if home != step and selection and verdict.function:
        return Location(name, step, selection=selection, origin=FunctionStep(verdict.function, home))
    return Location(name, step, function=verdict.function, selection=selection)
