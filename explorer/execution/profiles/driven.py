"""The profile of a user's driver or script, from one run with a stopwatch on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from explorer.execution.cuda_graphs import RUN_GRAPH
from explorer.execution.profiles import call_times
from explorer.execution.results import CallSpan, KernelTime, RunData, TimedCall
from explorer.execution.sites import CallSites, Site


def with_spans(
    data: RunData,
    spans: Sequence[CallSpan],
    notes: list[str],
    plain: Mapping[str, list[float]] | None = None,
    sites: CallSites | None = None,
) -> RunData:
    """`plain` has the times of each function's calls in a run without the profiler."""
    factors = {
        each.name: call_times.share_that_fits(
            each.name, each.total_us, sum(kernel.total_us or 0 for kernel in each.kernels), notes
        )
        for each in call_times.function_times(spans, plain or {})
    }
    fitted = [replace(s, duration_us=s.duration_us * factors.get(s.function, 1.0)) for s in spans]
    data = replace(
        data,
        kernels=call_times.kernel_times(fitted),
        functions=call_times.function_times(fitted, plain or {}),
        timeline=call_times.timeline_of(spans, notes),
    )
    return _with_sources(data, fitted, sites) if sites else data


def _with_sources(data: RunData, spans: Sequence[CallSpan], sites: CallSites) -> RunData:
    """Ties each kernel to what it computes. A cache's kernel belongs to the call that the cache was in."""
    times: dict[tuple[str, str, tuple[Site, ...]], list[float]] = defaultdict(list)
    for span, behind in _sites_of(spans, sites):
        if span.kind in call_times.WORK:
            times[span.function, span.name, behind].append(span.duration_us)
    calls = tuple(
        TimedCall(
            name,
            sum(each),
            sites.places(where),
            sites.origins(where),
            len(each),
            function or call_times.BETWEEN,
        )
        for (function, name, where), each in times.items()
    )
    used: dict[tuple[str | None, str], list[Site]] = defaultdict(list)
    for function, name, where in times:
        used[function, name] += where
        used[None, name] += where

    def described(kernels: Sequence[KernelTime], function: str | None) -> tuple[KernelTime, ...]:
        return tuple(
            replace(kernel, operators=sites.operators(where[0]), origins=sites.origins(where))
            if (where := used[function, kernel.name])
            else kernel
            for kernel in kernels
        )

    functions = tuple(replace(each, kernels=described(each.kernels, each.name)) for each in data.functions)
    return replace(data, kernels=described(data.kernels, None), functions=functions, calls=calls)


def _sites_of(spans: Sequence[CallSpan], sites: CallSites) -> Iterator[tuple[CallSpan, tuple[Site, ...]]]:
    """Spans end in order, so a function's calls, and the kernels inside those, come just before it."""
    inside: list[CallSpan] = []
    for span in spans:
        if not span.function:
            yield span, tuple(sites.named[span.name])
        elif span.kind != "function":
            inside.append(span)
        else:
            calls = [each for each in inside if each.kind != "cache kernel"]
            names = [RUN_GRAPH if each.kind == "graph" else each.name for each in calls]
            matched = dict(zip((each.position for each in calls), sites.match(span.name, names), strict=True))
            yield from ((each, matched.get(each.position, ())) for each in inside)
            inside = []
