"""The profile of a user's driver or script, from one run with a stopwatch on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from explorer.execution.cuda_graphs import RUN_GRAPH
from explorer.execution.profiles import call_times
from explorer.execution.results import CallSpan, KernelTime, RunData, TimedCall
from explorer.execution.sites import CallSites, Site


def with_spans(data: RunData, spans: Sequence[CallSpan], notes: list[str]) -> RunData:
    return replace(
        data,
        kernels=call_times.kernel_times(spans),
        functions=call_times.function_times(spans),
        timeline=call_times.timeline_of(spans, notes),
    )


def with_sources(data: RunData, spans: Sequence[CallSpan], sites: CallSites) -> RunData:
    """Ties each kernel to what it computes. A cache's kernel belongs to the call that the cache was in."""
    times: dict[tuple[str, str, tuple[Site, ...]], list[float]] = defaultdict(list)
    for span, behind in _sites_of(spans, sites):
        if span.kind in call_times.WORK:
            times[span.function, span.name, behind].append(span.duration_us)
    calls = tuple(
        TimedCall(name, sum(each), sites.places(where), sites.origins(where), len(each))
        for (_, name, where), each in times.items()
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
