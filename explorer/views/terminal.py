"""Text forms, for the terminal and for `repr`."""

import textwrap
from collections.abc import Iterator, Sequence

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.analysis.lenses.vocabulary import Reading
from explorer.model.observations import SketchRow
from explorer.model.text import counted, duration, printable
from explorer.views.workspace import BranchAnalysis

MOST_ROWS = 8


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(w) if n in right else cell.ljust(w)
            for n, (cell, w) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def headline(diff: ModuleDiff) -> str:
    return ", ".join(group.heading for group in grouping.group(diff))


def notable_steps(branch: BranchAnalysis) -> list[int]:
    """The input, and the passes that changed something, failed or have findings."""
    failed = [at for at in branch.timeline.atoms() if branch.steps[at].error]
    active = [
        at for at in branch.timeline.atoms() if at == 0 or branch.steps[at].changed or branch.findings(at)
    ]
    return sorted({*active, *failed})


def step_notes(branch: BranchAnalysis, index: int) -> Iterator[str]:
    if error := branch.steps[index].error:
        yield f"failed: {error}"
    for (lens, _), found in branch.finding_groups(index).items():
        yield f"{lens}: {found[0].message}" + f" (and {len(found) - 1} more like it)" * (len(found) > 1)


def trace_heading(branch: BranchAnalysis) -> str:
    origin = branch.history.contents.origin
    changed = sum(branch.steps[at].changed for at in branch.timeline.atoms())
    passes = counted(len(branch.steps) - 1, "pass")
    return f"{origin.title} · TVM {origin.tvm} · {passes}, {changed} with changes"


def trace_summary(branch: BranchAnalysis) -> str:
    shown = notable_steps(branch)
    rows = [
        (
            str(at),
            branch.steps[at].name,
            duration(branch.steps[at].seconds * 1e6) if at else "",
            headline(branch.step_diff(at)),
        )
        for at in shown
    ]
    lines = [trace_heading(branch), *branch.history.contents.notices, ""]
    for at, row in zip(shown, table(rows, right=(0, 2)), strict=True):
        lines += [row, *(_indented(note) for note in step_notes(branch, at))]
    return printable("\n".join(lines))


def _indented(note: str) -> str:
    wrapped = (
        textwrap.fill(each, 110, initial_indent="       ", subsequent_indent="       ")
        for each in note.splitlines()
    )
    return "     !" + "\n".join(wrapped)[6:]


def row_text(row: grouping.Row) -> str:
    first = row.targets[0][1]
    where = f"{row.function}: {first.variable.name or '_'}" if first else row.function
    count = f" × {len(row.targets)}" if len(row.targets) > 1 else ""
    sides = (
        " → ".join(side or "nothing" for side in (row.before, row.after)) if row.before or row.after else ""
    )
    inside = grouping.gist(row.details())
    sides = "" if inside and row.after == grouping.NEW_BODY else sides
    return "  ".join(filter(None, [f"{where}{count}", row.label, sides, inside]))


def diff_summary(diff: ModuleDiff) -> list[str]:
    lines = []
    for group in grouping.group(diff):
        lines += [group.heading, *(f"  {row_text(row)[:200]}" for row in group.rows[:MOST_ROWS])]
        lines += [f"  and {len(group.rows) - MOST_ROWS} more"] * (len(group.rows) > MOST_ROWS)
    return lines or ["No change."]


def _sketch_lines(sketch: Sequence[SketchRow]) -> list[str]:
    return table([("  " * (row.depth + 1) + row.wanted, "≠" * row.differs, row.found) for row in sketch])


def reading_summary(reading: Reading) -> str:
    facts = (
        each
        for fact in reading.facts
        for each in (fact.subject, *(f"  {line}" for line in (*fact.lines, *_sketch_lines(fact.sketch))))
    )
    lanes = (
        f"{lane.label}: {', '.join(span.label for span in lane.spans[:8])}"
        for lane in (reading.chart.lanes if reading.chart else ())
    )
    return "\n".join(filter(None, [reading.summary, *facts, *lanes]))
