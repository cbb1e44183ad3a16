"""`relax-explorer check`."""

from typing import Annotated, Any

from explorer.api.progress import monitoring, say_written
from explorer.api.stage_reports import stage_reporter
from explorer.cli.options import (
    Complete,
    Converters,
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
    option,
    read_dims,
    read_importing,
    read_options,
    read_source,
)
from explorer.cli.output import check_outputs, show, tell
from explorer.diagnose import check as diagnosis
from explorer.diagnose.case import Case
from explorer.diagnose.verdict import Verdict
from explorer.execution.inputs import arrays
from explorer.execution.spec import Inputs
from explorer.tracefile.file_kinds import NEW_FILE, REPORT
from explorer.tracefile.outputs import replacing
from explorer.views.verdicts import converter_advice, message_of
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
    quick: Annotated[bool, flag("--quick", "Skip the simulation of each kernel.")] = False,
    write_converter: Annotated[
        str | None, option("FILE.py", "If an operator fails to import, write a converter to fill in.")
    ] = None,
    html: Html = None,
    complete: Complete = False,
    converters: Converters = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """Find the pass or the operator that makes a model fail or give a wrong result.

    It compares the import with the model's own framework, each kernel with its original form, and the
    result with an unoptimized build. The exit status is 0 if all agree, 1 for a fault, and 3 if there was
    nothing to compare the result with.

    Example: relax-explorer check model.onnx --target cuda
    """
    given = Inputs(arrays.plain_inputs(inputs), read_dims(dims))
    case = Case(
        read_source(name, module, read_importing(converters, dims)),
        passes,
        target,
        read_options(options),
        given,
        arrays.plain_outputs(expected),
        function,
        rtol,
        quick,
    )
    check_outputs([name, inputs, expected, converters], (html, REPORT), (write_converter, NEW_FILE))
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
    advice = converter_advice(
        verdict, "`--write-converter FILE.py` writes one to fill in, for `--converters`."
    )
    if write_converter and verdict.converter:
        with replacing(write_converter, NEW_FILE) as stream:
            stream.write(verdict.converter.encode())
        advice = converter_advice(
            verdict, f"Fill in {write_converter}, and check again with `--converters {write_converter}`."
        )
    show(as_json, lambda: verdict_as_json(verdict), lambda: f"{verdict.kind}: {message_of(verdict)}{advice}")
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
        "converter": verdict.converter,
    }
