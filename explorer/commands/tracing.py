"""`trace`, `record` and `compare`."""

import contextlib
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from explorer import tracefile
from explorer.api import opening
from explorer.api.progress import monitoring
from explorer.api.records import Change
from explorer.api.trace import NOTHING_RECORDED, Trace
from explorer.commands import arguments
from explorer.compiler.history import History
from explorer.frontends.scripts import record_script
from explorer.frontends.source import name_source


def trace(args: Namespace) -> int:
    source = arguments.source(args)
    arguments.check_outputs([source.path], [args.output, args.html])
    with monitoring(args.timeout) as monitor:
        history = opening.start(source, args.passes, args.target, arguments.options(args), True, monitor)
    if history.engine:
        history.engine.close()
    return _report(args, Trace(history), monitor.interrupted)


def record(args: Namespace) -> int:
    arguments.check_outputs([args.script], [args.output, args.html])
    # The output grows as passes run, so that it is a usable trace even if this process is killed.
    with (
        tracefile.GrowingFile(args.output) if args.output else contextlib.nullcontext() as growing,
        monitoring(args.timeout) as monitor,
    ):
        monitor.deliver = growing.deliver if growing else monitor.deliver
        recorded = record_script(args.script, args.script_args, monitor)
    if recorded.contents is None:
        if args.json:
            arguments.show(args, lambda: {"steps": [], "error": recorded.failure}, None)
        why = recorded.failure or "Passes in other processes are not seen."
        arguments.tell([*recorded.notices, f"relax-explorer: {NOTHING_RECORDED} {why}"])
    else:
        _report(args, Trace(History(recorded.contents)), monitor.interrupted)
    return recorded.failure is not None


def compare(args: Namespace) -> int:
    with monitoring() as monitor:
        first, second = (
            Trace(opening.open_saved(name_source(Path(path)), monitor)) for path in (args.first, args.second)
        )
    arguments.tell([*first.notices, *second.notices])
    found = first.compare(second)
    where = [step and {"index": step.index, "name": step.name} for step in (found.first, found.second)]
    arguments.show(
        args,
        lambda: {
            "same": found.same,
            "first": where[0],
            "second": where[1],
            "changes": _changes(found.changes),
        },
        found.__repr__,
    )
    return 0


def _report(args: Namespace, result: Trace, interrupted: bool) -> int:
    if args.output:
        result.save(args.output)
    if args.html:
        result.to_html(args.html)
    if args.json:
        arguments.tell(result.notices)
    arguments.show(args, lambda: _as_json(result), result.__repr__)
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
