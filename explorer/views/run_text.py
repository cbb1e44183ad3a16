"""A run's results as lines and tables of text."""

import re
from dataclasses import replace

from explorer.analysis.kernels.slowness import UNSCHEDULED
from explorer.analysis.relax.caches import is_cache_call
from explorer.execution.profiles.module_times import module_times
from explorer.execution.results import FunctionTime, KernelTime, ModuleTime, RunData
from explorer.model.text import duration, printable
from explorer.views.terminal import MOST_ROWS, table

MOST_KERNELS = 12
OUTSIDE = "outside kernels"

Rows = list[tuple[str, ...]]


def run_heading(data: RunData) -> list[str]:
    at = f" at {', '.join(f'{name} = {size}' for name, size in data.dims.items())}" if data.dims else ""
    time = f": {duration(data.time.median_us)}" if data.time else ""
    time += f" ± {duration(data.time.spread_us)}" if data.time and data.time.spread_us is not None else ""
    lines = [f"{data.function} ran on {data.device} ({data.adapter}){at}{time}"]
    lines += filter(None, [against_framework(data), advice(data)])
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


def against_framework(data: RunData) -> str | None:
    if not data.time or not (framework := data.framework):
        return None
    threads = f"{framework.threads} CPU thread{'s' if framework.threads > 1 else ''}"
    ratio = data.time.median_us / framework.median_us
    return (
        f"{framework.name} takes {duration(framework.median_us)} on {threads}, so this takes "
        f"{ratio:.{0 if ratio >= 10 else 2}f}× as long."
    )


def advice(data: RunData) -> str | None:
    """Say how much of the time went to kernels that nothing has scheduled, if that is most of it."""
    whole = sum(each.total_us for each in data.functions)
    plain = sum(each.total_us or 0 for each in data.kernels if UNSCHEDULED in each.causes)
    if plain <= whole / 2:
        return None
    return (
        f"{plain / whole:.0%} of the time is in unscheduled kernels: TVM gives a CPU plain loops, with no "
        "tiles, vectors or threads. `optimize` schedules them."
    )


def unless_named(kernel: str, operators: tuple[str, ...]) -> tuple[str, ...]:
    """Return a kernel's operators, or none if its name is all that they would say."""
    stems = {re.sub(r"\d+$", "", each.rpartition(".")[2]) for each in (kernel, *operators)}
    return operators if len(stems) > 1 else ()


def kernel_tables(data: RunData) -> list[tuple[str, Rows]]:
    """Return each entry function's tables of kernels and modules, with a caption if a driver called it."""
    if data.functions:
        modules = module_times(data)
        tables = (
            [(_caption(each) if data.driven else "", _time_rows(each)), ("", _module_rows(each, modules))]
            for each in data.functions
        )
        return [(caption, rows) for pair in tables for caption, rows in pair if rows]
    rows: Rows = [
        (k.name, str(k.calls), *(worst_request(k, m) for m in ("sectors", "bank_ways")), _computes(k))
        for k in data.kernels[:MOST_KERNELS]
    ]
    rows += [(f"{len(data.kernels) - len(rows)} more kernels", "", "", "", "")] * (
        len(data.kernels) > len(rows)
    )
    return [("", [("kernel", "calls", "most sectors", "most bank ways", "operators"), *rows])] if rows else []


def _caption(function: FunctionTime) -> str:
    calls = f"{function.calls} call{'s' * (function.calls > 1)}, " * bool(function.calls)
    inside = " in kernels" if function.outside_us is None else ""
    return f"{function.name}: {calls}{duration(function.total_us)}{inside}"


def _share_heading(function: FunctionTime) -> str:
    return "share of kernel time" if function.outside_us is None else f"share of {function.name}"


def _time_rows(function: FunctionTime) -> Rows:
    """A cache's kernels are always listed, since attention is what its user looks for."""
    whole = function.total_us or 1.0
    shown = [k for at, k in enumerate(function.kernels) if at < MOST_KERNELS or _is_the_caches(k)]
    rest = [kernel for kernel in function.kernels if kernel not in shown]

    def row(name: str, calls: object, times: tuple[float | None, ...], *words: str) -> tuple[str, ...]:
        texts = ("" if each is None else duration(each) for each in times)
        return name, str(calls), *texts, f"{(times[-1] or 0) / whole:.1%}", *(words or ("", ""))

    rows = [
        row(k.name, k.calls, (k.median_us, k.spread_us, k.total_us), ", ".join(k.causes), _computes(k))
        for k in shown
    ]
    if rest:
        total = sum(kernel.total_us or 0 for kernel in rest)
        rows.append(row(f"{len(rest)} more kernels", sum(k.calls for k in rest), (None, None, total)))
    if function.outside_us is not None:
        # Kernels that were scaled to fit leave a remainder that is only rounding.
        rows.append(row(OUTSIDE, "", (None, None, round(function.outside_us, 3))))
    header = "kernel", "calls", "median", "spread", "total", _share_heading(function), "why slow", "computes"
    used = [at for at in range(len(header)) if at < 6 or any(each[at] for each in rows)]
    return [tuple(each[at] for at in used) for each in (header, *rows)]


def _is_the_caches(kernel: KernelTime) -> bool:
    return any(map(is_cache_call, kernel.operators))


def _computes(kernel: KernelTime) -> str:
    names = list(dict.fromkeys(each.name for each in kernel.origins))
    where = names[0] + (f" and {len(names) - 1} more" if names[1:] else "") if names else ""
    what = "the cache" if _is_the_caches(kernel) else ", ".join(unless_named(kernel.name, kernel.operators))
    return " in ".join(filter(None, (what, where)))


def _module_rows(function: FunctionTime, every: list[ModuleTime]) -> Rows:
    """The slowest modules. Each is at least as slow as those inside it, so they still make a tree."""
    if not (modules := [each for each in every if each.function == function.name]):
        return []
    total, rest = function.total_us or 1.0, modules.pop()
    slowest = sorted(sorted(range(len(modules)), key=lambda at: -modules[at].total_us)[:MOST_KERNELS])
    hidden = [each for at, each in enumerate(modules) if not each.depth and at not in slowest]
    calls, time = (sum(getattr(each, name) for each in (rest, *hidden)) for name in ("calls", "total_us"))
    rows = [
        ("  " * m.depth + m.name, str(m.calls), duration(m.total_us), f"{m.total_us / total:.1%}")
        for m in (*(modules[at] for at in slowest), replace(rest, calls=calls, total_us=time))
    ]
    return [("module", "calls", "time", _share_heading(function)), *rows]


def worst_request(kernel: KernelTime, measure: str) -> str:
    measured = [each for each in kernel.accesses if getattr(each, measure)]
    worst = max(measured, key=lambda each: getattr(each, measure), default=None)
    return f"{getattr(worst, measure)}, {worst.kind} of {worst.buffer}" if worst else ""


def profile_lines(data: RunData) -> list[list[str]]:
    right = (1, 2, 3, 4, 5) if data.functions else (1,)
    return [[*filter(None, [caption]), *table(rows, right)] for caption, rows in kernel_tables(data)]


def run_summary(data: RunData) -> str:
    parts = (run_heading(data), *profile_lines(data))
    return printable("\n\n".join("\n".join(lines) for lines in parts if lines))
