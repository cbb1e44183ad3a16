"""The worker's half of `RemoteEngine`."""

from collections.abc import Sequence

from explorer.compiler.invocations import Invocation
from explorer.compiler.live import engine
from explorer.compiler.live.journal import Journal
from explorer.compiler.passlist import PassInfo
from explorer.compiler.worker import Emit, Monitor
from explorer.frontends.live import loading
from explorer.frontends.source import Source
from explorer.model.trace import Action, Module, ModuleId, Origin

# A module by its identity in the caller, and in this worker if this worker made it. If it did not,
# the legs make it from the given source, or from the trace's own.
Wanted = tuple[ModuleId, ModuleId | None, Source | None, Sequence[Invocation]]

_engine: engine.LocalEngine
_journal: Journal
_source: Source
_replayed: dict[ModuleId, Module] = {}


def begin(emit: Emit, source: Source) -> None:
    global _engine, _journal, _source
    _engine, _source = engine.LocalEngine(), source
    _journal = Journal(_engine, emit)


def open_source(emit: Emit) -> tuple[Origin, tuple[str, ...]]:
    emit(f"Loading {_source.name}")
    origin, step, notices = _engine.open(_source, Monitor())
    _journal.add(step)
    return origin, notices


def prepare(emit: Emit, action: Action) -> Action:
    return _engine.prepare(action, None, Monitor())


def perform(emit: Emit, start: Wanted, action: Action) -> None:
    module = _recover(emit, start)
    steps = _engine.perform(module, (), action, None, Monitor(emit), _journal.observe)
    if steps[-1].depth == 0 and steps[-1].error and not steps[-1].seconds:
        _journal.add(steps[-1])  # It failed between passes, so no hook saw it.


def export(emit: Emit, module: Wanted, only_tir: bool) -> Source:
    return _engine.export(_recover(emit, module), (), Monitor(), only_tir)


def passes(emit: Emit) -> tuple[list[PassInfo], dict[str, str]]:
    return _engine.passes()


def _recover(emit: Emit, module: Wanted) -> Module:
    """A module that an earlier worker made is made again, by the same passes."""
    theirs, ours, source, invocations = module
    held = _replayed.get(theirs) if ours is None else _engine.archive.held(ours)
    if held is None:
        emit("Running the earlier passes again")
        held = _replayed[theirs] = _engine.archive.admit(
            engine.replay(loading.load(source or _source)[0], invocations)
        )
    return held
