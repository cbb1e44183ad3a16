"""The worker's half of `RemoteEngine`."""

from dataclasses import replace
from typing import Any

from explorer.compiler.kernel_edits import FoundSchedule, ScheduleQuestion
from explorer.compiler.loadable import HeldModule, Loadable, Serialised
from explorer.compiler.passes import actions, engine, kernel_actions, schedules
from explorer.compiler.passlist import PassInfo
from explorer.compiler.recording.journal import Journal
from explorer.model.errors import InputError
from explorer.model.trace import Action, Module, ModuleId, Origin
from explorer.worker import Monitor


class EngineHost:
    """Runs passes for a `RemoteEngine`, and keeps their modules. `token` names this process."""

    def __init__(self, monitor: Monitor, source: Loadable, token: int) -> None:
        self._monitor, self._source, self._token = monitor, source, token
        self._engine = engine.LocalEngine()
        self._journal = Journal(self._engine, monitor.deliver)
        self._replayed: dict[ModuleId, Module] = {}

    def open(self) -> tuple[Origin, tuple[str, ...]]:
        self._monitor.progress(f"Loading {self._source.name}")
        origin, step, notices = self._engine.open(self._source, self._monitor)
        self._journal.add(step)
        return origin, notices

    def prepare(self, action: Action) -> Action:
        return self._engine.prepare(action, None, self._monitor)

    def perform(self, start: HeldModule, action: Action) -> None:
        steps = self._engine.perform(
            self._find(start), (), action, None, self._monitor, self._journal.observe
        )
        if steps[-1].depth == 0 and steps[-1].error and not steps[-1].seconds:
            self._journal.add(steps[-1])  # It failed between passes, so no hook saw it.

    def export(self, module: HeldModule, only_tir: bool) -> Serialised:
        return self._engine.export(self._find(module), (), self._monitor, only_tir)

    def snapshot(self, module: HeldModule) -> Any:
        return self._engine.module(self._find(module), ())

    def schedule_of(self, before: HeldModule, after: HeldModule, question: ScheduleQuestion) -> FoundSchedule:
        ours = replace(question, before=self._find(before), after=self._find(after))
        return self._engine.schedule_of(ours, self._monitor)

    def passes(self) -> tuple[list[PassInfo], dict[str, str]]:
        return self._engine.passes()

    def _find(self, wanted: HeldModule) -> Module:
        """Return the module, running its passes again if an earlier process made it."""
        archive, is_ours = self._engine.archive, wanted.maker == self._token
        if is_ours and wanted.in_worker is not None and (held := archive.held(ModuleId(wanted.in_worker))):
            return held
        if wanted.in_caller not in self._replayed:
            self._monitor.progress("Running the earlier passes again")
            mod = engine.replay((wanted.start or self._source).load()[0], wanted.invocations)
            self._replayed[wanted.in_caller] = archive.admit(mod)
        return self._replayed[wanted.in_caller]


def try_edit(monitor: Monitor, source: Loadable, action: Action) -> None:
    """Raises InputError, with the line at fault, if the edit cannot be applied."""
    actions.prepare(action)[1](source.load()[0])


def why_not_parsed(monitor: Monitor, source: Loadable, kernel: str, text: str) -> str | None:
    """Why a kernel's printed text cannot stand for it, if it cannot."""
    original = source.load()[0][kernel]
    try:
        parsed = kernel_actions.edited_kernel(text, original)
    except InputError as error:
        return f"does not parse back ({str(error).splitlines()[0]})"
    marked = original.with_attr(kernel_actions.SCHEDULED, True)
    return None if schedules.same(parsed, marked) else "parses back as a different kernel"
