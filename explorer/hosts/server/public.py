"""What any visitor may look at: the examples and the host's traces, each opened once for everybody."""

import functools
import threading
from pathlib import Path

from explorer import examples, tracefile
from explorer.api import opening
from explorer.compiler.history import History
from explorer.compiler.options import TARGETS
from explorer.execution import workers
from explorer.execution.browser.completion import PlannedRun
from explorer.execution.spec import BuildSpec, RunRequest
from explorer.frontends.source import EXAMPLE_PREFIX, name_source
from explorer.hosts.server.settings import settings
from explorer.model.errors import InputError
from explorer.model.trace import Contents
from explorer.views.functions import FunctionViews
from explorer.views.session import RunToCome
from explorer.views.workspace import Workspace
from explorer.worker import Monitor

KEPT = 32

Shared = tuple[Workspace, FunctionViews]

_lock, _planning = threading.Lock(), threading.Lock()


def hosted() -> dict[str, Path]:
    """A visitor's text is only ever looked up here, and never joined to a path."""
    folder = settings().traces
    files = sorted(folder.glob(f"*{tracefile.SUFFIX}")) if folder else []
    return {path.name: path for path in files if path.is_file() and not path.is_symlink()}


def shared_example(name: str, target: str) -> Shared:
    examples.text(name)
    if target not in (*TARGETS, ""):
        raise InputError(f"Without the token, the target is one of {', '.join(TARGETS)}.")
    with _lock:
        return _example(name, target)


def example_plan(name: str, target: str) -> RunToCome:
    """The run itself is the same for every target, and is planned once."""
    request = RunRequest(BuildSpec(name_source(EXAMPLE_PREFIX + name)))
    with _planning:
        planned = _plan(name)
    if isinstance(planned, str):
        raise InputError(planned)
    return RunToCome(shared_example(name, target)[0].branch(), 0, request, planned)


@functools.cache
def _plan(name: str) -> PlannedRun | str:
    """A refusal is kept too, so that visitors cannot have it worked out again and again."""
    request = RunRequest(BuildSpec(name_source(EXAMPLE_PREFIX + name)))
    try:
        return workers.planning.plan_run(
            Monitor(timeout=settings().seconds, memory=settings().memory), request
        )
    except InputError as error:
        return str(error)


def shared_trace(name: str) -> Shared:
    path = hosted().get(name)
    if path is None:
        raise InputError(f"This server has no trace named {name}.")
    with _lock:
        return _trace(path, path.stat().st_mtime_ns)


@functools.lru_cache(KEPT)
def _example(name: str, target: str) -> Shared:
    source, monitor = name_source(EXAMPLE_PREFIX + name), Monitor(timeout=settings().seconds)
    history = opening.start(source, source.first_passes, target or None, "{}", True, monitor)
    history.live("").close()
    return _shared(history.contents)


@functools.lru_cache(KEPT)
def _trace(path: Path, _version: int) -> Shared:
    return _shared(tracefile.open_file(path, path.name))


def _shared(contents: Contents) -> Shared:
    workspace = Workspace(History(contents))
    return workspace, FunctionViews(workspace.analyses)
