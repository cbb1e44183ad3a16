"""Puts callees' bodies back at their call sites, so that fused bindings can be found again."""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.analysis.relax.table import BindingTable
from explorer.model import ir
from explorer.model.annotation import Id

DEEPEST = 4

Lookup = Callable[[str], ir.Function | None]
Scope = dict[Id, ir.Expr]


class GlobalRef(NamedTuple):
    """A variable, and the global function that binds it."""

    function: str
    variable: Id


@dataclass
class Inlined:
    """Bindings from inside a callee have negative identities; `hosts` gives the call of each.

    `homes` gives the callee's own variables for each, starting with the one that computes it.
    """

    variables: dict[Id, ir.Variable]
    values: dict[Id, ir.Expr]
    hosts: dict[Id, Id] = field(default_factory=dict)
    homes: dict[Id, list[GlobalRef]] = field(default_factory=dict)


def inline(table: BindingTable, lookup: Lookup | None, kept: Collection[str] = ()) -> Inlined:
    """Calls of the functions in `kept` stay calls."""
    if lookup is None:
        return Inlined(table.variables, table.values)
    return _Inliner(table, lambda name: None if name in kept else lookup(name)).result


class _Inliner:
    def __init__(self, table: BindingTable, lookup: Lookup) -> None:
        self.result = Inlined(dict(table.variables), {})
        self._lookup = lookup
        self._fresh = itertools.count(-1, -1)
        self._items: dict[tuple[Id, int], ir.Variable] = {}
        for key, value in table.values.items():
            if isinstance(value, ir.Item) and isinstance(value.source, ir.Variable):
                self._items.setdefault((value.source.id, value.index), table.variables[key])
        for key, value in table.values.items():
            if key not in self.result.values:
                self._bind(table.variables[key], value, key, 0, None)

    def _bind(self, variable: ir.Variable, value: ir.Expr, host: Id, depth: int, owner: str | None) -> None:
        """`owner` is the global function that is being inlined."""
        callee = None
        if isinstance(value, ir.Call) and depth < DEEPEST:
            callee = self._lookup(value.callee.name) if isinstance(value.callee, ir.Global) else value.callee
        if isinstance(value, ir.Call) and isinstance(callee, ir.Function) and _is_straight(callee):
            owner = value.callee.name if isinstance(value.callee, ir.Global) else owner
            self._expand(variable, callee, value.args, host, depth, owner)
            return
        self.result.variables[variable.id] = variable
        self.result.values[variable.id] = value
        if depth:
            self.result.hosts[variable.id] = host

    def _expand(
        self,
        output: ir.Variable,
        callee: ir.Function,
        args: tuple[ir.Expr, ...],
        host: Id,
        depth: int,
        owner: str | None,
    ) -> None:
        scope: Scope = {param.id: arg for param, arg in zip(callee.params, args, strict=False)}
        bindings = [binding for block in callee.body.blocks for binding in block.bindings]
        values = {binding.variable.id: binding.value for binding in bindings}
        result = _through_aliases(callee.body.result, values)
        # What the callee returns is the caller's own variable, or the items that it takes from it.
        outputs = {result.id: output} if isinstance(result, ir.Variable) and result.id in values else {}
        returned = values[result.id] if outputs and isinstance(result, ir.Variable) else result
        for index, part in enumerate(returned.fields if isinstance(returned, ir.Tuple) else ()):
            part = _through_aliases(part, values)
            if isinstance(part, ir.Variable) and (output.id, index) in self._items:
                outputs.setdefault(part.id, self._items[output.id, index])
        own: set[Id] = set()
        for binding in bindings:
            inner, value = binding.variable, substitute_variables(binding.value, scope)
            if isinstance(value, ir.Function | ir.Variable):
                scope[inner.id] = value
            if not isinstance(value, ir.Function | ir.Variable) or inner.id in outputs:
                fresh = ir.Variable(Id(next(self._fresh)), inner.name, inner.annotation)
                scope[inner.id] = variable = outputs.get(inner.id, fresh)
                self._bind(variable, value, host, depth + 1, owner)
                own.add(variable.id)
            if owner and isinstance(stand_in := scope[inner.id], ir.Variable) and stand_in.id in own:
                self.result.homes.setdefault(stand_in.id, []).append(GlobalRef(owner, inner.id))
        if output.id not in self.result.values:
            self._bind(output, substitute_variables(result, scope), host, DEEPEST, owner)


def _is_straight(function: ir.Function) -> bool:
    return not any(isinstance(b.value, ir.If) for block in function.body.blocks for b in block.bindings)


def _through_aliases(value: ir.Expr, values: dict[Id, ir.Expr]) -> ir.Expr:
    for _ in values:
        if not (isinstance(value, ir.Variable) and isinstance(values.get(value.id), ir.Variable)):
            break
        value = values[value.id]
    return value


def substitute_variables(value: ir.Expr, scope: Scope) -> ir.Expr:
    match value:
        case ir.Variable():
            return scope.get(value.id, value)
        case ir.Call():
            args = tuple([substitute_variables(arg, scope) for arg in value.args])
            return ir.Call(
                substitute_variables(value.callee, scope), args, value.attributes, value.annotations
            )
        case ir.Tuple():
            return ir.Tuple(tuple([substitute_variables(part, scope) for part in value.fields]))
        case ir.Item():
            return ir.Item(substitute_variables(value.source, scope), value.index)
        case ir.MatchCast():
            return ir.MatchCast(substitute_variables(value.source, scope), value.annotation)
    return value
