"""The origins of values at any step, by way of their lineage."""

from collections.abc import Iterable

from explorer.analysis.lineage import BindingRef, Lineages
from explorer.analysis.timeline import Chain, Timeline
from explorer.model import ir
from explorer.model.annotation import Id
from explorer.model.origins import BindingOrigins, Origins, ValueOrigin, as_rows
from explorer.model.trace import Module

# For a variable of a function: its place in the program, and its origins.
_Known = dict[tuple[str, Id], tuple[int, Origins]]


def _place_with_origins(timeline: Timeline, module: Module) -> tuple[Chain, int] | None:
    """A module from inside a pass lies on no chain, and so has none."""
    place = timeline.place(module)
    return place if place and place[0].states[0].module.origins else None


def origins_of(lineages: Lineages, refs: Iterable[BindingRef]) -> Origins:
    """Of all that these values were made from, in the order of the program."""
    known = _known(lineages)
    sources = {(each.function, each.variable) for ref in refs if known for each in lineages.reach(ref, 0)}
    found = sorted((known[each] for each in sources if each in known), key=lambda each: each[0])
    return tuple(dict.fromkeys(origin for _, origins in found for origin in origins))


def own_origin(lineages: Lineages, ref: BindingRef) -> ValueOrigin | None:
    """Of the operators that went into a value, the last one gave it."""
    return next(reversed(origins_of(lineages, [ref])), None)


def origins_in(timeline: Timeline, module: Module, function: str) -> dict[Id, Origins]:
    """For each variable that has any."""
    place = _place_with_origins(timeline, module)
    if not place or function not in timeline.analyses.tables(module):
        return {}
    lineages, flow = Lineages.of(place[0]), timeline.analyses.flow(module, function)

    def follow() -> dict[Id, Origins]:
        units = {key: flow.unit(key) for key in flow.table.values}
        found = {u: origins_of(lineages, [BindingRef(place[1], function, u)]) for u in set(units.values())}
        return {key: found[unit] for key, unit in units.items() if found[unit]}

    return timeline.analyses.once(("origins in", place, function), follow, len)


def origin_at(timeline: Timeline, module: Module, function: str, variable: Id | None) -> ValueOrigin | None:
    """Bookkeeping, such as a storage, has the origin of the first value that it serves."""
    place = _place_with_origins(timeline, module)
    table = place and timeline.analyses.tables(module).get(function)
    if not place or not table or variable is None or variable not in table.values:
        return None
    flow = timeline.analyses.flow(module, function)
    unit = flow.unit(flow.hosts.get(variable, variable))
    return own_origin(Lineages.of(place[0]), BindingRef(place[1], function, unit))


def origins_at(timeline: Timeline, module: Module) -> tuple[BindingOrigins, ...]:
    """What the module would hold, if passes started from it."""
    table = {}
    for name, each in timeline.analyses.tables(module).items():
        found = origins_in(timeline, module, name)
        table[name] = [found.get(binding.variable.id, ()) for binding in ir.bindings_of(each.function.body)]
    return as_rows(table)


def _known(lineages: Lineages) -> _Known:
    module, analyses = lineages.module(0), lineages.chain.analyses

    def read() -> _Known:
        found: _Known = {}
        tables = analyses.tables(module)
        keys = {
            name: [b.variable.id for b in ir.bindings_of(each.function.body)] for name, each in tables.items()
        }
        for row in module.origins:
            for key in keys.get(row.function, [])[row.position : row.position + 1]:
                found.setdefault(
                    (row.function, analyses.flow(module, row.function).unit(key)), (len(found), row.origins)
                )
        return found

    return analyses.once(("origins", module.id), read, len)
