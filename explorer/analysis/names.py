"""What the user's model calls each value at any step: its variable, or else its module or node."""

import re
from collections import Counter
from collections.abc import Callable

from explorer.analysis.origins import origins_in
from explorer.analysis.relax.notation import callee_name
from explorer.analysis.relax.table import RETURN, BindingTable
from explorer.analysis.timeline import Chain, Timeline
from explorer.model import ir
from explorer.model.annotation import Id
from explorer.model.origins import ValueOrigin
from explorer.model.trace import Module

KnownAs = Callable[[Id], str | None]
NUMBERING = re.compile(r"\d*(_\d+)?$")
MADE_BY_TVM = ("lv", "gv", "alloc", "storage", "_")


def known_names(timeline: Timeline, module: Module, function: str) -> KnownAs:
    """Return a lookup of a variable's known name, which gives None where that is its name still."""
    analyses, place = timeline.analyses, _place(timeline, module, function)
    if place is None or function not in analyses.tables(place[0].states[0].module):
        return lambda _: None
    home, given = place[0].states[place[1]].module, _given(*place, function)
    origins = origins_in(timeline, home, function)
    if not (given or origins) or function not in analyses.tables(home):
        return lambda _: None
    flow = analyses.flow(home, function)

    def known_as(key: Id) -> str | None:
        unit = flow.unit(key)
        is_one_value = key != RETURN and not isinstance(flow.table.values.get(key), ir.Tuple)
        if unit in given:
            name = given[unit]
        elif is_one_value and key in origins and _is_a_part(last := origins[key][-1]):
            name = last.name
        else:
            return None
        return None if name == flow.table.variables[key].name else name

    return known_as


def _is_a_part(origin: ValueOrigin) -> bool:
    """Whether it is an inner module or an ONNX node. The whole model's name would tell no value apart."""
    return bool(origin.modules) or (origin.file is None and origin.operator[:1].isupper())


def _place(timeline: Timeline, module: Module, function: str) -> tuple[Chain, int] | None:
    """A module from inside a pass has the variables of the one before the pass, or of the one after."""
    if place := timeline.place(module):
        return place
    if not (place := timeline.place(timeline.anchor(module))):
        return None
    (chain, position), entry = place, module.entry(function)
    later = [state.module.entry(function) for state in chain.states[position + 1 : position + 2]]
    return chain, position + any(entry and each and each.function == entry.function for each in later)


def _given(chain: Chain, position: int, function: str) -> dict[Id, str]:
    """Follow the names that the user wrote. Where two values become one, it has neither's name."""
    analyses = chain.analyses
    names = analyses.once(("given names", chain, 0, function), lambda: _written(chain, function), len)
    for at in range(1, position + 1) if names else ():

        def follow(at: int = at, earlier: dict[Id, str] = names) -> dict[Id, str]:
            if (links := chain.links(at, function)) is None:
                return earlier
            claims, paired = Counter(links.paired.values()), links.paired
            return {paired[k]: name for k, name in earlier.items() if k in paired and claims[paired[k]] == 1}

        names = analyses.once(("given names", chain, at, function), follow, len)
    return names


def _written(chain: Chain, function: str) -> dict[Id, str]:
    """An importer's names are its own, but for those of the weights that it takes out of a tuple."""
    module = chain.states[0].module
    flow = chain.analyses.flow(module, function)
    table, parameters = flow.table, flow.table.function.params
    return {
        key: flow.holder(key).name
        for key, value in table.values.items()
        if key != RETURN and key not in flow.roles
        if not module.origins or (isinstance(value, ir.Item) and value.source in parameters[-1:])
        if not _is_generated(flow.holder(key).name, value, table)
    }


def _is_generated(name: str, value: ir.Expr, table: BindingTable) -> bool:
    """TVM numbers its variables, or names them after their operators: `lv3`, `mul2`, `split_0`."""
    if isinstance(value, ir.Item) and isinstance(value.source, ir.Variable):
        value = table.values.get(value.source.id, value)
    stem = NUMBERING.sub("", name)
    return stem in MADE_BY_TVM or (callee_name(value) or "").rpartition(".")[2].startswith(stem)
