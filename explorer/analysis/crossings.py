"""The values that one pass took from one function of a module to another."""

from collections import defaultdict
from dataclasses import dataclass, field

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.relax.dataflow import Flow
from explorer.analysis.relax.inlining import GlobalRef
from explorer.analysis.relax.matching import Matching
from explorer.analysis.relax.moves import Moves, find_moves
from explorer.analysis.relax.table import RETURN
from explorer.model.trace import Module


@dataclass
class Crossings:
    """`onward` leads from before the pass to after it, and `back` the other way.

    They are not each other's mirror. A fused value goes on as its own call, since calls share a callee,
    and yet the callee's binding comes from it. An inlined one comes from its call, for the same reason.
    """

    moves: dict[str, Moves] = field(default_factory=dict)
    onward: dict[GlobalRef, list[GlobalRef]] = field(default_factory=lambda: defaultdict(list))
    back: dict[GlobalRef, list[GlobalRef]] = field(default_factory=lambda: defaultdict(list))

    def of(self, function: str) -> Moves:
        return self.moves.get(function) or Moves()


def find_crossings(analyses: AnalysisCache, before: Module, after: Module) -> Crossings:
    old, new = analyses.entries(before), analyses.entries(after)
    changed = {name for name in old.keys() & new.keys() if old[name].function != new[name].function}
    touched = changed | (old.keys() ^ new.keys())
    sources, targets = ([name for name in analyses.tables(m) if name in touched] for m in (before, after))
    crossings = Crossings()
    if len({*sources, *targets}) < 2:
        return crossings
    tables, appeared = analyses.tables(after), analyses.only_in(after, before)
    owners = {key: name for name in targets for key in tables[name].values if key != RETURN}

    def made(name: str) -> Flow | None:
        return analyses.flow(after, name) if name in appeared and name in tables else None

    for name in sources:
        change = analyses.change(before, after, name)
        matching = change.diff.matching if change else Matching({})
        first, second = analyses.flow(before, name), analyses.flow(after, name) if name in tables else None
        moves = find_moves(name, first, second, matching, made, owners, analyses.signatures)
        crossings.moves[name] = moves
        for key, home in moves.homes.items():
            crossings.onward[GlobalRef(name, key)].append(home)
            crossings.back[home].append(GlobalRef(name, key))
        for key, homes in matching.entered.items():
            for home in homes:
                crossings.back[home].append(GlobalRef(name, first.unit(key)))
        for key, homes in matching.left.items():
            for home in homes:
                crossings.onward[home].append(GlobalRef(name, second.unit(key) if second else key))
    return crossings
