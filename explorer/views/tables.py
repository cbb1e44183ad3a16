"""A trace as tables of plain records, and those as CSV."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from explorer.analysis import grouping
from explorer.analysis.lenses.cuda_graph import source_name
from explorer.analysis.lenses.memory import assumed_sizes
from explorer.analysis.relax.memory import plan_memory
from explorer.analysis.relax.notation import dim_text
from explorer.execution import workers
from explorer.execution.devices.records import Resources
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.text import printable
from explorer.views.kernel_list import KernelListing, LaunchShape, last_whole_step, list_kernels
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

CODE_GENERATION = "code generation"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Cells = tuple[Any, ...]


def _passes(branch: BranchAnalysis, _: Monitor) -> Iterator[Cells]:
    steps = branch.steps
    own, around = [step.seconds for step in steps], list[int]()
    for index, step in enumerate(steps):
        around[step.depth :] = []
        if around:
            own[around[-1]] -= step.seconds
        around.append(index)
    generating = 0.0
    for index, step in enumerate(steps):
        if step.depth == 0 and generating:
            yield None, CODE_GENERATION, 0, generating, generating, False, None
        if step.depth == 0:
            generating = step.observed.codegen_seconds
        yield index, step.name, step.depth, step.seconds, max(own[index], 0.0), step.changed, step.error
    if generating:
        yield None, CODE_GENERATION, 0, generating, generating, False, None


def _changes(branch: BranchAnalysis, _: Monitor) -> Iterator[Cells]:
    """A pipeline's changes are those of its passes, so they are listed once."""
    for index in branch.timeline.atoms():
        for each in grouping.records(branch.step_diff(index)):
            binding = (each.binding.variable.name or "_") if each.binding else None
            yield index, branch.steps[index].name, each.function, binding, each.kind, each.before, each.after


def _findings(branch: BranchAnalysis, _: Monitor) -> Iterator[Cells]:
    for index in branch.timeline.atoms():
        for lens, each in branch.findings(index):
            origin = each.origin and each.origin.name
            yield index, branch.steps[index].name, lens, each.function, each.binding, each.message, origin


def _kernels(branch: BranchAnalysis, monitor: Monitor) -> Iterator[Cells]:
    """A row for each launch of a PrimFunc. NVRTC's figures need the live module, and a build for CUDA."""
    kernels = list_kernels(branch)
    figures = _resources(branch, kernels, monitor)
    for kernel in kernels:
        operators = ", ".join(kernel.operators)
        origins = ", ".join(dict.fromkeys(each.name for each in kernel.origins)) or None
        for name, grid, block in kernel.launches or [LaunchShape("", [], [])]:
            used = figures.get(name)
            held = used.occupancy if used else None
            yield (
                kernel.entry.name,
                len(kernel.calls),
                name or None,
                " × ".join(grid) or None,
                " × ".join(block) or None,
                *((used.registers, used.shared_bytes, used.spill_bytes) if used else (None,) * 3),
                operators,
                origins,
                *((round(held.share, 4), " and ".join(held.limits) or None) if held else (None,) * 2),
            )


def _resources(
    branch: BranchAnalysis, kernels: Sequence[KernelListing], monitor: Monitor
) -> dict[str, Resources]:
    names = [each.entry.name for each in kernels if each.launches]
    if branch.target is None or branch.target_kind != "cuda" or branch.history.engine is None or not names:
        return {}
    source = branch.history.export(branch.record, last_whole_step(branch), monitor, only_tir=True)
    return workers.jobs.kernel_resources(monitor, source, names, branch.target)


def _memory(branch: BranchAnalysis, _: Monitor) -> Iterator[Cells]:
    """`bytes` takes each symbol at its upper bound, or else at the size that the memory lens assumes."""
    planning = (
        at for at in reversed(branch.timeline.atoms()) if branch.steps[at].name == known_passes.PLAN_MEMORY
    )
    if (index := next(planning, None)) is None or branch.steps[index].error:
        return
    context = branch.context(index)
    for function, table in context.tables.items():
        for storage in plan_memory(context.flow(function), assumed_sizes(table)).storages:
            size = dim_text(storage.size, table.names) if storage.size else None
            tensors = ", ".join(source_name(context, function, each.variable) for each in storage.tenants)
            yield (
                function,
                table.name(storage.variable),
                storage.bytes,
                size,
                storage.start,
                storage.end,
                tensors,
            )


TABLES: dict[str, tuple[str, Callable[[BranchAnalysis, Monitor], Iterator[Cells]]]] = {
    "passes": ("step name depth seconds self_seconds changed error", _passes),
    "changes": ("step pass function binding kind before after", _changes),
    "findings": ("step pass lens function binding message origin", _findings),
    "kernels": (
        "name calls launch grid block registers shared_bytes spill_bytes operators origin occupancy "
        "limited_by",
        _kernels,
    ),
    "memory": ("function storage bytes size first_use last_use tensors", _memory),
}


def table_of(branch: BranchAnalysis, name: str, monitor: Monitor) -> list[dict[str, Any]]:
    if name not in TABLES:
        raise InputError(f"There is no table named {name}. There are {', '.join(TABLES)}.")
    columns, rows = TABLES[name]
    return [dict(zip(columns.split(), row, strict=True)) for row in rows(branch, monitor)]


def as_csv(name: str, rows: Sequence[dict[str, Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "'" * (
            value.startswith(FORMULA_STARTS) or value.lstrip().startswith(FORMULA_STARTS)
        ) + printable(value)

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([TABLES[name][0].split(), *(map(cell, row.values()) for row in rows)])
    return text.getvalue()
