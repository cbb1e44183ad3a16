"""TVM's verdict on a module, placed on a binding."""

import bisect
import re
from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.extraction.printing import bindings_in
from explorer.model.annotation import Id
from explorer.model.errors import message_of
from explorer.model.trace import Problem

# TVM infers every annotation again to check it, in time that grows faster than the function. Past this
# many bindings the same inference is asked for here, one call at a time.
MOST_BINDINGS_INFERRED = 2000
# It also goes over all of a tuple at each use, so this many fields count as one more binding for each.
FIELDS_PER_BINDING = 20
CHECK = relax.analysis.BaseCheckResult
ADDRESS = re.compile(r" 0x[0-9a-f]{6,}")


def find_problem(
    mod: Any, identity: Callable[[Any], Id], sound: dict[int, Any] | None = None
) -> Problem | None:
    """TVM gives a reason and no place. The place is the shortest start of a function with that reason.

    `sound` keeps the bindings that have been inferred again, which later modules share.
    """
    functions = {name: each for name, each in mod.functions.items() if isinstance(each, relax.Function)}
    infer = _may_infer(mod)
    reason = _reason(mod, infer) if functions else None
    if reason is None:
        found = None if infer else _misannotated(mod, {} if sound is None else sound)
        return found and Problem(found[0], found[1], identity(found[2]))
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
    def weight(function: Any) -> int:
        fields = sum(len(getattr(release.annotation_of(each), "fields", ())) for each in function.params)
        return sum(len(block.bindings) for block in function.body.blocks) * (1 + fields // FIELDS_PER_BINDING)

    functions = (each for each in mod.functions.values() if isinstance(each, relax.Function))
    return all(weight(each) <= MOST_BINDINGS_INFERRED for each in functions)


def reason_against(mod: Any) -> str | None:
    """Why a module is ill-formed, or None."""
    problem = find_problem(mod, lambda _: Id(0))
    return problem.reason if problem else None


def _misannotated(mod: Any, sound: dict[int, Any]) -> tuple[str, str, Any] | None:
    """The reason, the function and the variable, for the first binding that is not what it says."""
    builder = relax.BlockBuilder(mod)
    for name, function in mod.functions.items():
        if not isinstance(function, relax.Function) or function.__chandle__() in sound:
            continue
        blocks = (block for block in function.body.blocks if isinstance(block, relax.DataflowBlock))
        in_dataflow = {each.__chandle__() for block in blocks for each in release.items(block.bindings)}
        for binding in bindings_in(function.body):
            if (handle := binding.__chandle__()) not in sound and type(binding) is relax.VarBinding:
                if reason := _against_binding(builder, binding, handle in in_dataflow):
                    return reason, str(name.name_hint), binding.var
                sound[handle] = binding
        sound[function.__chandle__()] = function
    return None


def _against_binding(builder: Any, binding: Any, in_dataflow: bool) -> str | None:
    call = binding.value
    declared, given = release.annotation_of(binding.var), release.annotation_of(call)
    if (
        given is not None
        and given.__chandle__() != declared.__chandle__()
        and release.base_check(declared, given) != CHECK.PASS
    ):
        return f"A value of {given} cannot be assigned to a variable of {declared}."
    if type(call) is not relax.Call:
        return None
    if in_dataflow and relax.analysis.contains_impure_call(call):
        return "An impure call is in a dataflow block."
    if not isinstance(call.op, tvm.ir.Op):
        return None
    try:
        fresh = builder.normalize(relax.Call(call.op, call.args, call.attrs, release.call_annotations(call)))
    except Exception as error:
        return f"The call of {call.op.name} cannot be inferred again: {ADDRESS.sub('', message_of(error))}"
    inferred = release.annotation_of(fresh)
    if given is not None and release.base_check(given, inferred) == CHECK.FAIL_L0:
        return f"The call of {call.op.name} is annotated as {given}, but it gives {inferred}."
    return None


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
