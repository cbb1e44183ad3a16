"""A trace's history together with its analyses, and any other traces laid beside it."""

from __future__ import annotations

import itertools
import json
import threading
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from explorer.analysis.cache import CAPACITY, AnalysisCache, ModuleDiff
from explorer.analysis.compare import diff_apart, real_differences
from explorer.analysis.kernels.wording import short
from explorer.analysis.lenses import findings_at, lens_named, read_kernel_with
from explorer.analysis.lenses.vocabulary import LensContext, LensFinding, MeasuredRun, Reading
from explorer.analysis.lineage import BindingRef, Lineages
from explorer.analysis.origins import origins_at
from explorer.analysis.relax.dataflow import Flow
from explorer.analysis.timeline import Chain, Timeline
from explorer.compiler.history import History, last_outer
from explorer.compiler.invocations import invocations_to
from explorer.compiler.loadable import Serialised
from explorer.execution.spec import BuildSpec, spec_at
from explorer.model.annotation import Id
from explorer.model.errors import InputError
from explorer.model.trace import Action, Branch, JoinedArchive, Module, ModuleId, StepRecord
from explorer.worker import Monitor

# Branches that have been replaced are still answered for, while questions about them may be on their way.
KEPT_REPLACED = 8


@dataclass(frozen=True, eq=False)
class BranchAnalysis:
    """A branch as it stood at one moment, with the history that it belongs to."""

    history: History
    record: Branch
    timeline: Timeline

    @property
    def id(self) -> int:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def steps(self) -> tuple[StepRecord, ...]:
        return self.record.steps

    @property
    def analyses(self) -> AnalysisCache:
        return self.timeline.analyses

    @cached_property
    def actions(self) -> list[Action]:
        """What leads from the input to the last step."""
        return [each.action for each in invocations_to(self.steps, len(self.steps) - 1, whole=True)]

    @property
    def options(self) -> str:
        return self.actions[-1].options if self.actions else "{}"

    @property
    def target(self) -> str | None:
        """As the user wrote it for the trace, unless this branch was built for another kind of target."""
        given = self.history.contents.origin.target
        built = next((action.target for action in reversed(self.actions) if action.kind == "build"), None)
        return given if given and _kind_of(built or given) == _kind_of(given) else built

    @property
    def target_kind(self) -> str | None:
        return self.target and _kind_of(self.target)

    @cached_property
    def step_keys(self) -> list[int]:
        """For each step, a checksum of what led to it. Another pass with the same number has another."""
        texts = (f"{s.name} {s.code} {s.action and (s.action.text, s.action.python)}" for s in self.steps)
        _, *keys = itertools.accumulate(texts, lambda key, text: zlib.crc32(text.encode(), key), initial=0)
        return keys

    def chosen_passes(self) -> list[Any]:
        """The passes before the build: names, and the very objects that were applied."""
        return [self.history.given(action) for action in self.actions if action.kind != "build"]

    def replayable(self) -> tuple[int, list[Any]]:
        """A step, and the passes from there to the build. A pipeline that was left midway lies before it."""
        whole = invocations_to(self.steps, len(self.steps) - 1, whole=True)
        first = max((at + 1 for at, each in enumerate(whole) if each.path), default=0)
        actions = [each.action for each in whole[first:]]
        passes = [self.history.given(action) for action in actions if action.kind != "build"]
        return actions[0].base if first and actions else 0, passes

    @cached_property
    def first_steps(self) -> dict[ModuleId, int]:
        """For each module, the pass that first leaves it."""
        found: dict[ModuleId, int] = {}
        for index in (*self.timeline.atoms(), *range(len(self.steps))):
            found.setdefault(self.steps[index].result.id, index)
        return found

    @cached_property
    def modules_around(self) -> dict[ModuleId, list[Module]]:
        """Each module that a step leaves, and then those it is made from, whose bindings are drawn too."""
        found = {step.result.id: {step.result.id: step.result} for step in self.steps}
        for step in reversed(self.steps):
            found[step.result.id].setdefault(step.before.id, step.before)
        return {identity: list(modules.values()) for identity, modules in found.items()}

    def context(self, index: int) -> LensContext:
        return LensContext(self.timeline, index, self.steps[index].result)

    def spec(self, index: int, monitor: Monitor) -> BuildSpec:
        """Return what to build to run a step. Its values have the origins that their lineage gives them."""
        spec = spec_at(self.history, self.record, index, monitor)
        assert isinstance(spec.source, Serialised)
        return replace(
            spec, source=replace(spec.source, origins=origins_at(self.timeline, self.steps[index].result))
        )

    def step_diff(self, index: int) -> ModuleDiff:
        step = self.steps[index]
        return self.timeline.diff(step.before, step.result)

    def diff_to(self, index: int, other: BranchAnalysis, other_index: int) -> ModuleDiff:
        diff = diff_apart(
            self.timeline, self.steps[index].result, other.timeline, other.steps[other_index].result
        )
        return real_differences(other.analyses, diff, same_release(self, other))

    def findings(self, index: int) -> list[tuple[str, LensFinding]]:
        return self.analyses.once(
            ("findings at", self.id, index), lambda: findings_at(self.timeline, index), len
        )

    def finding_groups(self, index: int) -> dict[tuple[str, str], list[LensFinding]]:
        """By lens and cause."""
        groups: dict[tuple[str, str], list[LensFinding]] = {}
        for lens, finding in self.findings(index):
            groups.setdefault((lens, finding.cause), []).append(finding)
        return groups

    def reading(self, index: int, function: str, lens: str, run: MeasuredRun | None = None) -> Reading:
        read, context = lens_named(lens).read, self.context(index)
        if (entry := self.analyses.entries(context.module).get(function)) and entry.kind == "tir":
            return read_kernel_with(lens, self.analyses.inventory(entry.function))
        if function not in context.tables:
            return Reading("Lenses look at Relax functions and kernels, and this is neither.")
        return read(replace(context, run=run) if run else context, function)

    def find_binding(
        self, module: ModuleId, function: str, variable: Id
    ) -> tuple[Lineages, BindingRef] | None:
        """A module from inside a pass lies on no chain, so its variable is looked for in those that do."""
        for lineages, position, flow in self._homes(module, function):
            if variable in flow.table.variables:
                return lineages, BindingRef(position, function, flow.unit(variable))
        return None

    def _homes(self, module: ModuleId, function: str) -> Iterator[tuple[Lineages, int, Flow]]:
        """The likeliest first."""

        def at(chain: Chain, position: int) -> list[tuple[Lineages, int, Flow]]:
            held = chain.states[position].module
            is_there = function in self.analyses.tables(held)
            return [(Lineages.of(chain), position, self.analyses.flow(held, function))] if is_there else []

        def places() -> list[tuple[Chain, int]]:
            return [place for each in self.modules_around[module] if (place := self.timeline.place(each))]

        if module in self.modules_around:
            key = "homes", self.id, module, function
            yield from self.analyses.once(key, lambda: [home for place in places() for home in at(*place)])
            chain = places()[0][0] if places() else self.timeline.chain_at(self.first_steps[module])
            yield from (home for position in range(len(chain.states)) for home in at(chain, position))

    def index_of(self, key: int | str) -> int:
        """A name means the first step so named, preferring one that is not a part of another pass."""
        if not isinstance(key, str):
            if not -len(self.steps) <= key < len(self.steps):
                raise IndexError(f"There is no step {key}. The trace has {len(self.steps)}.")
            return key % len(self.steps)
        named = [at for at, step in enumerate(self.steps) if key in (step.name, step.name.rpartition(".")[2])]
        if not named:
            known = ", ".join(dict.fromkeys(self.steps[at].name for at in self.timeline.atoms()))
            raise KeyError(f"No step is named {key}. The steps are: {known}")
        return next((at for at in named if self.timeline.is_atom(at)), named[0])

    def main_function(self, index: int, wanted: str | None) -> str:
        entries = self.steps[index].result.entries
        names = [entry.name for entry in sorted(entries, key=lambda e: (e.name != "main", e.kind != "relax"))]
        if wanted is not None and wanted not in names:
            raise InputError(
                f"There is no function named {wanted} at this step. There are: {', '.join(names[:20])}."
            )
        if not names:
            raise InputError("The module is empty at this step.")
        return wanted or names[0]


