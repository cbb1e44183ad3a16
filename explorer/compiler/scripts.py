"""Runs an unmodified script in a worker, and keeps its passes however it ends."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from explorer import tracefile
from explorer.compiler.history import last_outer, link_recorded
from explorer.compiler.worker import Monitor, Worker, WorkerLost
from explorer.model.errors import InputError
from explorer.model.trace import Action, Contents, StepRecord
from explorer.tracefile.frames import Reader, StoredArchive


@dataclass(frozen=True)
class Recorded:
    """`contents` is None if no pass ran. `failure` says how the script ended, if not well."""

    contents: Contents | None
    failure: str | None


def record_script(path: str, args: list[str], output: str | None, monitor: Monitor) -> Recorded:
    """`output` grows as passes run, so that it is a usable trace even if this process is killed."""
    if not Path(path).is_file():
        raise InputError(f"There is no script named {path}.")
    reader = Reader(StoredArchive())
    growing = tracefile.GrowingFile(output) if output else None

    def deliver(frames: bytes) -> None:
        if growing:
            growing.deliver(frames)
        for line in frames.splitlines():
            if step := reader.feed(line):
                monitor.progress(step.name)

    with (
        Worker(env={"PYTHONUNBUFFERED": "1"}) as worker,
        contextlib.closing(growing) if growing else contextlib.nullcontext(),
    ):
        try:
            failure = worker.call(
                "explorer.compiler.live.recording:run_script", path, args, on_event=deliver, monitor=monitor
            )
        except WorkerLost as lost:
            failure = None if str(lost).endswith("status 0.") else str(lost)
        except KeyboardInterrupt:
            monitor.interrupted, failure = True, "Cancelled."
    branches = reader.branches(failure or tracefile.UNFINISHED)
    if reader.origin is None or not branches:
        return Recorded(None, failure)
    steps = branches[0].steps
    last = steps[last_outer(steps)]
    if failure and not last.error:
        steps += (
            StepRecord("script", 0, last.result, None, error=failure, action=Action("recorded", "script")),
        )
    branch = replace(branches[0], steps=link_recorded(steps))
    return Recorded(Contents(reader.origin, reader.archive, (branch,), branch.name), failure)
