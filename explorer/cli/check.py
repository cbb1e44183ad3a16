"""`relax-explorer check`."""

from typing import Annotated, Any

from explorer.api.progress import monitoring, say_written
from explorer.api.stage_reports import stage_reporter
from explorer.cli.options import (
    Complete,
    Dims,
    Expected,
    Function,
    Html,
    InputsFile,
    Json,
    ModuleName,
    Options,
    Passes,
    Rtol,
    SourceName,
    Target,
    Timeout,
    flag,
    read_dims,
    read_options,
    read_source,
)
from explorer.cli.output import check_outputs, show, tell
from explorer.diagnose import check as diagnosis
from explorer.diagnose.case import Case
from explorer.diagnose.verdict import Verdict
from explorer.execution.inputs import arrays
from explorer.execution.spec import Inputs
from explorer.tracefile.file_kinds import REPORT
from explorer.tracefile.outputs import replacing
from explorer.views.verdicts import message_of
from explorer.views.workspace import Workspace
from explorer.worker import Monitor
from explorer.worker.monitor import DEFAULT_TIMEOUT

STATUSES = {"ok": 0, "inconclusive": 3}
# A check that ends sooner prints its verdict alone.
PATIENCE_SECONDS = 2


def check(
    name: SourceName,
    module: ModuleName = None,
    passes: Passes = None,
    target: Target = None,
    options: Options = None,
    inputs: InputsFile = None,
    dims: Dims = None,
    function: Function = None,
    expected: Expected = None,
    rtol: Rtol = None,
    quick: Annotated[
        bool, flag("--quick", "Compare the import and the outputs, and simulate nothing.")
    ] = False,
    html: Html = None,
    complete: Complete = False,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """Find the pass at fault."""
    given = Inputs(arrays.plain_inputs(inputs), read_dims(dims))
    case = Case(
        read_source(name, module),
        passes,
        target,
        read_options(options),
        given,
        arrays.plain_outputs(expected),
        function,
        rtol,
        quick,
    )
    check_outputs([name, inputs, expected], (html, REPORT))
    with monitoring(timeout or DEFAULT_TIMEOUT) as monitor:
        verdict, history = diagnosis.check(case, monitor, stage_reporter(PATIENCE_SECONDS))
    tell(history.contents.notices)
    if html and not monitor.interrupted:
        from explorer.hosts.report import report_holds, write_report
        from explorer.views.replies.checks import location_of

        with replacing(html, REPORT) as stream:
            workspace = Workspace(history)
            opening = location_of(verdict, workspace.branch(), workspace.branch().name)
            write_report(workspace, stream, opening, None, complete, Monitor(timeout=monitor.timeout))
        say_written(html, report_holds(workspace))
    show(as_json, lambda: verdict_as_json(verdict), lambda: f"{verdict.kind}: {message_of(verdict)}")
    if monitor.interrupted:
        raise KeyboardInterrupt
    return STATUSES.get(verdict.kind, 1)


def verdict_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "verdict": verdict.kind,
        "pass": verdict.pass_name,
        "message": message_of(verdict),
        "function": verdict.function,
        "binding": verdict.binding,
        "origin": verdict.origin and verdict.origin.name,
        "builds": verdict.builds,
        "compared_with": verdict.compared_with,
        "tried": verdict.tried,
        "max_error": verdict.max_error,
    }
