"""A trace's history together with its analyses, and any other traces laid beside it."""

from __future__ import annotations

from dataclasses import dataclass

from explorer.analysis.cache import AnalysisCache, ModuleDiff
from explorer.analysis.lenses.vocabulary import LensContext
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, last_outer
from explorer.model.errors import InputError
from explorer.model.trace import Branch, JoinedArchive, StepRecord


@dataclass(frozen=True, eq=False)
class BranchAnalysis:
    """A branch as it stood at one moment, with the history that it belongs to."""

    history: History
    record: Branch
    timeline: Timeline

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def steps(self) -> tuple[StepRecord, ...]:
        return self.record.steps

    @property
    def analyses(self) -> AnalysisCache:
        return self.timeline.analyses

    def context(self, index: int) -> LensContext:
        return LensContext(self.timeline, index, self.steps[index].result)

    def step_diff(self, index: int) -> ModuleDiff:
        step = self.steps[index]
        return self.timeline.diff(step.before, step.result)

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


class Workspace:
    def __init__(self, history: History) -> None:
        self.history = history
        self._archive = JoinedArchive(history.contents.archive)
        self.analyses = AnalysisCache(self._archive)
        self._branches: dict[int, BranchAnalysis] = {}
        self._joined = {id(history.contents.archive)}
        self.guests: dict[str, BranchAnalysis] = {}

    def branch(self, name: str | None = None) -> BranchAnalysis:
        if name in self.guests:
            return self.guests[name]
        return self.adopt(self.history, self.history.branch if name is None else self.history.named(name))

    def adopt(self, history: History, branch: Branch) -> BranchAnalysis:
        """A branch of any trace, analysed by this workspace so that it can be compared with ours."""
        if id(history.contents.archive) not in self._joined:
            self._joined.add(id(history.contents.archive))
            self._archive.add(history.contents.archive)
        if id(branch) not in self._branches:
            self._branches[id(branch)] = BranchAnalysis(
                history, branch, Timeline(self.analyses, branch.steps)
            )
        return self._branches[id(branch)]

    def invite(self, other: History, name: str) -> None:
        """Show another trace's current branch beside ours."""
        self.guests[name] = self.adopt(other, other.branch)

    def name_of(self, branch: BranchAnalysis) -> str:
        """A line that is not one of this trace's branches, as they stand, is invited."""
        known = next((name for name in self.names if self.branch(name).record is branch.record), None)
        if known is None:
            known = f"other: {branch.history.contents.origin.title}"
            self.guests[known] = branch
        return known

    def last_step(self) -> int:
        return last_outer(self.history.branch.steps)

    @property
    def names(self) -> list[str]:
        return [*(branch.name for branch in self.history.contents.branches), *self.guests]


def same_release(first: BranchAnalysis, second: BranchAnalysis) -> bool:
    versions = (branch.history.contents.origin.tvm.split(".")[:2] for branch in (first, second))
    return next(versions) == next(versions)


def main_function(branch: BranchAnalysis, index: int, wanted: str | None) -> str:
    module = branch.steps[index].result
    names = [
        entry.name for entry in sorted(module.entries, key=lambda e: (e.name != "main", e.kind != "relax"))
    ]
    if wanted is not None and wanted not in names:
        raise InputError(
            f"There is no function named {wanted} at this step. There are: {', '.join(names[:20])}."
        )
    if not names:
        raise InputError("The module is empty at this step.")
    return wanted or names[0]
