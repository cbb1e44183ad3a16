"""`relax-explorer record`."""

import contextlib
from typing import Annotated

import typer

from explorer import tracefile
from explorer.api.progress import monitoring
from explorer.api.running import function_records
from explorer.api.trace import NOTHING_RECORDED, Trace
from explorer.cli.options import (
    Complete,
    Html,
    Json,
    Timeline,
    Timeout,
    TraceFile,
    flag,
)
from explorer.cli.output import Csv, TraceOutputs, check_outputs, show, tell
from explorer.compiler.history import History
from explorer.execution import workers
from explorer.execution.profiles.call_times import chrome_trace
from explorer.execution.results import RunData
from explorer.frontends.scripts.recording import record_script
from explorer.model.errors import InputError
from explorer.model.text import printable
from explorer.tracefile.file_kinds import REPORT, TIMELINE, TRACE
from explorer.tracefile.outputs import replacing
from explorer.views import run_text
from explorer.worker import Monitor


def record(
    script: Annotated[str, typer.Argument(metavar="SCRIPT.py")],
    script_args: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGUMENTS]")] = None,
    output: TraceFile = None,
    html: Html = None,
    complete: Complete = False,
    is_profiled: Annotated[
        bool, flag("--profile", "Also time the kernels of any model that it runs.")
    ] = False,
    timeline: Timeline = None,
    timeout: Timeout = None,
    as_json: Json = False,
    csv: Csv = None,
) -> int:
    """Run a Python script, and record every pass that it runs.

    The script needs no changes, and the trace survives if it crashes. Its own arguments follow --.

    Example: relax-explorer record build.py --html build.html -- --batch 4
    """
    wanted, script_args = TraceOutputs(output, html, complete, as_json, csv), script_args or []
    try:
        outputs = (output, TRACE), (html, REPORT), (timeline, TIMELINE)
        check_outputs([script, *script_args], *outputs)
    except InputError as error:
        raise InputError(f"{error} Options that are meant for the script go after `--`.") from None
    profiles: list[RunData] = []

    def profiled(monitor: Monitor, path: str, words: list[str]) -> str | None:
        failure, profile = workers.jobs.profile_script(monitor, path, words)
        profiles.append(profile)
        return failure

    job = profiled if is_profiled or timeline else None
    # The output grows as passes run, so that it is a usable trace even if this process is killed.
    with (
        tracefile.GrowingFile(output) if output else contextlib.nullcontext() as growing,
        monitoring(timeout) as monitor,
    ):
        monitor.deliver = growing.deliver if growing else monitor.deliver
        recorded = record_script(script, script_args, monitor, job)
    profile = next((each for each in profiles if each.functions), None)
    if job and not profile:
        why = "It called no VM on this machine." if profiles else "It ended before one could be made."
        tell([f"relax-explorer: The script has no profile. {why}"])
    if profile and timeline:
        with replacing(timeline, TIMELINE) as stream:
            stream.write(chrome_trace(profile))
    more = {"functions": function_records(profile) if profile else []} if job else {}
    if recorded.contents is None:
        if as_json:
            show(as_json, lambda: {"steps": [], "error": recorded.failure} | more, str)
        why = recorded.failure or "Passes in other processes are not seen."
        tell([*recorded.notices, f"relax-explorer: {NOTHING_RECORDED} {why}"])
    else:
        wanted.give(Trace(History(recorded.contents)), monitor.interrupted, more)
    if profile and not as_json and not csv:
        parts = (*run_text.profile_lines(profile), profile.notes)
        print(printable("".join("\n" + "\n".join(lines) + "\n" for lines in parts)), end="")
    return recorded.failure is not None
