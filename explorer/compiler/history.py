"""A trace's branches, and how applying a pass and undoing change them."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from explorer.compiler.invocations import Invocation, invocations_to
from explorer.compiler.kernel_edits import KERNEL_ACTIONS, FoundSchedule, ScheduleQuestion
from explorer.compiler.loadable import Loadable, Serialised
from explorer.compiler.options import target_spec
from explorer.compiler.passlist import PassInfo, parse_passes
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.known_passes import Trait
from explorer.model.trace import (
    Action,
    Archive,
    Branch,
    Contents,
    Module,
    Origin,
    StepRecord,
    cut_after,
    subtree_end,
)
from explorer.worker import Monitor

Request = tuple[Action, Any]
FIRST_BRANCH = "main"


class Engine(Protocol):
    """Runs passes, here or in a worker. `invocations` says how to make a module again if it was lost."""

    @property
    def archive(self) -> Archive: ...

    def open(self, source: Loadable, monitor: Monitor) -> tuple[Origin, StepRecord, tuple[str, ...]]: ...

    def prepare(self, action: Action, given: Any, monitor: Monitor) -> Action: ...

    def perform(
        self, start: Module, invocations: Sequence[Invocation], action: Action, given: Any, monitor: Monitor
    ) -> list[StepRecord]: ...

    def module(self, module: Module, invocations: Sequence[Invocation]) -> Any: ...

    def export(
        self, module: Module, invocations: Sequence[Invocation], monitor: Monitor, only_tir: bool
    ) -> Serialised: ...

    def hold(self, module: Module, invocations: Sequence[Invocation]) -> Loadable:
        """Name the module, without copying it, for work that runs where the passes do."""

    def schedule_of(self, question: ScheduleQuestion, monitor: Monitor) -> FoundSchedule: ...

    def passes(self) -> tuple[list[PassInfo], dict[str, str]]: ...

    def close(self) -> None: ...


def target_text(target: Any) -> str | None:
    target = target_spec(target)
    return None if target is None else json.dumps(target) if isinstance(target, dict) else str(target)


def requests_for(passes: Any, target: str | None, options: str) -> list[Request]:
    """`passes` is a list of names and objects, or one of them; a string may name several."""
    single = isinstance(passes, str) or callable(passes) or not isinstance(passes, Iterable)
    requests: list[Request] = []
    for each in [passes] if single else passes:
        if isinstance(each, str):
            requests += [(Action("pass", call.text, 0, target, options), None) for call in parse_passes(each)]
        elif isinstance(each, Action):
            requests.append((replace(each, target=target, options=options), None))
        elif hasattr(each, "get_sblock"):
            from explorer.compiler.passes.schedules import traced_code

            requests.append((Action("schedule", "", 0, target, options, traced_code(each.trace)), None))
        elif callable(each):
            info = None if isinstance(each, type) else getattr(each, "info", None)
            name = str(info.name) if info else getattr(each, "__name__", type(each).__name__)
            requests.append((Action("object", name, 0, target, options), each))
        else:
            raise InputError(f"{each!r} is not a pass. Give a name, a TVM pass or a function of a module.")
    return requests


def plan(source: Loadable | None, passes: Any, target: str | None, options: str) -> list[Request]:
    """The passes, and then the target's build if there is a target."""
    if passes is None:
        passes = source.first_passes if source else ()
    requests = requests_for(passes, target, options)
    if target is not None:
        lowered = bool(requests) and known_passes.has(
            requests[-1][0].text.removesuffix("()"), Trait.LOWERS_TO_VM
        )
        requests.append((Action("build", "none" if lowered else "default", 0, target, options), None))
    return requests


@dataclass(frozen=True)
class _Edit:
    """A branch grew from `before`, or was made if that is None. It started at step `base` of `parent`."""

    before: Branch | None
    after: Branch
    parent: str
    base: int


