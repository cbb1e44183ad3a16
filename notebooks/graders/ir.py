"""Reads modules and kernels as data, on every supported release of TVM."""

from collections.abc import Iterator
from typing import Any

import tvm
from tvm import relax

import explorer
from graders import Wrong


def name_of(named: Any) -> str:
    return str(getattr(named, "name_hint", None) or getattr(named, "name", ""))


def bindings(function: Any) -> list[Any]:
    return [binding for block in function.body.blocks for binding in block.bindings]


def variables(mod: Any) -> dict[str, Any]:
    """The parameters and the bindings of `main`, by name."""
    main = mod["main"]
    return {name_of(each): each for each in (*main.params, *(binding.var for binding in bindings(main)))}


def dimensions(variable: Any) -> list[Any]:
    return list((variable.struct_info if hasattr(relax, "StructInfo") else variable.ty).shape.values)


def shape(mod: Any, name: str) -> list[int]:
    return [int(each) for each in dimensions(variables(mod)[name])]


def is_fixed(size: Any) -> bool:
    return isinstance(size, int | tvm.tirx.IntImm)


def calls(function: Any, callee: str | None = None) -> list[Any]:
    found = [each.value for each in bindings(function) if isinstance(each.value, relax.Call)]
    return [call for call in found if callee in (None, name_of(call.op))]


def callees(function: Any) -> list[str]:
    return [name_of(call.op) for call in calls(function)]


def formula(function: Any) -> Any:
    """What a function returns, as nested tuples of operators over parameters' positions and constants."""
    values = {each.var: each.value for each in bindings(function)}
    parameters = {each: f"#{at}" for at, each in enumerate(function.params)}

    def expand(value: Any) -> Any:
        if isinstance(value, relax.Call):
            return (name_of(value.op), *map(expand, value.args))
        if isinstance(value, relax.Var):
            return parameters.get(value) or expand(values[value])
        array: Any = getattr(value, "data", getattr(value, "value", None))  # TVM 0.27 renamed it.
        return array.numpy().tolist() if hasattr(array, "numpy") else type(value).__name__

    return expand(function.body.body)


def kernels(mod: Any) -> list[Any]:
    return [each for each in mod.functions.values() if isinstance(each, tvm.tirx.PrimFunc)]


def statements(node: Any) -> Iterator[Any]:
    """A kernel's statements, each before those inside it."""
    yield node
    inside = (getattr(node, field, None) for field in ("body", "block", "then_case", "else_case"))
    for each in (*inside, *getattr(node, "seq", ())):
        if each is not None:
            yield from statements(each)


def loops(kernel: Any) -> list[Any]:
    return [each for each in statements(kernel) if isinstance(each, tvm.tirx.For)]


def bound_loops(kernel: Any) -> list[Any]:
    return [each for each in loops(kernel) if each.thread_binding is not None]


def scopes(regions: Any) -> set[str]:
    """The kinds of memory that the regions are in. TVM 0.27 renamed `buffer` to `source`."""
    return {str((each.buffer if hasattr(each, "buffer") else each.source).scope()) for each in regions}


def sum_blocks(kernel: Any) -> list[Any]:
    """The blocks that have a reduction."""
    return [
        block
        for block in statements(kernel)
        if any(axis.iter_type == axis.CommReduce for axis in getattr(block, "iter_vars", ()))
    ]


def last_step(mod: Any, passes: Any) -> Any:
    """Apply the passes of an answer, and return the step of the last."""
    steps = [step for step in explorer.trace(mod, passes) if step.depth == 0]
    if steps[-1].error:
        raise Wrong(f"{steps[-1].name} failed: {steps[-1].error.strip().splitlines()[0]}")
    return steps[-1]
