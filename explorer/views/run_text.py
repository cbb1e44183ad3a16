"""A run's results as lines and tables of text."""

from explorer.analysis.relax.caches import is_cache_call
from explorer.execution.profiles.module_times import module_times
from explorer.execution.results import FunctionTime, KernelTime, RunData
from explorer.model.text import duration, printable
from explorer.views.terminal import MOST_ROWS, table

MOST_KERNELS = 12
OUTSIDE = "outside kernels"

Rows = list[tuple[str, ...]]


def run_heading(data: RunData) -> list[str]:
    at = f" at {', '.join(f'{name} = {size}' for name, size in data.dims.items())}" if data.dims else ""
    time = f": {duration(data.time.median_us)} ± {duration(data.time.spread_us)}" if data.time else ""
    time = time.partition(" ±")[0] if data.driven else time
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


def kernel_tables(data: RunData) -> list[tuple[str, Rows]]:
    """Each with its caption: one for each function that a driver called, and otherwise only one."""
    if data.functions:
        return [(_caption(each) * data.driven, _time_rows(each)) for each in data.functions]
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
    return f"{function.name}: {calls}{duration(function.total_us)}"


def _time_rows(function: FunctionTime) -> Rows:
    """A cache's kernels are always listed, since attention is what its user looks for."""
    whole = sum(kernel.total_us or 0 for kernel in function.kernels) + function.outside_us or 1.0
    shown = [k for at, k in enumerate(function.kernels) if at < MOST_KERNELS or _is_the_caches(k)]
    rest = [kernel for kernel in function.kernels if kernel not in shown]

    def row(name: str, calls: object, times: tuple[float | None, ...], computes: str = "") -> tuple[str, ...]:
        texts = ("" if each is None else duration(each) for each in times)
        return name, str(calls), *texts, f"{(times[-1] or 0) / whole:.1%}", computes

    rows = [row(k.name, k.calls, (k.median_us, k.spread_us, k.total_us), _computes(k)) for k in shown]
    if rest:
        total = sum(kernel.total_us or 0 for kernel in rest)
        rows.append(row(f"{len(rest)} more kernels", sum(k.calls for k in rest), (None, None, total)))
    rows.append(row(OUTSIDE, "", (None, None, function.outside_us)))
    header = "kernel", "calls", "median", "spread", "total", "share", "operators" * any(r[-1] for r in rows)
    return [header, *rows]


def _is_the_caches(kernel: KernelTime) -> bool:
    return any(map(is_cache_call, kernel.operators))


def _computes(kernel: KernelTime) -> str:
    names = list(dict.fromkeys(each.name for each in kernel.origins))
    where = f" in {names[0]}" + f" and {len(names) - 1} more" * (len(names) > 1) if names else ""
    return ("the cache" if _is_the_caches(kernel) else ", ".join(kernel.operators)) + where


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


def profile_lines(data: RunData) -> list[list[str]]:
    right = (1, 2, 3, 4, 5) if data.functions else (1,)
    return [[*filter(None, [caption]), *table(rows, right)] for caption, rows in kernel_tables(data)]


def run_summary(data: RunData) -> str:
    parts = (run_heading(data), *profile_lines(data), table(module_rows(data), right=(1, 2, 3)))
    return printable("\n\n".join("\n".join(lines) for lines in parts if lines))
