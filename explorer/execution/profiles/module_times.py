"""A run's kernel time, added up by the modules of the user's model."""

from collections import defaultdict
from collections.abc import Iterator

from explorer.execution.results import ModuleTime, RunData, TimedCall
from explorer.model.origins import shared_modules


def module_times(data: RunData) -> list[ModuleTime]:
    """Each module, and then those inside it, the slowest first.

    A fused kernel's time cannot be split, so it goes to the innermost module that holds all its operators.
    """
    calls = [(shared_modules(call.origins), call) for call in data.calls if data.time]
    return list(_rows(calls, 0))


def _rows(calls: list[tuple[tuple[str, ...], TimedCall]], depth: int) -> Iterator[ModuleTime]:
    groups: dict[str, list[tuple[tuple[str, ...], TimedCall]]] = defaultdict(list)
    for modules, call in calls:
        if len(modules) > depth:
            groups[modules[depth]].append((modules, call))
    totals = {name: sum(call.microseconds for _, call in inside) for name, inside in groups.items()}
    for name in sorted(groups, key=lambda name: -totals[name]):
        inside = groups[name]
        own = sum(call.microseconds for modules, call in inside if len(modules) == depth + 1)
        slowest = max((call for _, call in inside), key=lambda call: call.microseconds)
        count = sum(call.count for _, call in inside)
        yield ModuleTime(name, depth, count, totals[name], own, next(reversed(slowest.sources), None))
        yield from _rows(inside, depth + 1)
