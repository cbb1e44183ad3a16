"""Finds the global functions that a pass made of local ones, as LambdaLift does."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from explorer.analysis.relax.inlining import Inlined, substitute_variables
from explorer.analysis.relax.notation import annotation_text, callee_of, operator_name, title
from explorer.analysis.relax.table import BindingTable
from explorer.model import ir
from explorer.model.annotation import Id

INVOCATIONS = ("invoke_closure", "invoke_pure_closure")


def find_lifted(
    before: BindingTable, after: BindingTable, appeared: Iterable[tuple[str, ir.Function]]
) -> dict[Id, str]:
    """Each local function that is gone, with the new global one that has its body."""
    gone = {
        key: value
        for key, value in before.values.items()
        if type(value) is ir.Function and type(after.values.get(key)) is not ir.Function
    }
    alike: dict[Hashable, list[tuple[str, ir.Function]]] = defaultdict(list)
    for name, function in appeared if gone else ():
        alike[_skeleton(function)].append((name, function))
    claims: dict[str, list[Id]] = defaultdict(list)
    for key, local in gone.items():
        names = [name for name, function in alike[_skeleton(local)] if _takes(function, local)]
        if len(names) > 1:
            names = [name for name in names if name.endswith(f"_{before.name(key)}")]
        if len(names) == 1:
            claims[names[0]].append(key)
    return {keys[0]: name for name, keys in claims.items() if len(keys) == 1}


def own_bindings(body: ir.Body) -> list[ir.Binding]:
    """The bindings that lifting keeps one for one: all but inner functions and what takes their place."""
    found = []
    for binding in (binding for block in body.blocks for binding in block.bindings):
        value = binding.value
        if isinstance(value, ir.If):
            found += own_bindings(value.then) + own_bindings(value.otherwise)
        if not isinstance(value, ir.Function) and _stands_for(value) is None:
            found.append(binding)
    return found


def closures(after: BindingTable, lifted: Mapping[Id, str]) -> dict[Id, Id]:
    """A local function that captures variables stays as a binding, of a closure."""
    bound: dict[str | None, list[Id]] = defaultdict(list)
    for key, value in after.values.items():
        bound[_stands_for(value)].append(key)
    return {key: bound[name][0] for key, name in lifted.items() if len(bound[name]) == 1}


def respell(before: Inlined, after: Inlined, unbound: Mapping[Id, str]) -> tuple[Inlined, Inlined]:
    """Writes the calls of a lifted function alike on both sides. `unbound` are those with no closure."""
    scope: dict[Id, ir.Expr] = {key: ir.Global(name) for key, name in unbound.items()}
    old = {key: substitute_variables(value, scope) for key, value in before.values.items()}
    return (
        replace(before, values={key: _plain(value) for key, value in old.items()}),
        replace(after, values={key: _plain(value) for key, value in after.values.items()}),
    )


def _plain(value: ir.Expr) -> ir.Expr:
    match value:
        case ir.Call(args=(closure, ir.Tuple(args))) if operator_name(value) in INVOCATIONS:
            return ir.Call(closure, args, (), ())
    return value


def _stands_for(value: ir.Expr) -> str | None:
    made = isinstance(value, ir.Call) and operator_name(value) == "make_closure"
    target = value.args[0] if isinstance(value, ir.Call) and made else value
    return target.name if isinstance(target, ir.Global) else None


def _skeleton(function: ir.Function) -> Hashable:
    """A call of another function is left unnamed, since that one may have been lifted too."""

    def head(value: ir.Expr) -> str:
        if isinstance(value, ir.Call) and operator_name(value) in (None, *INVOCATIONS):
            return title(value) if isinstance(callee_of(value), ir.Extern) else "call"
        return title(value)

    return function.pure, *(head(binding.value) for binding in own_bindings(function.body))


def _takes(function: ir.Function, local: ir.Function) -> bool:
    """The variables that the local function captured come after its own parameters."""
    own, given = ([annotation_text(param.annotation) for param in each.params] for each in (local, function))
    return given[: len(own)] == own
