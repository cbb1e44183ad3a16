"""`relax-explorer reduce`."""

import contextlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from explorer.api.progress import monitoring, say_written
from explorer.cli.check import verdict_as_json
from explorer.cli.options import (
    Converters,
    Dims,
    Expected,
    Function,
    InputsFile,
    Json,
    ModuleName,
    Options,
    Passes,
    Rtol,
    SourceName,
    Target,
    Timeout,
    option,
    read_dims,
    read_importing,
    read_options,
    read_source,
)
from explorer.cli.output import check_outputs, show
from explorer.diagnose import check as diagnosis
from explorer.diagnose.case import Case
from explorer.diagnose.reduce.reducer import Reducer, reduce_import
from explorer.diagnose.reduce.reproducer import DATA_SUFFIX, Reproducer
from explorer.diagnose.verdict import IMPORT
from explorer.execution.inputs import arrays
from explorer.execution.spec import Inputs
from explorer.model.errors import InputError
from explorer.tracefile.file_kinds import REDUCED_MODEL, REPRODUCER, REPRODUCER_DATA
from explorer.tracefile.outputs import replacing
from explorer.views.disclosure import reproducer_holds
from explorer.views.verdicts import message_of
from explorer.worker.monitor import DEFAULT_TIMEOUT


def reduce(
    name: SourceName,
    output: Annotated[
        str,
        option("REPRO.py", "The script to write, or an .onnx file for a smaller model.", "-o", "--output"),
    ],
    module: ModuleName = None,
    passes: Passes = None,
    target: Target = None,
    options: Options = None,
    inputs: InputsFile = None,
    dims: Dims = None,
    function: Function = None,
    expected: Expected = None,
    rtol: Rtol = None,
    converters: Converters = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """Shrink a fault that `check` finds to a small script for a bug report.

    Example: relax-explorer reduce model.py --passes LegalizeOps,FuseOps -o repro.py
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
    )
    as_model = output.lower().endswith(".onnx")
    read = [getattr(case.source, "path", None), inputs, expected]
    check_outputs(read, (output, REDUCED_MODEL if as_model else REPRODUCER))
    if not as_model:
        check_outputs([*read, output], (_data_path(output), REPRODUCER_DATA))
    with monitoring(timeout or DEFAULT_TIMEOUT) as monitor:
        verdict, history = diagnosis.check(case, monitor)
        if monitor.interrupted:
            raise KeyboardInterrupt
        heading = message_of(verdict, with_numbers=False)
        case = replace(case, target=history.contents.origin.target or case.target)  # A kernel's own prevails.
        if not verdict.is_fault:
            raise InputError(f"There is no fault to reduce. {message_of(verdict)}")
        if verdict.guilty == IMPORT:
            cut = reduce_import(case, verdict, heading, as_model, monitor)
            say_written(output, _write_reproducer(output, cut.reproducer, as_model))
            sizes = {"from": {"nodes": cut.before}, "to": {"nodes": cut.after}}
            summary = f"From {cut.before} nodes to {cut.after}"
        elif as_model:
            raise InputError(
                f"The fault is not in the import, so name a .py file for it.\n{message_of(verdict)}"
            )
        else:
            with contextlib.closing(Reducer(case, verdict, heading, monitor)) as reducer:
                start, lines = reducer.size, reducer.kernel_lines
                try:
                    reducer.run(lambda: _write_reproducer(output, reducer.reproducer()))
                finally:
                    say_written(output, _write_reproducer(output, reducer.reproducer()))
            before, after = (
                f", lines of kernels: {n}" if lines else "" for n in (lines, reducer.kernel_lines)
            )
            sizes = {"from": asdict(start), "to": asdict(reducer.size)}
            summary = f"From {start}{before}\nto   {reducer.size}{after}"
    show(
        as_json,
        lambda: verdict_as_json(verdict) | sizes,
        lambda: f"{verdict.kind}: {message_of(verdict)}\n\n{summary}",
    )
    return 0


def _data_path(script: str) -> str:
    return str(Path(script).with_suffix(DATA_SUFFIX))


def _write_reproducer(path: str, reproducer: Reproducer, as_model: bool = False) -> str:
    """Write it with its data file, if it has one, and return a sentence on what they hold."""
    data = _data_path(path)
    if reproducer.data:
        with replacing(data, REPRODUCER_DATA) as stream:
            stream.write(reproducer.data)
    with replacing(path, REDUCED_MODEL if as_model else REPRODUCER) as stream:
        stream.write(reproducer.content)
    if not reproducer.data and not as_model:
        check_outputs([], (data, REPRODUCER_DATA))
        Path(data).unlink(missing_ok=True)  # It belonged to the script that has just been replaced.
    return reproducer_holds(reproducer, data)
