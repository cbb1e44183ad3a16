"""Runs an unmodified script in a worker, and keeps its passes however it ends."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from explorer import tracefile
from explorer.compiler.history import last_outer, link_recorded
from explorer.frontends.files import is_named_as_trace
from explorer.model.errors import Cancelled, InputError
from explorer.model.trace import Action, Contents, StepRecord
from explorer.tracefile.frames import Reader, StoredArchive
from explorer.worker import Jobs, Monitor, WorkerLost

if TYPE_CHECKING:
    from explorer.frontends.scripts import script_running
else:
    script_running = Jobs("explorer.frontends.scripts.script_running")

ScriptJob = Callable[[Monitor, str, list[str]], str | None]


@dataclass(frozen=True)
class Recorded:
    """`contents` is None if no pass ran. `failure` says how the script ended, if not well."""

    contents: Contents | None
    failure: str | None
    notices: tuple[str, ...]


def record_script(path: str, args: list[str], monitor: Monitor, run: ScriptJob | None = None) -> Recorded:
    """The monitor is handed the trace's frames as the passes run. `run` replaces the plain job."""
    if not Path(path).is_file():
        raise InputError(f"There is no script named {path}.")
    if is_named_as_trace(Path(path).name):
        raise InputError(f"{path} is named as a trace, so it is never run. Give a Python script.")
    reader = Reader(StoredArchive())

    def deliver(frames: bytes) -> None:
        monitor.deliver(frames)
        for line in frames.splitlines():
            if step := reader.feed(line):
                monitor.progress(step.name)

    def note(position: tuple[str, ...]) -> None:
        notices[:] = [f"Mapped for TVM {position[0]}: {'; '.join(position[1:])}."]

    notices: list[str] = []
    try:
        failure = (run or script_running.run_script)(replace(monitor, deliver=deliver, mark=note), path, args)
    except WorkerLost as lost:
        failure = None if lost.status == 0 else str(lost)
    except KeyboardInterrupt:
        monitor.interrupted, failure = True, str(Cancelled())
    branches = reader.branches(failure or tracefile.UNFINISHED)
    if reader.origin is None or not branches:
        return Recorded(None, failure, tuple(notices))
    steps = branches[0].steps
    last = steps[last_outer(steps)]
    if failure and not last.error:
        steps += (
            StepRecord("script", 0, last.result, None, error=failure, action=Action("recorded", "script")),
        )
    branch = replace(branches[0], steps=link_recorded(steps))
    contents = Contents(reader.origin, reader.archive, (branch, *branches[1:]), branch.name, tuple(notices))
    return Recorded(contents, failure, contents.notices)
