"""TVM's verdict on a module, placed on a binding."""

import bisect
import re
from collections.abc import Callable
from typing import Any

from tvm import relax

from explorer.compiler.live import release
from explorer.model.annotation import Id
from explorer.model.errors import message_of
from explorer.model.trace import Problem

# TVM infers every annotation again to check it, in time that grows faster than the function.
MOST_BINDINGS_INFERRED = 2000
ADDRESS = re.compile(r" 0x[0-9a-f]{6,}")


def find_problem(mod: Any, identity: Callable[[Any], Id]) -> Problem | None:
    """TVM gives a reason and no place. The place is the shortest start of a function with that reason."""
    functions = {name: each for name, each in mod.functions.items() if isinstance(each, relax.Function)}
    reason = reason_against(mod)
    if reason is None:
        return None
    infer = _may_infer(mod)
    for name, function in functions.items():
        bindings = [binding for block in function.body.blocks for binding in block.bindings]

        def fails(count: int, function: Any = function) -> bool:
            return _reason(_start_of(function, count), infer) == reason

        if _reason(function, infer) == reason:
            count = bisect.bisect_left(range(len(bindings) + 1), True, key=fails)
            variable = identity(bindings[count - 1].var) if 0 < count <= len(bindings) else None
            return Problem(reason, str(name.name_hint), variable)
    return Problem(reason)


def _may_infer(mod: Any) -> bool:
    bodies = (each.body for each in mod.functions.values() if isinstance(each, relax.Function))
    return all(sum(len(block.bindings) for block in body.blocks) <= MOST_BINDINGS_INFERRED for body in bodies)


def reason_against(mod: Any) -> str | None:
    """Why a module is ill-formed, or None."""
    return (
        _reason(mod, _may_infer(mod))
        if any(isinstance(each, relax.Function) for each in mod.functions.values())
        else None
    )


def _reason(node: Any, infer: bool) -> str | None:
    try:
        relax.analysis.well_formed(node, infer)
    except Exception as error:
        return ADDRESS.sub("", message_of(error)) or type(error).__name__
    return None


def _start_of(function: Any, count: int) -> Any:
    blocks = []
    for block in function.body.blocks:
        if count > 0:
            blocks.append(type(block)(list(block.bindings)[:count]))
        count -= len(block.bindings)
    empty = release.annotation_class("Tuple")([])
    return relax.Function(
        function.params, relax.SeqExpr(blocks, relax.Tuple([])), empty, function.is_pure, function.attrs
    )
