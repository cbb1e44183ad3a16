"""Opens whatever a user names: a module to trace, a saved trace, or a folder of dumps."""

import io
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from explorer import tracefile
from explorer.compiler.history import Engine, History, plan
from explorer.compiler.loadable import Loadable
from explorer.compiler.remote import RemoteEngine
from explorer.frontends.source import Source
from explorer.model.errors import InputError
from explorer.worker import Jobs, Monitor, run_job

if TYPE_CHECKING:
    from explorer.frontends.live import dumps
else:
    dumps = Jobs("explorer.frontends.live.dumps")

DEFAULT_TARGET = "llvm"


def is_saved(source: Loadable) -> TypeGuard[Source]:
    if not isinstance(source, Source):
        return False
    is_folder = source.path is not None and Path(source.path).is_dir()
    return is_folder or source.name.endswith(tracefile.SUFFIX) or source.head(2) == tracefile.MAGIC


def open_saved(source: Source, monitor: Monitor) -> History:
    if source.path is None:
        return History(tracefile.read(io.BytesIO(source.data), source.name))
    if not Path(source.path).is_dir():
        return History(tracefile.open_file(source.path, source.name))
    data, notices = run_job(dumps.read_dumps, monitor, source.path)
    return History(replace(tracefile.read(io.BytesIO(data), source.name), notices=notices))


def start(
    source: Loadable, passes: Any, target: str | None, options: str, isolate: bool, monitor: Monitor
) -> History:
    """With neither passes nor a target, it follows the build for a CPU."""
    if is_saved(source):
        if passes is not None or target is not None:
            raise InputError(f"{source.name} is a saved trace, so it takes no passes and no target.")
        return open_saved(source, monitor)
    if passes is None and target is None:
        target = DEFAULT_TARGET
    return History.start(_engine(isolate), source, plan(source, passes, target, options), target, monitor)


def _engine(isolate: bool) -> Engine:
    if isolate:
        return RemoteEngine()
    from explorer.compiler.live import engine

    return engine.LocalEngine()
