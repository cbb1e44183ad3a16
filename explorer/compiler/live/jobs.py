"""The worker's half of `RemoteEngine`."""

from dataclasses import replace

from explorer.compiler.kernel_edits import FoundSchedule, ScheduleQuestion
from explorer.compiler.live import actions, engine, kernel_actions, schedules
from explorer.compiler.live.journal import Journal
from explorer.compiler.loadable import Loadable, Serialised
from explorer.compiler.passlist import PassInfo
from explorer.compiler.remote import Wanted
from explorer.model.errors import InputError
from explorer.model.trace import Action, Module, ModuleId, Origin
from explorer.worker import Monitor

_engine: engine.LocalEngine
_journal: Journal
_source: Loadable
_replayed: dict[ModuleId, Module] = {}


def begin(monitor: Monitor, source: Loadable) -> None:
    global _engine, _journal, _source
    _engine, _source = engine.LocalEngine(), source
    _journal = Journal(_engine, monitor.deliver)


def open_source(monitor: Monitor) -> tuple[Origin, tuple[str, ...]]:
    monitor.progress(f"Loading {_source.name}")
    origin, step, notices = _engine.open(_source, monitor)
    _journal.add(step)
    return origin, notices


def prepare(monitor: Monitor, action: Action) -> Action:
    return _engine.prepare(action, None, monitor)


def perform(monitor: Monitor, start: Wanted, action: Action) -> None:
    steps = _engine.perform(_recover(monitor, start), (), action, None, monitor, _journal.observe)
    if steps[-1].depth == 0 and steps[-1].error and not steps[-1].seconds:
        _journal.add(steps[-1])  # It failed between passes, so no hook saw it.


def export(monitor: Monitor, module: Wanted, only_tir: bool) -> Serialised:
    return _engine.export(_recover(monitor, module), (), monitor, only_tir)


def schedule_of(monitor: Monitor, before: Wanted, after: Wanted, question: ScheduleQuestion) -> FoundSchedule:
    ours = replace(question, before=_recover(monitor, before), after=_recover(monitor, after))
    return _engine.schedule_of(ours, monitor)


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


def passes(monitor: Monitor) -> tuple[list[PassInfo], dict[str, str]]:
    return _engine.passes()


def _recover(monitor: Monitor, wanted: Wanted) -> Module:
    """A module that an earlier worker made is made again, by the same passes."""
    if wanted.in_worker is not None and (held := _engine.archive.held(ModuleId(wanted.in_worker))):
        return held
    if wanted.in_caller not in _replayed:
        monitor.progress("Running the earlier passes again")
        mod = engine.replay((wanted.start or _source).load()[0], wanted.invocations)
        _replayed[wanted.in_caller] = _engine.archive.admit(mod)
    return _replayed[wanted.in_caller]
