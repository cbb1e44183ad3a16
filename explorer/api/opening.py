"""Opens whatever a user names: a module to trace, a saved trace, or a folder of dumps."""

import io
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeGuard

from explorer import tracefile
from explorer.compiler.history import Engine, History, plan
from explorer.compiler.loadable import Loadable
from explorer.compiler.remote import RemoteEngine
from explorer.frontends.source import Source
from explorer.model.errors import InputError
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.frontends.tvmscript import dumps
else:
    dumps = Jobs("explorer.frontends.tvmscript.dumps")

DEFAULT_TARGET = "llvm"


def is_traced(source: Loadable) -> TypeGuard[Source]:
    """Return True for a saved trace or a folder of dumps, whose passes have already run."""
    return isinstance(source, Source) and (source.is_folder or source.is_trace_file)


def open_saved(source: Source) -> History:
    """Read a trace file. This never runs code."""
    if source.is_folder:
        raise InputError(
            f"{source.name} is a folder, and a saved trace is a file. Reading a folder written by DumpIR "
            "runs it as TVMScript. If you trust it, give it to `explorer.trace` or `relax-explorer trace`, "
            f"under a name that does not end in {tracefile.SUFFIX}."
        )
    history = History(
        tracefile.read(io.BytesIO(source.data), source.name)
        if source.path is None
        else tracefile.open_file(source.path, source.name)
    )
    history.source = source
    return history


def open_traced(source: Source, monitor: Monitor) -> History:
    """Read a trace file, or evaluate a folder of dumps in a worker."""
    if source.is_trace_file:
        return open_saved(source)
    data, notices = dumps.read_dumps(monitor, str(source.path))
    return History(replace(tracefile.read(io.BytesIO(data), source.name), notices=notices))


def start(
    source: Loadable, passes: Any, target: str | None, options: str, isolate: bool, monitor: Monitor
) -> History:
    """With neither passes nor a target, it follows the build for a CPU."""
    if is_traced(source):
        if passes is not None or target is not None:
            raise InputError(
                f"{source.name} is a saved trace or a folder of dumps, so it takes no passes and no target."
            )
        return open_traced(source, monitor)
    if passes is None and target is None:
        target = DEFAULT_TARGET
    return History.start(_engine(isolate), source, plan(source, passes, target, options), target, monitor)


def _engine(isolate: bool) -> Engine:
    if isolate:
        return RemoteEngine()
    from explorer.compiler.passes import engine

    return engine.LocalEngine()
