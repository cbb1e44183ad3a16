"""`relax-explorer trace`."""

import contextlib
from typing import Annotated

from explorer.api import opening
from explorer.api.progress import monitoring
from explorer.api.trace import Trace
from explorer.cli.options import (
    Complete,
    Converters,
    Dims,
    Html,
    Json,
    ModuleName,
    Options,
    Passes,
    SourceName,
    Target,
    Timeout,
    TraceFile,
    flag,
    read_dims,
    read_importing,
    read_options,
    read_source,
)
from explorer.cli.output import Csv, TraceOutputs, check_outputs
from explorer.model.errors import InputError
from explorer.tracefile.file_kinds import REPORT, TRACE


def trace(
    name: SourceName,
    module: ModuleName = None,
    passes: Passes = None,
    target: Target = None,
    options: Options = None,
    output: TraceFile = None,
    html: Html = None,
    complete: Complete = False,
    plan: Annotated[
        bool, flag("--plan", "Let the report run on its reader's GPU. It then holds the weights.")
    ] = False,
    dims: Dims = None,
    converters: Converters = None,
    timeout: Timeout = None,
    as_json: Json = False,
    csv: Csv = None,
) -> int:
    """Run compiler passes on a model, and say what each one changed.

    With neither --passes nor --target, it traces the build for the CPU.

    Example: relax-explorer trace model.onnx --target cuda --html report.html
    """
    source = read_source(name, module, read_importing(converters, dims, if_needed=plan))
    check_outputs([source.path], (output, TRACE), (html, REPORT))
    if plan and not html:
        raise InputError("--plan goes into the report of --html, so give that too.")
    wanted = TraceOutputs(output, html, complete, as_json, csv, plan and (read_dims(dims) or True))
    with monitoring(timeout) as monitor:
        history = opening.start(source, passes, target, read_options(options), True, monitor)
    with contextlib.closing(history.engine) if history.engine else contextlib.nullcontext():
        return wanted.give(Trace(history), monitor.interrupted, {})
