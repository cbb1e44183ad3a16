"""Modules, steps and branches."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import NewType, Protocol, TypeVar

from explorer.model.annotation import Annotation, Id
from explorer.model.identity import fresh_id
from explorer.model.ir import Attribute, Definition
from explorer.model.observations import PassObservations
from explorer.model.origins import BindingOrigins

T = TypeVar("T")

# Structurally equal versions of a function, in consecutive modules, share one identity.
FunctionId = NewType("FunctionId", int)
ModuleId = NewType("ModuleId", int)
# The code of a schedule that a pass made starts with a line that says so.
ABOUT = "# About: "
NOTHING_OBSERVED = PassObservations()


@dataclass(frozen=True, slots=True)
class Origin:
    """What was traced, and by which TVM. `term` is that TVM's word for an annotation."""

    title: str
    tvm: str
    term: str
    target: str | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """A function's place in a module. `declared` is the annotation on its GlobalVar."""

    name: str
    function: FunctionId
    kind: str  # "relax", "tir", "extern", or "text" for one known only as printed
    declared: Annotation


@dataclass(frozen=True, slots=True)
class Module:
    """One that passes start from has the `origins` of its bindings."""

    id: ModuleId
    entries: tuple[Entry, ...]
    attributes: tuple[Attribute, ...]
    origins: tuple[BindingOrigins, ...] = field(default=(), repr=False, compare=False)

    def entry(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    @property
    def has_relax(self) -> bool:
        return any(entry.kind == "relax" for entry in self.entries)

    def same_code(self, other: Module) -> bool:
        return self.id == other.id or (
            self.attributes == other.attributes
            and [(e.name, e.function) for e in self.entries] == [(e.name, e.function) for e in other.entries]
        )


@dataclass(frozen=True, slots=True)
class Action:
    """One thing that the user asked for, which may run many passes.

    `kind` is "pass" (`text` names it, with its arguments), "object" or "recorded" (a pass handed
    over, or seen in the user's own code; `text` is its name) or "build" (`text` is the Relax
    pipeline, or "none"). Or it is "schedule" or "kernel": `text` names a kernel, if it is about
    one, and `python` is statements on `sch` or the kernel's new TVMScript.
    `base` is the index of the step that it started from, and `options` holds PassContext's
    arguments as JSON. `python` is the expression that makes the pass, with `target` in scope.
    """

    kind: str
    text: str
    base: int = 0
    target: str | None = None
    options: str = "{}"
    python: str | None = None


@dataclass(frozen=True, slots=True)
class StepRecord:
    """One run of a pass. `after` is None if it failed. An action sits on the first of its steps.

    `log` has what a pass of the user's own printed, and its traceback if it raised. A schedule's
    primitive has its `code`.
    """

    name: str
    depth: int
    before: Module
    after: Module | None
    seconds: float = 0.0
    error: str | None = None
    folded: int = 0
    action: Action | None = None
    log: str | None = None
    code: str | None = None
    observed: PassObservations = NOTHING_OBSERVED

    @property
    def result(self) -> Module:
        """What the step leaves: its output or, if it failed, the IR that it received."""
        return self.after or self.before

    @property
    def changed(self) -> bool:
        return not self.before.same_code(self.result)


@dataclass(frozen=True, slots=True)
class Branch:
    """Steps in the order in which they started, the input first. No other list of steps has its `id`."""

    name: str
    steps: tuple[StepRecord, ...]
    id: int = field(default_factory=fresh_id, init=False, compare=False)


@dataclass(frozen=True, slots=True)
class Script:
    """Printed TVMScript, and the zero-based line of each binding in `bindings_of` order, or -1."""

    text: str
    lines: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Problem:
    """Why TVM finds a module ill-formed and, if it could be told, where."""

    reason: str
    function: str | None = None
    variable: Id | None = None


class Archive(Protocol):
    """Where the functions of a trace are kept. It may extract them on first use."""

    def definition(self, function: FunctionId) -> Definition: ...

    def script(self, function: FunctionId) -> Script: ...

    def problem(self, module: ModuleId) -> Problem | None: ...

    def printing(self, modules: Sequence[Module]) -> AbstractContextManager[object]:
        """A block in which the scripts of all these modules will be asked for, in order."""


@dataclass(frozen=True, slots=True)
class Contents:
    """A whole trace."""

    origin: Origin
    archive: Archive
    branches: tuple[Branch, ...]
    current: str
    notices: tuple[str, ...] = ()


class JoinedArchive:
    """Several traces' functions as one archive."""

    def __init__(self, *archives: Archive) -> None:
        self._archives = list(archives)

    def add(self, archive: Archive) -> None:
        self._archives.append(archive)

    def definition(self, function: FunctionId) -> Definition:
        return self._first(lambda archive: archive.definition(function))

    def script(self, function: FunctionId) -> Script:
        return self._first(lambda archive: archive.script(function))

    def problem(self, module: ModuleId) -> Problem | None:
        return next(filter(None, (archive.problem(module) for archive in self._archives)), None)

    @contextlib.contextmanager
    def printing(self, modules: Sequence[Module]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for archive in self._archives:
                stack.enter_context(archive.printing(modules))
            yield

    def _first(self, fetch: Callable[[Archive], T]) -> T:
        for archive in self._archives[:-1]:
            with contextlib.suppress(KeyError):
                return fetch(archive)
        return fetch(self._archives[-1])


def modules_in(branches: Iterable[Branch]) -> list[Module]:
    steps = (step for branch in branches for step in branch.steps)
    return list({each.id: each for step in steps for each in (step.before, step.result)}.values())


def subtree_end(steps: Sequence[StepRecord], index: int) -> int:
    """The index after the last pass nested in step `index`."""
    end = index + 1
    while end < len(steps) and steps[end].depth > steps[index].depth:
        end += 1
    return end


def ancestors(steps: Sequence[StepRecord], index: int) -> list[int]:
    """The steps that step `index` is nested in, outermost first."""
    found: list[int] = []
    depth = steps[index].depth
    while depth > 0 and index > 0:
        index -= 1
        if steps[index].depth < depth:
            depth = steps[index].depth
            found.append(index)
    return found[::-1]


def cut_after(steps: Sequence[StepRecord], index: int) -> tuple[StepRecord, ...]:
    """The steps up to `index`, with the pipelines around it ending where it ends."""
    kept = list(steps[: subtree_end(steps, index)])
    last = steps[index]
    for outer in reversed(ancestors(steps, index)):
        inner = (step for step in kept[outer + 1 :] if step.depth == kept[outer].depth + 1)
        seconds = sum(step.seconds for step in inner)
        kept[outer] = replace(kept[outer], after=last.after, error=last.error, seconds=seconds)
    return tuple(kept)
