"""What a stopwatch saw, as a table for each entry function and as a timeline."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from explorer.execution.results import CallSpan, FunctionTime, KernelTime, RunData, Timing
from explorer.model.errors import InputError

WORK = ("kernel", "cache kernel", "graph")
BETWEEN = "between calls"
MOST_SPANS = 200_000
NOTABLE_EXCESS = 1.05
TIMES = ("median_us", "spread_us", "total_us")


def timing(samples: Sequence[float]) -> Timing:
    if len(samples) == 1:
        return Timing(samples[0], None)
    low, _, high = statistics.quantiles(samples, method="inclusive")
    return Timing(statistics.median(samples), high - low)


def kernel_times(spans: Iterable[CallSpan]) -> tuple[KernelTime, ...]:
    durations: dict[str, list[float]] = defaultdict(list)
    for span in spans:
        if span.kind in WORK:
            durations[span.name].append(span.duration_us)
    rows = []
    for name, times in durations.items():
        time = timing(times)
        rows.append(KernelTime(name, len(times), time.median_us, time.spread_us, sum(times)))
    return tuple(sorted(rows, key=lambda row: -(row.total_us or 0)))


def function_times(spans: Iterable[CallSpan], plain: Mapping[str, list[float]]) -> tuple[FunctionTime, ...]:
    """`plain` has the times of each function's calls in a run without the profiler.

    A cache may run a kernel while no function is under way, as when a sequence forks.
    """
    grouped: dict[str, list[CallSpan]] = defaultdict(list)
    for span in spans:
        grouped[span.function].append(span)
    tables = []
    for name, inside in grouped.items():
        calls, kernels = sum(span.kind == "function" for span in inside), kernel_times(inside)
        whole = statistics.fmean(plain[name]) * calls if plain.get(name) else None
        tables.append(_table(name or BETWEEN, calls, whole, kernels))
    return tuple(sorted(tables, key=lambda each: -each.total_us))


def _table(name: str, calls: int, whole: float | None, kernels: tuple[KernelTime, ...]) -> FunctionTime:
    busy = sum(kernel.total_us or 0 for kernel in kernels)
    if whole is None:
        return FunctionTime(name, calls, busy, None, kernels)
    return FunctionTime(name, calls, whole, max(whole - busy, 0.0), kernels)


def share_that_fits(name: str, whole: float, busy: float, notes: list[str]) -> float:
    """Return the factor that keeps the times of a function's kernels within its own."""
    if busy > NOTABLE_EXCESS * whole:
        notes.append(
            f"Timed one by one, the kernels of {name} add up to {busy / whole:.2f}× its own time, so their "
            "times were scaled down to fit."
        )
    return whole / busy if busy > whole else 1.0


def with_one_function(data: RunData, notes: list[str]) -> RunData:
    """For kernels that were timed by themselves, and not in the run that gave the model's time."""
    assert data.time is not None
    busy, whole = sum(kernel.total_us or 0 for kernel in data.kernels), data.time.median_us
    factor = share_that_fits(data.function, whole, busy, notes)
    kernels = tuple(
        replace(each, **{name: time * factor for name in TIMES if (time := getattr(each, name))})
        for each in data.kernels
    )
    calls = tuple(
        replace(c, microseconds=c.microseconds * factor, function=data.function) for c in data.calls
    )
    return replace(data, kernels=kernels, calls=calls, functions=(_table(data.function, 1, whole, kernels),))


def timeline_of(spans: Sequence[CallSpan], notes: list[str]) -> tuple[CallSpan, ...]:
    """In the order in which they start, from zero."""
    ordered = sorted(spans, key=lambda span: span.start_us)
    if len(ordered) > MOST_SPANS:
        notes.append(
            f"The timeline has the first {MOST_SPANS:,} of {len(ordered):,} calls. The tables have all."
        )
    return tuple(replace(span, start_us=span.start_us - ordered[0].start_us) for span in ordered[:MOST_SPANS])


def chrome_trace(data: RunData) -> bytes:
    """The JSON that Perfetto and chrome://tracing open."""
    if not data.timeline:
        raise InputError("There is no timeline. It takes a profiled run on a device of this machine.")
    track = {"pid": 1, "tid": 1}
    events = [
        {
            "name": span.name,
            "cat": span.kind,
            "ph": "X",
            "ts": span.start_us,
            "dur": span.duration_us,
            **track,
        }
        for span in data.timeline
    ]
    name = {
        "name": "process_name",
        "ph": "M",
        "args": {"name": f"{data.function} {data.device}".strip()},
        **track,
    }
    return json.dumps({"traceEvents": [name, *events], "displayTimeUnit": "ms"}).encode()
