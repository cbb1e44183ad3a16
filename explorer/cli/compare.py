"""`relax-explorer compare`."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

import typer

from explorer.api import opening
from explorer.api.comparing import compare_sources
from explorer.api.progress import monitoring
from explorer.api.trace import Comparison, Trace
from explorer.cli import budgets
from explorer.cli.options import (
    SOURCE_HELP,
    Json,
    ModuleName,
    Passes,
    Target,
    Timeout,
    option,
    read_source,
)
from explorer.cli.output import changes_as_json, show, tell
from explorer.frontends.source import Source
from explorer.model.errors import InputError, RunError
from explorer.worker import Monitor


def compare(
    one: Annotated[str, typer.Argument(metavar="A", help=f"{SOURCE_HELP} It may also be a saved trace.")],
    other: Annotated[str, typer.Argument(metavar="B", help="What to compare it with.")],
    module: ModuleName = None,
    passes: Passes = None,
    target: Target = None,
    budget: Annotated[
        list[str] | None,
        option(
            "NAME=N",
            "Exit with 1 if kernels, calls, bytes, registers, spills or findings grow by more than N, or N%.",
        ),
    ] = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """List the differences between two modules, or two traces.

    Given saved traces, --passes or --target, it finds the first step at which the two compiles differ.

    Example: relax-explorer compare old.onnx new.onnx --target cuda --budget kernels=0
    """
    allowances = budgets.read_budget(budget or [])
    sources = [read_source(each, module) for each in (one, other)]
    if one == other == "-":
        raise InputError("Only one of the two can come from standard input.")
    lines: list[budgets.BudgetLine] = []
    with monitoring(timeout) as monitor, contextlib.ExitStack() as engines:
        if allowances or passes or target or any(map(opening.is_traced, sources)):
            first, second = _traced(sources, passes, target, monitor, engines)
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
        tell(notices)
        where = [step and {"index": step.index, "name": step.name} for step in (found.first, found.second)]
        show(
            as_json,
            lambda: {
                "same": found.same,
                "first": where[0],
                "second": where[1],
                "changes": changes_as_json(found.changes),
                "budget": lines,
            },
            lambda: "\n".join([repr(found), *map(str, lines)]),
        )
    return any(each.over for each in lines)


def _traced(
    sources: list[Source],
    passes: str | None,
    target: str | None,
    monitor: Monitor,
    engines: contextlib.ExitStack,
) -> Iterator[Trace]:
    """A source beside a saved trace is built for that one's target, unless it is told otherwise."""
    saved = {
        at: opening.open_traced(each, monitor) for at, each in enumerate(sources) if opening.is_traced(each)
    }
    if len(saved) == len(sources) and (passes or target):
        raise InputError("These are saved traces, so they take no passes and no target.")
    target = target or next((Trace(each)._branch.target for each in saved.values()), None)
    for at, source in enumerate(sources):
        history = saved.get(at) or opening.start(source, passes, target, "{}", True, monitor)
        if history.engine:
            engines.callback(history.engine.close)
        if monitor.interrupted:
            raise KeyboardInterrupt
        yield Trace(history)
