"""What a stopwatch saw, as a table for each entry function and as a timeline."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from explorer.execution.results import CallSpan, FunctionTime, KernelTime, RunData, Timing
from explorer.model.errors import InputError

WORK = ("kernel", "cache kernel", "graph")
BETWEEN = "between calls"
MOST_SPANS = 200_000


def timing(samples: Sequence[float]) -> Timing:
    low, _, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else (0.0, 0.0, 0.0)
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


def function_times(spans: Iterable[CallSpan]) -> tuple[FunctionTime, ...]:
    """A cache may run a kernel while no function is under way, as when a sequence forks."""
    grouped: dict[str, list[CallSpan]] = defaultdict(list)
    for span in spans:
        grouped[span.function].append(span)
    tables = []
    for name, inside in grouped.items():
        calls = [span.duration_us for span in inside if span.kind == "function"]
        kernels = kernel_times(inside)
        busy = sum(kernel.total_us or 0 for kernel in kernels)
        total = max(sum(calls), busy)
        tables.append(FunctionTime(name or BETWEEN, len(calls), total, total - busy, kernels))
    return tuple(sorted(tables, key=lambda each: -each.total_us))


def with_one_function(data: RunData) -> RunData:
    """For kernels that were timed by themselves, which may add up to a little more than the whole."""
    assert data.time is not None
    busy, total = sum(kernel.total_us or 0 for kernel in data.kernels), data.time.median_us
    return replace(
        data, functions=(FunctionTime(data.function, 1, total, max(total - busy, 0), data.kernels),)
    )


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
