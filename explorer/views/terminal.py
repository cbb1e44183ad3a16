"""Text forms, for the terminal and for `repr`."""

import textwrap
from collections.abc import Iterator, Sequence

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.analysis.lenses.vocabulary import Reading
from explorer.model.text import printable
from explorer.running.module_times import module_times
from explorer.running.results import KernelTime, RunData
from explorer.views.workspace import BranchAnalysis

MOST_ROWS = 8
MOST_KERNELS = 12


def duration(microseconds: float) -> str:
    scale, unit = (1e6, "s") if microseconds >= 1e6 else (1e3, "ms") if microseconds >= 1e3 else (1, "µs")
    return (
        f"{microseconds / scale:.3g} {unit}"
        if microseconds / scale < 999
        else f"{microseconds / scale:.0f} {unit}"
    )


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
    return f"{origin.title} · TVM {origin.tvm} · {len(branch.steps) - 1} passes, {changed} with changes"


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


def reading_summary(reading: Reading) -> str:
    facts = (each for fact in reading.facts for each in (fact.subject, *(f"  {line}" for line in fact.lines)))
    lanes = (
        f"{lane.label}: {', '.join(span.label for span in lane.spans[:8])}"
        for lane in (reading.chart.lanes if reading.chart else ())
    )
    return "\n".join(filter(None, [reading.summary, *facts, *lanes]))


def run_heading(data: RunData) -> list[str]:
    at = f" at {', '.join(f'{name} = {size}' for name, size in data.dims.items())}" if data.dims else ""
    time = f": {duration(data.time.median_us)} ± {duration(data.time.spread_us)}" if data.time else ""
    lines = [f"{data.function} ran on {data.device} ({data.adapter}){at}{time}"]
    lines += [f"Hazard, {hazard.kind}: {hazard.message}" for hazard in data.hazards]
    lines += ["No hazard was found."] * (data.time is None and not data.hazards)
    if data.time_without_graph:
        lines.append(f"Without CUDA graphs: {duration(data.time_without_graph.median_us)}")
    for number, array in enumerate(data.outputs[:MOST_ROWS]):
        first = ", ".join(f"{x:.5g}" if isinstance(x, float) else str(x) for x in array.ravel()[:5].tolist())
        lines.append(f"Output {number}: {array.dtype}{list(array.shape)} = {first}{', …' * (array.size > 5)}")
    if data.mismatch:
        lines.append(data.mismatch.message)
    elif data.max_error is not None:
        where = " at every size" * bool(data.sweep)
        lines.append(f"It agrees with the CPU{where}; the largest difference is {data.max_error:.3g}.")
    if nan := next((value for value in data.values if value.nans), None):
        lines.append(f"The first NaN is in `{nan.binding}`.")
    return [*lines, *(f"At {size}: {duration(time.median_us)}" for size, time in data.sweep), *data.notes]


def kernel_rows(data: RunData) -> list[tuple[str, ...]]:
    if data.time is None:
        rows = [
            (
                k.name,
                str(k.calls),
                *(worst_request(k, m) for m in ("sectors", "bank_ways")),
                _computes(k),
            )
            for k in data.kernels[:MOST_KERNELS]
        ]
        return [("kernel", "calls", "most sectors", "most bank ways", "operators"), *rows] if rows else []
    total = sum(kernel.total_us or 0 for kernel in data.kernels) or 1.0
    rows = [
        (
            k.name,
            str(k.calls),
            duration(k.median_us or 0),
            duration(k.spread_us or 0),
            f"{(k.total_us or 0) / total:.1%}",
            _computes(k),
        )
        for k in data.kernels[:MOST_KERNELS]
    ]
    return [("kernel", "calls", "median", "spread", "share", "operators"), *rows] if rows else []


def _computes(kernel: KernelTime) -> str:
    names = list(dict.fromkeys(each.name for each in kernel.origins))
    where = f" in {names[0]}" + f" and {len(names) - 1} more" * (len(names) > 1) if names else ""
    return ", ".join(kernel.operators) + where


def module_rows(data: RunData) -> list[tuple[str, ...]]:
    """The slowest modules. Each is at least as slow as those inside it, so they still make a tree."""
    modules, total = module_times(data), sum(call.microseconds for call in data.calls) or 1.0
    shown = sorted(sorted(range(len(modules)), key=lambda at: -modules[at].total_us)[:MOST_KERNELS])
    rows = [
        ("  " * m.depth + m.name, str(m.calls), duration(m.total_us), f"{m.total_us / total:.1%}")
        for m in (modules[at] for at in shown)
    ]
    return [("module", "calls", "time", "share"), *rows] if rows else []


def worst_request(kernel: KernelTime, measure: str) -> str:
    measured = [each for each in kernel.accesses if getattr(each, measure)]
    worst = max(measured, key=lambda each: getattr(each, measure), default=None)
    return f"{getattr(worst, measure)}, {worst.kind} of {worst.buffer}" if worst else ""


def run_summary(data: RunData) -> str:
    more = [f"and {len(data.kernels) - MOST_KERNELS} more kernels"] * (len(data.kernels) > MOST_KERNELS)
    kernels = table(kernel_rows(data), right=(1, 2, 3, 4) if data.time else (1,))
    parts = (run_heading(data), [*kernels, *more], table(module_rows(data), right=(1, 2, 3)))
    return printable("\n\n".join("\n".join(lines) for lines in parts if lines))
