"""Remembers the origins of the variables that importers made, since TVM's IR has no place for them."""

from collections.abc import Sequence
from typing import Any

from tvm import relax

from explorer.compiler.compat.side_table import SideTable
from explorer.compiler.extraction.printing import bindings_in
from explorer.model.origins import BindingOrigins, Origins, as_rows

# For each variable, the operator that it was bound to and its origins.
_known = SideTable[tuple[str, Origins]]()


def remember(function: Any, origins: Sequence[Origins]) -> None:
    """`origins` has an item for each binding."""
    for binding, found in zip(bindings_in(function.body), origins, strict=True):
        if found:
            _known.put(binding.var, (_operator(binding), found))


def recall(function: Any) -> list[Origins]:
    """A variable that a pass has bound to something else since may stand for more, so it has none."""
    return [
        known[1] if (known := _known.get(binding.var)) and known[0] == _operator(binding) else ()
        for binding in bindings_in(function.body)
    ]


def rows_of(mod: Any) -> tuple[BindingOrigins, ...]:
    functions = mod.functions.items() if _known else ()
    return as_rows({str(name.name_hint): recall(f) for name, f in functions if isinstance(f, relax.Function)})


def restore(mod: Any, rows: Sequence[BindingOrigins]) -> None:
    """Give a copy of a module the origins that the module had."""
    bindings = {name: list(bindings_in(mod[name].body)) for name in {row.function for row in rows}}
    for row in rows:
        binding = bindings[row.function][row.position]
        _known.put(binding.var, (_operator(binding), row.origins))


def _operator(binding: Any) -> str:
    value = binding.value
    callee = value.op if isinstance(value, relax.Call) else value
    return str(callee.name) if type(callee).__name__ == "Op" else type(callee).__name__
