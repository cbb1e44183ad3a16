"""`run`, `check`, `reduce` and `devices`."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

import explorer
from explorer.api import opening
from explorer.api.progress import monitoring, say_written
from explorer.api.trace import Trace
from explorer.commands import arguments
from explorer.compiler.history import History, requests_for
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.reproducer import DATA_SUFFIX, Reproducer
from explorer.diagnose.verdict import DEFAULT_TIMEOUT, IMPORT, Case, Verdict
from explorer.frontends.source import Source
from explorer.model.errors import InputError, RunError
from explorer.running import launch
from explorer.tracefile.file_kinds import ARRAYS, REDUCED_MODEL, REPORT, REPRODUCER, REPRODUCER_DATA, TIMELINE
from explorer.tracefile.outputs import replacing
from explorer.views import terminal
from explorer.views.disclosure import reproducer_holds
from explorer.views.workspace import Workspace
from explorer.worker import Monitor

RESULT_FIELDS = (
    "device",
    "adapter",
    "max_error",
    "mismatch",
    "median_us",
    "spread_us",
    "median_us_without_graph",
    "dims",
    "notes",
    "kernels",
    "hazards",
    "modules",
    "functions",
)


def run(args: Namespace) -> int:
    source = arguments.source(args)
    arguments.check_outputs([source.path, args.inputs], (args.outputs, ARRAYS), (args.timeline, TIMELINE))
    with _after_passes(source, args) as module:
        result = explorer.run(
            module,
            args.inputs,
            args.device,
            dims=arguments.dims(args),
            function=args.function,
            target=args.target,
            compare=not args.no_compare,
            cuda_graph=args.cuda_graph,
            timeout=args.timeout,
        )
    if args.timeline:
        result.save_timeline(args.timeline)
    if args.outputs:
        with replacing(args.outputs, ARRAYS) as stream:
            np.savez(stream, *result.outputs)
    outputs = [{"dtype": str(array.dtype), "shape": array.shape} for array in result.outputs]
    arguments.show(
        args,
        lambda: {name: getattr(result, name) for name in RESULT_FIELDS} | {"outputs": outputs},
        result.__repr__,
    )
    return result.mismatch is not None or bool(result.hazards)


@contextlib.contextmanager
def _after_passes(source: Source, args: Namespace) -> Iterator[Any]:
    """The passes see the target that the run will have, and no build follows them."""
    if not args.passes:
        yield source
        return
    with monitoring(args.timeout) as monitor:
        target = args.target or launch.target_of(args.device, monitor)
        requests = requests_for(args.passes, target, "{}")
        history = History.start(RemoteEngine(), source, requests, target, monitor)
    with contextlib.closing(history.live("")):
        if monitor.interrupted:
            raise KeyboardInterrupt
        if failed := next((step for step in reversed(history.branch.steps) if step.error), None):
            raise RunError(f"{failed.name} failed. {failed.error}")
        arguments.tell(history.contents.notices)
        yield Trace(history)


def check(args: Namespace) -> int:
    from explorer.diagnose import check as diagnosis

    case = _case(args)
    arguments.check_outputs([args.source, args.inputs, args.expected], (args.html, REPORT))
    with monitoring(args.timeout or DEFAULT_TIMEOUT) as monitor:
        verdict, history = diagnosis.check(case, monitor)
    arguments.tell(history.contents.notices)
    if args.html:
        from explorer.hosts.report import report_holds, write_report
        from explorer.views.replies.checks import location_of

        with replacing(args.html, REPORT) as stream:
            workspace = Workspace(history)
            opening = location_of(verdict, workspace.branch(), workspace.branch().name)
            write_report(workspace, stream, opening, None, args.complete, Monitor(timeout=monitor.timeout))
        say_written(args.html, report_holds(workspace))
    arguments.show(args, lambda: _as_json(verdict), lambda: f"{verdict.kind}: {verdict.message}")
    return verdict.kind != "ok"


def reduce(args: Namespace) -> int:
    from explorer.diagnose import check as diagnosis
    from explorer.diagnose.reduce import Reducer, reduce_import

    case, as_model = _case(args), args.output.lower().endswith(".onnx")
    inputs = [getattr(case.source, "path", None), args.inputs, args.expected]
    arguments.check_outputs(inputs, (args.output, REDUCED_MODEL if as_model else REPRODUCER))
    if not as_model:
        arguments.check_outputs([*inputs, args.output], (_data_path(args.output), REPRODUCER_DATA))
    with monitoring(args.timeout or DEFAULT_TIMEOUT) as monitor:
        verdict, history = diagnosis.check(case, monitor)
        case = replace(case, target=history.contents.origin.target or case.target)  # A kernel's own prevails.
        if verdict.kind == "ok":
            raise InputError(f"There is no fault to reduce. {verdict.message}")
        if verdict.guilty == IMPORT:
            cut = reduce_import(case, verdict, as_model, monitor)
            say_written(args.output, _write_reproducer(args.output, cut.reproducer, as_model))
            sizes = {"from": {"nodes": cut.before}, "to": {"nodes": cut.after}}
            summary = f"From {cut.before} nodes to {cut.after}"
        elif as_model:
            raise InputError(f"The fault is not in the import, so name a .py file for it.\n{verdict.message}")
        else:
            with contextlib.closing(Reducer(case, verdict, monitor)) as reducer:
                start, lines = reducer.size, reducer.kernel_lines
                try:
                    reducer.run(lambda: _write_reproducer(args.output, reducer.reproducer()))
                finally:
                    say_written(args.output, _write_reproducer(args.output, reducer.reproducer()))
            before, after = (
                f", lines of kernels: {n}" if lines else "" for n in (lines, reducer.kernel_lines)
            )
            sizes = {"from": asdict(start), "to": asdict(reducer.size)}
            summary = f"From {start}{before}\nto   {reducer.size}{after}"
    arguments.show(
        args, lambda: _as_json(verdict) | sizes, lambda: f"{verdict.kind}: {verdict.message}\n\n{summary}"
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
        arguments.check_outputs([], (data, REPRODUCER_DATA))
        Path(data).unlink(missing_ok=True)  # It belonged to the script that has just been replaced.
    return reproducer_holds(reproducer, data)


def devices(args: Namespace) -> int:
    with monitoring() as monitor:
        statuses = launch.survey(monitor)
    automatic = next((each.name for each in statuses if each.real_gpu), "cpu")
    rows = [(each.name, "works" if each.works else "absent", each.detail) for each in statuses]
    rows += [
        ("browser", "", "The GPU of whoever has the viewer open. Choose it in the Run tab."),
        ("remote", "", "Give rpc://HOST:PORT[/DEVICE] or tracker://HOST:PORT/KEY[/DEVICE] as the device."),
    ]
    text = "\n".join([*terminal.table(rows), f"auto chooses {automatic}."])
    arguments.show(
        args, lambda: {"auto": automatic, "devices": [asdict(each) for each in statuses]}, lambda: text
    )
    return 0


def _case(args: Namespace) -> Case:
    from explorer.running import arrays

    return Case(
        arguments.source(args),
        args.passes,
        args.target or opening.DEFAULT_TARGET,
        arguments.options(args),
        arrays.plain_inputs(args.inputs),
        arrays.plain_outputs(args.expected),
        arguments.dims(args),
        args.function,
    )


def _as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "verdict": verdict.kind,
        "pass": verdict.guilty,
        "message": verdict.message,
        "function": verdict.function,
        "binding": verdict.binding,
        "origin": verdict.origin and verdict.origin.name,
        "builds": verdict.builds,
        "compared_with": verdict.compared_with,
    }