class History:
    """`contents` is replaced whole at each change, so a reader never sees half of one.

    `objects` has each pass object that was applied, with its action. `source` is what was opened.
    """

    def __init__(self, contents: Contents, engine: Engine | None = None) -> None:
        self.contents = contents
        self.engine = engine
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []
        self.source: Loadable | None = None
        self.objects: list[tuple[Action, Any]] = []

    @classmethod
    def start(
        cls, engine: Engine, source: Loadable, requests: list[Request], target: str | None, monitor: Monitor
    ) -> History:
        """After an interrupt, the history holds what ran and `monitor.interrupted` is set."""
        try:
            origin, first, notices = engine.open(source, monitor)
            branch = Branch(FIRST_BRANCH, (first,))
            contents = Contents(
                replace(origin, target=target), engine.archive, (branch,), branch.name, notices
            )
            history = cls(contents, engine)
            history.source = source
            history.apply(requests, None, monitor)
            if target is not None:
                history._done.clear()  # One undo should not throw a whole build away.
        except BaseException:
            engine.close()
            raise
        return history

    @property
    def branch(self) -> Branch:
        return self.named(self.contents.current)

    def named(self, name: str) -> Branch:
        for branch in self.contents.branches:
            if branch.name == name:
                return branch
        known = ", ".join(branch.name for branch in self.contents.branches)
        raise InputError(f"There is no branch named {name}. The branches are {known}.")

    def switch(self, name: str) -> None:
        self.contents = replace(self.contents, current=self.named(name).name)

    def given(self, action: Action) -> Any:
        """What `requests_for` takes to do it again."""
        if action.kind in KERNEL_ACTIONS:
            return action
        return next((given for known, given in self.objects if known is action), action.text)

    def can_undo(self, name: str) -> bool:
        return self._last_done(name) is not None

    def can_redo(self, name: str) -> bool:
        return self._last_undone(name) is not None

    def undo(self, name: str | None = None) -> int:
        """Take back the last pass of one branch, or of any, and return the step that it started from."""
        edit = self._last_done(name)
        if edit is None:
            raise InputError("There is nothing to undo.")
        self._done = [each for each in self._done if each is not edit]
        self._undone.append(edit)
        self._put(edit.after.name, edit.before, edit.parent)
        return min(edit.base, len(self.branch.steps) - 1)

    def redo(self, name: str) -> None:
        edit = self._last_undone(name)
        if edit is None:
            raise InputError("There is nothing to redo.")
        self._undone = [each for each in self._undone if each is not edit]
        self._done.append(edit)
        self._put(edit.after.name, edit.after, edit.after.name)

    def rename(self, old: str, new: str) -> None:
        """Every version of the branch keeps its identity, and with it whatever was found out about it."""
        self._undone = [each for each in self._undone if new == old or each.after.name != new]
        versions = [side for each in (*self._done, *self._undone) for side in (each.before, each.after)]
        for branch in (self.named(old), *versions):
            if branch and branch.name == old:
                object.__setattr__(branch, "name", new)
        self._reparent(old, new)
        if self.contents.current == old:
            self.switch(new)

    def delete(self, name: str) -> int:
        """Remove a branch for good. Return the step that it started from, if that is now in view, or 0."""
        if len(self.contents.branches) == 1:
            raise InputError("This is the trace's only branch, so it cannot be deleted.")
        made = next((each for each in self._done if each.after.name == name and not each.before), None)
        self._done = [each for each in self._done if each.after.name != name]
        self._undone = [each for each in self._undone if name not in (each.after.name, each.parent)]
        current = self.contents.current
        self._put(name, None, made.parent if made and current == name else current)
        self._reparent(name, self.contents.branches[0].name)
        return min(made.base, len(self.branch.steps) - 1) if made and made.parent == self.branch.name else 0

    def _reparent(self, old: str, new: str) -> None:
        for edits in (self._done, self._undone):
            edits[:] = [replace(each, parent=new) if each.parent == old else each for each in edits]

    def _last_done(self, name: str | None) -> _Edit | None:
        """The making of the only branch that is left cannot be undone."""
        edit = next((edit for edit in reversed(self._done) if name in (None, edit.after.name)), None)
        return edit if edit and (edit.before or len(self.contents.branches) > 1) else None

    def _last_undone(self, name: str) -> _Edit | None:
        """One that was undone to this branch, and that nothing has taken the place of."""
        now = {branch.name: branch for branch in self.contents.branches}
        fitting = (edit for edit in reversed(self._undone) if now.get(edit.after.name) is edit.before)
        return next((edit for edit in fitting if name == edit.parent or edit.parent not in now), None)

    def _put(self, name: str, branch: Branch | None, current: str) -> None:
        named = {each.name: each for each in self.contents.branches} | {name: branch}
        branches = tuple(filter(None, named.values()))
        self.contents = replace(
            self.contents, branches=branches, current=current if named.get(current) else branches[0].name
        )

    def live(self, purpose: str) -> Engine:
        if self.engine is None:
            raise InputError(
                f"A saved trace holds no weights and no live module, so it cannot {purpose}. "
                "Trace the module itself."
            )
        return self.engine

    def apply(
        self, requests: list[Request], index: int | None, monitor: Monitor, name: str | None = None
    ) -> int:
        """Run the requests from step `index`, or from the end, and return the step that they end on.

        They stop at the first failure. Starting anywhere but at the end makes a new branch,
        and so does giving it a `name`.
        """
        engine = self.live("run passes")
        for action, given in requests:
            engine.prepare(action, given, monitor)
        for action, given in requests:
            steps = self.branch.steps
            base = last_outer(steps) if index is None else index
            action = replace(action, base=base)
            added = engine.perform(steps[base].result, invocations_to(steps, base), action, given, monitor)
            if given is not None and added[0].action:
                self.objects.append((added[0].action, given))
            self._extend(base, added, name)
            index = name = None
            if any(step.error and step.depth == 0 for step in added):
                break
        return last_outer(self.branch.steps)

    def apply_as_one(self, requests: list[Request], index: int, monitor: Monitor, name: str) -> None:
        """One undo takes all of them back."""
        count = len(self._done)
        self.apply(requests, index, monitor, name)
        self._done[count:] = [replace(self._done[count], after=self._done[-1].after)]

    def export(self, branch: Branch, index: int, monitor: Monitor, only_tir: bool = False) -> Serialised:
        engine = self.live("be run or checked")
        return engine.export(
            branch.steps[index].result, invocations_to(branch.steps, index), monitor, only_tir
        )

    def _extend(self, base: int, added: list[StepRecord], stem: str | None) -> None:
        branch, steps = self.branch, self.branch.steps
        if subtree_end(steps, base) == len(steps) and steps[base].error is None and not stem:
            edit = _Edit(branch, Branch(branch.name, (*steps, *added)), branch.name, base)
        else:
            taken = {each.name for each in self.contents.branches}
            numbered = (f"{stem or 'branch'} {number}" for number in itertools.count(2))
            name = next(
                each for each in itertools.chain([stem] if stem else [], numbered) if each not in taken
            )
            edit = _Edit(None, Branch(name, (*cut_after(steps, base), *added)), branch.name, base)
        self._done.append(edit)
        self._undone = [each for each in self._undone if each.after.name != edit.after.name]
        self._put(edit.after.name, edit.after, edit.after.name)


def link_recorded(steps: Sequence[StepRecord]) -> tuple[StepRecord, ...]:
    """Say which earlier step each recorded pass started from."""
    linked, makers = [], dict[int, int]()
    for index, step in enumerate(steps):
        base = makers.get(step.before.id, 0)
        linked.append(replace(step, action=replace(step.action, base=base)) if step.action else step)
        if step.depth == 0 and step.after:
            makers[step.after.id] = index
    return tuple(linked)


def last_outer(steps: Sequence[StepRecord]) -> int:
    return max(index for index, step in enumerate(steps) if step.depth == 0)
