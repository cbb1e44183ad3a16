"""`trace`, `record` and `compare`."""

import contextlib
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from explorer import tracefile
from explorer.api import opening
from explorer.api.comparing import compare_sources
from explorer.api.progress import monitoring
from explorer.api.records import Change
from explorer.api.running import function_records
from explorer.api.trace import NOTHING_RECORDED, Comparison, Trace
from explorer.commands import arguments, budgets
from explorer.compiler.history import History
from explorer.frontends.scripts import record_script
from explorer.frontends.source import Source
from explorer.model.errors import InputError, RunError
from explorer.model.text import printable
from explorer.running import launch
from explorer.running.call_times import chrome_trace
from explorer.running.results import RunData
from explorer.tracefile.file_kinds import REPORT, TIMELINE, TRACE
from explorer.tracefile.outputs import replacing
from explorer.views import run_text, tables
from explorer.worker import Monitor


def trace(args: Namespace) -> int:
    source = arguments.source(args)
    arguments.check_outputs([source.path], (args.output, TRACE), (args.html, REPORT))
    if (args.plan and not args.html) or (args.dim and not args.plan):
        raise InputError("--dim sets a size for --plan, which goes into the report of --html.")
    with monitoring(args.timeout) as monitor:
        history = opening.start(source, args.passes, args.target, arguments.options(args), True, monitor)
    with contextlib.closing(history.engine) if history.engine else contextlib.nullcontext():
        return _report(args, Trace(history), monitor.interrupted, {})


def record(args: Namespace) -> int:
    try:
        outputs = (args.output, TRACE), (args.html, REPORT), (args.timeline, TIMELINE)
        arguments.check_outputs([args.script, *args.script_args], *outputs)
    except InputError as error:
        raise InputError(f"{error} Options that are meant for the script go after `--`.") from None
    profiles: list[RunData] = []

    def profiled(monitor: Monitor, path: str, words: list[str]) -> str | None:
        failure, profile = launch.profile_script(monitor, path, words)
        profiles.append(profile)
        return failure

    job = profiled if args.profile or args.timeline else None
    # The output grows as passes run, so that it is a usable trace even if this process is killed.
    with (
        tracefile.GrowingFile(args.output) if args.output else contextlib.nullcontext() as growing,
        monitoring(args.timeout) as monitor,
    ):
        monitor.deliver = growing.deliver if growing else monitor.deliver
        recorded = record_script(args.script, args.script_args, monitor, job)
    profile = next((each for each in profiles if each.functions), None)
    if job and not profile:
        why = "It called no VM on this machine." if profiles else "It ended before one could be made."
        arguments.tell([f"relax-explorer: The script has no profile. {why}"])
    if profile and args.timeline:
        with replacing(args.timeline, TIMELINE) as stream:
            stream.write(chrome_trace(profile))
    more = {"functions": function_records(profile) if profile else []} if job else {}
    if recorded.contents is None:
        if args.json:
            arguments.show(args, lambda: {"steps": [], "error": recorded.failure} | more, None)
        why = recorded.failure or "Passes in other processes are not seen."
        arguments.tell([*recorded.notices, f"relax-explorer: {NOTHING_RECORDED} {why}"])
    else:
        _report(args, Trace(History(recorded.contents)), monitor.interrupted, more)
    if profile and not args.json and not args.csv:
        parts = (*run_text.profile_lines(profile), profile.notes)
        print(printable("".join("\n" + "\n".join(lines) + "\n" for lines in parts)), end="")
    return recorded.failure is not None


def compare(args: Namespace) -> int:
    """Two sources are compared as modules, unless there is something to trace them for."""
    allowances = budgets.read_budget(args.budget)
    sources = [arguments.source(args, each) for each in (args.first, args.second)]
    if args.first == args.second == "-":
        raise InputError("Only one of the two can come from standard input.")
    lines: list[budgets.BudgetLine] = []
    with monitoring(args.timeout) as monitor, contextlib.ExitStack() as engines:
        if allowances or args.passes or args.target or any(map(opening.is_traced, sources)):
            first, second = _traced(sources, args, monitor, engines)
            found: Comparison
            found, notices = first.compare(second), [*first.notices, *second.notices]
            failed = (
                step for each in (first, second) for step in each.steps[::-1] if allowances and step.error
            )
            if step := next(failed, None):
                raise RunError(f"The budget was not checked, since {step.name} failed. {step.error}")
            lines = budgets.judge(allowances, first, second)
        else:
            found = compare_sources(sources[0], sources[1], monitor)
            notices = list(found._workspace.history.contents.notices)
        arguments.tell(notices)
        where = [step and {"index": step.index, "name": step.name} for step in (found.first, found.second)]
        arguments.show(
            args,
            lambda: {
                "same": found.same,
                "first": where[0],
                "second": where[1],
                "changes": _changes(found.changes),
                "budget": lines,
            },
            lambda: "\n".join([repr(found), *map(str, lines)]),
        )
    return any(each.over for each in lines)


def _traced(
    sources: list[Source], args: Namespace, monitor: Monitor, engines: contextlib.ExitStack
) -> Iterator[Trace]:
    """A source beside a saved trace is built for that one's target, unless it is told otherwise."""
    saved = {
        at: opening.open_traced(each, monitor) for at, each in enumerate(sources) if opening.is_traced(each)
    }
    if len(saved) == len(sources) and (args.passes or args.target):
        raise InputError("These are saved traces, so they take no passes and no target.")
    target = args.target or next((Trace(each)._branch.target for each in saved.values()), None)
    for at, source in enumerate(sources):
        history = saved.get(at) or opening.start(source, args.passes, target, "{}", True, monitor)
        if history.engine:
            engines.callback(history.engine.close)
        if monitor.interrupted:
            raise KeyboardInterrupt
        yield Trace(history)


def _report(args: Namespace, result: Trace, interrupted: bool, more: dict[str, Any]) -> int:
    if args.output:
        result.save(args.output)
    if args.html:
        plan = getattr(args, "plan", False) and (arguments.dims(args) or True)
        result.to_html(args.html, plan=plan, complete=args.complete)
    if args.json or args.csv:
        arguments.tell(result.notices)
    if args.csv:
        print(tables.as_csv(args.csv, result.table(args.csv)), end="")
    else:
        arguments.show(args, lambda: _as_json(result) | more, result.__repr__)
    if interrupted:
        raise KeyboardInterrupt
    return any(step.error for step in result if step.depth == 0)


def _changes(changes: Iterable[Change]) -> list[dict[str, Any]]:
    return [
        {"function": c.function, "binding": c.binding, "kind": c.kind, "before": c.before, "after": c.after}
        for c in changes
    ]


def _as_json(result: Trace) -> dict[str, Any]:
    steps = [
        {
            "name": step.name,
            "depth": step.depth,
            "seconds": step.seconds,
            "changed": step.changed,
            "error": step.error,
            "changes": _changes(step.changes),
            "findings": [
                asdict(each) | {"origin": each.origin and each.origin.name} for each in step.findings
            ],
        }
        for step in result
    ]
    return {"notices": result.notices, "steps": steps}