class Workspace:
    """Each of the `listeners` is told of a change to the trace, and whether its viewer is to follow it."""

    def __init__(self, history: History, capacity: int = CAPACITY) -> None:
        self.history = history
        self._archive = JoinedArchive(history.contents.archive)
        self.analyses = AnalysisCache(self._archive, capacity)
        self.lock = threading.RLock()
        self.guests: dict[str, BranchAnalysis] = {}
        self.listeners: list[Callable[[bool], None]] = []
        self._branches: dict[int, BranchAnalysis] = {}
        self._joined = {id(history.contents.archive)}

    @property
    def names(self) -> list[str]:
        return [*(branch.name for branch in self.history.contents.branches), *self.guests]

    def branch(self, name: str | None = None) -> BranchAnalysis:
        if name in self.guests:
            return self.guests[name]
        return self.adopt(self.history, self.history.branch if name is None else self.history.named(name))

    def branch_with(self, identity: int) -> BranchAnalysis:
        if identity not in self._branches:
            raise InputError("That branch is no longer in the trace.")
        return self._branches[identity]

    def adopt(self, history: History, branch: Branch) -> BranchAnalysis:
        """A branch of any trace, analysed by this workspace so that it can be compared with ours."""
        if found := self._branches.get(branch.id):
            return found
        with self.lock:
            if id(history.contents.archive) not in self._joined:
                self._joined.add(id(history.contents.archive))
                self._archive.add(history.contents.archive)
            shown = {each.id for each in self.history.contents.branches} | {
                g.id for g in self.guests.values()
            }
            for identity in [each for each in self._branches if each not in shown][:-KEPT_REPLACED]:
                del self._branches[identity]
            made = BranchAnalysis(history, branch, Timeline(self.analyses, branch.steps))
            return self._branches.setdefault(branch.id, made)

    def invite(self, branch: BranchAnalysis, stem: str) -> str:
        """Show a branch beside ours, under a name of its own."""
        names = (f"{stem} {number}" if number > 1 else stem for number in itertools.count(1))
        name = next(name for name in names if name not in self.names)
        self.guests[name] = self._branches[branch.id] = branch
        return name

    def name_of(self, branch: BranchAnalysis) -> str:
        """A branch that is not one of this trace's, as they stand, is invited."""
        known = next((name for name in self.names if self.branch(name).id == branch.id), None)
        return known or self.invite(branch, f"other: {short(branch.history.contents.origin.title, 20)}")

    def last_step(self) -> int:
        return last_outer(self.history.branch.steps)

    def announce(self, follow: bool) -> None:
        for listener in list(self.listeners):
            listener(follow)


def _kind_of(target: str) -> str:
    if target.startswith("{"):
        return json.loads(target).get("kind", target)
    return "llvm" if target == "cpu" else target


def same_release(first: BranchAnalysis, second: BranchAnalysis) -> bool:
    versions = (branch.history.contents.origin.tvm.split(".")[:2] for branch in (first, second))
    return next(versions) == next(versions)
