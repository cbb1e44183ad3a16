"""Checking a branch, and where its verdict leads."""

from dataclasses import replace

from explorer.compiler.loadable import Loadable
from explorer.diagnose.case import Case
from explorer.diagnose.check import check
from explorer.diagnose.verdict import Verdict
from explorer.frontends.source import ModelInMemory, Source, has_reference
from explorer.protocol.location import FunctionStep, Location
from explorer.protocol.runs import CheckBranch, CheckReport
from explorer.views.drawing.function import labels
from explorer.views.replies.runs import inputs_of
from explorer.views.session import Session, handles
from explorer.views.verdicts import message_of
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor
from explorer.worker.monitor import DEFAULT_TIMEOUT


@handles
def check_branch(session: Session, request: CheckBranch, monitor: Monitor) -> CheckReport:
    """The branch's passes are run again, and the trace of that is shown beside it."""
    workspace, branch = session.workspace, session.branch(request.branch)
    origin = branch.history.contents.origin
    start, passes = branch.replayable()
    source = (not start and _model_of(branch)) or replace(
        branch.history.export(branch.record, start, monitor), name=origin.title
    )
    function = None if request.driver else request.function or None
    case = Case(source, passes, branch.target, branch.options, inputs_of(session, request), function=function)
    verdict, checked = check(case, replace(monitor, timeout=monitor.timeout or DEFAULT_TIMEOUT))
    report = CheckReport(verdict.kind, message_of(verdict), None)
    if verdict.step is not None:
        shown = workspace.adopt(checked, checked.branch)
        report.at = location_of(verdict, shown, workspace.invite(shown, "check"))
        session.checks[shown.id] = report
    session.checks[branch.id] = report
    workspace.announce(follow=False)
    return report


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
