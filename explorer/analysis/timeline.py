"""A branch as chains of modules, each made from the one before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explorer.analysis.cache import AnalysisCache, Follow, FunctionChange, ModuleDiff
from explorer.analysis.crossings import Crossings, find_crossings
from explorer.analysis.relax.links import Links, link
from explorer.model import known_passes
from explorer.model.annotation import Id
from explorer.model.known_passes import Trait
from explorer.model.trace import Module, ModuleId, StepRecord, ancestors, subtree_end


@dataclass(frozen=True, slots=True)
class State:
    """A module with Relax functions, and the step that made it."""

    module: Module
    step: int


class Chain:
    def __init__(self, analyses: AnalysisCache, states: list[State]) -> None:
        self.analyses = analyses
        self.states = states

    def links(self, position: int, name: str) -> Links | None:
        """How the function `name` came to its state at `position`; None if it was left alone."""
        key = ("links", self.states[position - 1].module.id, self.states[position].module.id, name)
        return self.analyses.once(
            key, lambda: self._link(position, name), lambda found: len(found.paired) if found else 0
        )

    def _link(self, position: int, name: str) -> Links | None:
        analyses = self.analyses
        before, after = self.states[position - 1].module, self.states[position].module
        change = analyses.change(before, after, name)
        if change is None:
            return None
        if not (
            change.before and change.after and analyses.table(change.before) and analyses.table(change.after)
        ):
            return Links()
        flows = analyses.flow(before, name), analyses.flow(after, name)
        return link(*flows, change.diff, self.crossings(position).of(name), analyses.signatures)

    def crossings(self, position: int) -> Crossings:
        """The values that went from one function to another on the way to `position`."""
        before, after = self.states[position - 1].module, self.states[position].module
        return self.analyses.once(
            ("crossings", before.id, after.id),
            lambda: find_crossings(self.analyses, before, after),
            lambda found: len(found.onward),
        )

    def followed_pairs(self, start: int, end: int, name: str) -> dict[Id, Id]:
        if any(name not in self.analyses.tables(self.states[at].module) for at in (start, end)):
            return {}
        first, last = (self.analyses.flow(self.states[at].module, name) for at in (start, end))
        units = {key: key for key in first.table.variables if first.unit(key) == key}
        for position in range(start + 1, end + 1):
            if links := self.links(position, name):
                units = {key: links.paired[unit] for key, unit in units.items() if unit in links.paired}
        claims = Counter(units.values())
        return {first.holder(b).id: last.holder(a).id for b, a in units.items() if claims[a] == 1}


class Timeline:
    """Recorded code may compile several unrelated modules, and each of those starts a new chain."""

    def __init__(self, analyses: AnalysisCache, steps: Sequence[StepRecord]) -> None:
        self.analyses = analyses
        self.steps = steps
        self._places: dict[ModuleId, tuple[Chain, int]] = {}
        self._chains: dict[int, Chain] = {}
        chain = Chain(analyses, [])
        for index in self._atoms(0, len(steps)):
            step = steps[index]
            if step.before.has_relax and not is_pipeline(steps, index):
                chain = self._chain_for(step, chain, index)
                self._append(chain, step.before, index)
            if step.result.has_relax:
                self._append(chain, step.result, index)
            self._chains[index] = chain

    def place(self, module: Module) -> tuple[Chain, int] | None:
        return self._places.get(module.id)

    def chain_at(self, index: int) -> Chain:
        """The chain that was being extended when step `index` ran."""
        within = (
            at for at in [*ancestors(self.steps, index), *range(index, len(self.steps))] if at in self._chains
        )
        return self._chains[next(within, max(self._chains))]

    def leads_to(self, earlier: Module, later: Module) -> bool:
        """Whether `later` is `earlier`, or was made from it."""
        start, end = self.place(earlier), self.place(later)
        if start is None or end is None or start[1] > end[1]:
            return False
        return end[0].states[start[1]] is start[0].states[start[1]]

    def anchor(self, module: Module) -> Module:
        """A module from inside a pass lies on no chain, so the one that the pass received stands for it."""
        if self.place(module):
            return module
        index = next((at for at, step in enumerate(self.steps) if step.result.id == module.id), None)
        around = [] if index is None else ancestors(self.steps, index)
        return next((self.steps[at].before for at in around if self.is_atom(at)), module)

    def atoms(self) -> list[int]:
        """The steps that together do all the work, none of them inside another."""
        return list(self._chains)

    def is_atom(self, index: int) -> bool:
        return index in self._chains

    def diff(self, before: Module, after: Module) -> ModuleDiff:
        return self.analyses.diff(before, after, self._follow(before, after))

    def change(self, before: Module, after: Module, name: str) -> FunctionChange | None:
        return self.analyses.change(before, after, name, self._follow(before, after))

    def _follow(self, before: Module, after: Module) -> Follow | None:
        start, end = self.place(before), self.place(after)
        if start is None or end is None or end[1] - start[1] < 2:
            return None
        chain = end[0]
        if chain.states[start[1]].module.id != before.id:
            return None
        return lambda name: chain.followed_pairs(start[1], end[1], name)

    def _append(self, chain: Chain, module: Module, index: int) -> None:
        if not chain.states or not chain.states[-1].module.same_code(module):
            chain.states.append(State(module, index))
        self._places.setdefault(module.id, (chain, len(chain.states) - 1))

    def _chain_for(self, step: StepRecord, current: Chain, index: int) -> Chain:
        if not current.states or current.states[-1].module.same_code(step.before):
            return current
        if known := self.place(step.before):
            return Chain(self.analyses, known[0].states[: known[1] + 1])
        outermost = self.steps[next(iter(ancestors(self.steps, index)), index)]
        ours = outermost.action is not None and outermost.action.kind != "recorded"
        held = {entry.function for entry in current.states[-1].module.entries}
        related = ours or any(entry.function in held for entry in step.before.entries)
        return current if related else Chain(self.analyses, [])

    def _atoms(self, start: int, end: int) -> Iterator[int]:
        """Looks inside pipelines. A pass that runs others, such as FuseTIR, counts as one."""
        index = start
        while index < end:
            stop = subtree_end(self.steps, index)
            if is_pipeline(self.steps, index):
                yield from self._atoms(index + 1, stop)
                inner = [s for s in self.steps[index + 1 : stop] if s.depth == self.steps[index].depth + 1]
                whole = self.steps[index]
                own_work = whole.after is not None and not inner[-1].result.same_code(whole.after)
                if own_work or (whole.error and not inner[-1].error):
                    yield index
            else:
                yield index
            index = stop


def is_pipeline(steps: Sequence[StepRecord], index: int) -> bool:
    """Whether a step only groups others: by its name, or because it is the user's own list of several."""
    step, stop = steps[index], subtree_end(steps, index)
    if stop == index + 1:
        return False
    if step.name == known_passes.SEQUENTIAL or "pipeline" in step.name.lower():
        return True
    inner = steps[index + 1]
    own = (
        step.depth == 0
        and not known_passes.has(step.name, Trait.HAS_PARTS)
        and inner.name != known_passes.NORMALIZE_GLOBALS
    )
    return own and inner.before.same_code(step.before)
