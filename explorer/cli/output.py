"""What the subcommands print and write."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Annotated, Any

from explorer.api.drifting import DriftResult
from explorer.api.optimizing import OptimizeResult
from explorer.api.progress import monitoring, say_written
from explorer.api.records import Change
from explorer.api.trace import Trace
from explorer.cli.options import option
from explorer.model.errors import InputError
from explorer.model.text import printable
from explorer.protocol.location import Location
from explorer.tracefile.file_kinds import REPORT, FileKind
from explorer.tracefile.outputs import replacing, require_writable
from explorer.views import tables

Table = StrEnum("Table", ("passes", "changes", "findings", "kernels", "memory"))
Csv = Annotated[Table | None, option("TABLE", f"Print a table of the trace: {', '.join(Table)}.")]


def check_outputs(inputs: Iterable[str | None], *outputs: tuple[str | None, FileKind]) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy another file."""
    taken = list(inputs)
    for path, kind in outputs:
        if path:
            require_writable(path, kind, taken)
            taken.append(path)


def show(as_json: bool, data: Callable[[], Any], text: Callable[[], str]) -> None:
    print(json.dumps(data(), default=asdict) if as_json else printable(text()))


def tell(notices: Iterable[str]) -> None:
    for notice in notices:
        print(printable(notice), file=sys.stderr)


@dataclass(frozen=True)
class TraceOutputs:
    """The forms in which a trace is wanted. `plan` is True or the sizes, if the page is to run the model."""

    file: str | None
    html: str | None
    complete: bool
    as_json: bool
    csv: str | None
    plan: Any = False

    def __post_init__(self) -> None:
        if self.as_json and self.csv:
            raise InputError("Give either --json or --csv.")

    def give(self, result: Trace, interrupted: bool, more: dict[str, Any]) -> int:
        if self.file:
            result.save(self.file)
        if self.html:
            result.to_html(self.html, plan=self.plan, complete=self.complete)
        if self.as_json or self.csv:
            tell(result.notices)
        if self.csv:
            print(tables.as_csv(self.csv, result.table(self.csv)), end="")
        else:
            show(self.as_json, lambda: _as_json(result) | more, result.__repr__)
        if interrupted:
            raise KeyboardInterrupt
        return any(step.error for step in result if step.depth == 0)


def changes_as_json(changes: Iterable[Change]) -> list[dict[str, Any]]:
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
            "changes": changes_as_json(step.changes),
            "findings": [
                asdict(each) | {"origin": each.origin and each.origin.name} for each in step.findings
            ],
        }
        for step in result
    ]
    return {"notices": result.notices, "steps": steps}


def write_results(result: OptimizeResult | DriftResult, path: str) -> None:
    """Write a report that opens on what was measured."""
    from explorer.hosts.report import report_holds, write_report

    workspace, opening = (
        result.trace._workspace,
        Location(result._step._branch.name, result._step.index, "run"),
    )
    with replacing(path, REPORT) as stream, monitoring() as monitor:
        write_report(workspace, stream, opening, monitor=monitor, show=result._show_in)
    say_written(path, f"{report_holds(workspace)} It also holds the figures that were measured.")
