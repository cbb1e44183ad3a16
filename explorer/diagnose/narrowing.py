"""Runs a failing pass on parts of its input, to find the kernel or the binding that it fails on."""

import bisect
from collections.abc import Callable
from typing import Any

from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.loadable import Loadable
from explorer.compiler.passes import actions
from explorer.diagnose.reduce import surgery
from explorer.model.errors import describe
from explorer.model.trace import Action
from explorer.worker import Monitor


def failing_kernel(monitor: Monitor, source: Loadable, action: Action) -> str | None:
    """The PrimFunc with which the action fails when it is alone."""
    mod, apply = source.load()[0], actions.prepare(action)[1]
    names = sorted(str(name.name_hint) for name, each in mod.functions.items() if release.is_kernel(each))
    count = _shortest(len(names), lambda count: apply(surgery.keep_functions(mod, names[:count])), None)
    return names[count - 1] if count else None


def failing_binding(
    monitor: Monitor, source: Loadable, action: Action, reason: str
) -> tuple[str, int] | None:
    """The last of the fewest first bindings with which the action fails for the same reason."""
    mod, apply = source.load()[0], actions.prepare(action)[1]
    for variable, function in mod.functions.items():
        name = str(variable.name_hint)
        if isinstance(function, relax.Function) and "global_symbol" in function.attrs:

            def start(count: int, name: str = name) -> Any:
                return apply(surgery.keep_bindings(mod, name, range(count)))

            if count := _shortest(len(surgery.outer_bindings(function)), start, reason):
                return name, count - 1
    return None


def _shortest(length: int, attempt: Callable[[int], Any], reason: str | None) -> int | None:
    def fails(count: int) -> bool:
        try:
            attempt(count)
        except Exception as error:
            return reason is None or describe(error)[:60] == reason[:60]
        return False

    count = bisect.bisect_left(range(1, length + 1), True, key=fails) + 1
    return count if count <= length else None
