"""A run's time, added up by the modules of the user's model."""

import re
from collections import defaultdict
from collections.abc import Iterator

from explorer.execution.results import ModuleTime, RunData, TimedCall
from explorer.model.origins import shared_modules

REST = "the rest"
# A kernel that has one of these spends nearly all of its time on it.
HEAVY = re.compile(r"conv(?!ert)|matmul|gemm|linear|mm\b|attention|einsum", re.IGNORECASE)


def module_times(data: RunData) -> list[ModuleTime]:
    """For each entry function: each module and then those inside it, the slowest first, and last the rest.

    The outermost rows of a function add up to its time.
    """
    found: list[ModuleTime] = []
    for function in data.functions:
        calls = [(_home(call), call) for call in data.calls if call.function == function.name]
        if rows := list(_rows(calls, 0, function.name)):
            rest = max(function.total_us - sum(each.total_us for each in rows if not each.depth), 0.0)
            count = sum(call.count for modules, call in calls if not modules)
            found += [*rows, ModuleTime(REST, 0, count, rest, rest, None, function.name)]
    return found


def _home(call: TimedCall) -> tuple[str, ...]:
    """A fused kernel's time cannot be split, so it goes to the module of its product or its convolution.

    Without one, it goes to the innermost module that holds all of its operators that are in any.
    """
    heavy = [each for each in call.origins if HEAVY.search(each.operator)]
    return shared_modules(heavy or [each for each in call.origins if each.modules])


def _rows(calls: list[tuple[tuple[str, ...], TimedCall]], depth: int, function: str) -> Iterator[ModuleTime]:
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
        yield ModuleTime(
            name, depth, count, totals[name], own, next(reversed(slowest.sources), None), function
        )
        yield from _rows(inside, depth + 1, function)
