"""Tunes a model's costliest kernels with MetaSchedule. This is the caller's half, and imports no TVM."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import platformdirs

from explorer.model.errors import InputError
from explorer.optimizer.goal import Goal, Task, TuningTrial
from explorer.worker import Jobs, Monitor, WorkerLost

if TYPE_CHECKING:
    from explorer.optimizer.tuning import records, search
else:
    records = Jobs(f"{__name__}.records")
    search = Jobs(f"{__name__}.search")

WORKLOADS = "database_workload.json"
MOST_CRASHES = 3
# For loading MetaSchedule, and for a trial that is under way when the time is up.
GRACE_SECONDS = 90


def folder_for(goal: Goal) -> str | None:
    """Return the database's folder, which is made if it is new, or None if there is nothing to tune."""
    if goal.database is None and not goal.tune:
        return None
    usual = platformdirs.user_cache_path("relax-explorer") / "tuning"
    folder = Path(goal.database or usual).expanduser().absolute()
    if not goal.tune:
        return existing_folder(str(folder))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep a tuning database in {folder}: {error.strerror}.") from None
    return str(folder)


def existing_folder(name: str) -> str:
    folder = Path(name).expanduser().absolute()
    if not (folder / WORKLOADS).is_file():
        raise InputError(f"{name} is not a folder of MetaSchedule's: it has no {WORKLOADS}.")
    return str(folder)


def read_folder(name: str, monitor: Monitor) -> list[TuningTrial]:
    return records.read_all(monitor, existing_folder(name))


def tune(
    task: Task, monitor: Monitor, report: Callable[[TuningTrial], object], notes: list[str]
) -> dict[str, str]:
    """Return the schedule of each kernel for which the database has a faster one than the rules'.

    `report` is given the trials of earlier calls first. A schedule that crashes the worker ends only itself.
    """

    def deliver(data: bytes) -> None:
        report(msgspec.json.decode(data, type=TuningTrial))

    for trial in records.read_for(monitor, task):
        report(trial)
    deadline = time.monotonic() + task.seconds
    for _ in range(MOST_CRASHES):
        if (left := deadline - time.monotonic()) <= 0:
            break
        try:
            watching = replace(monitor, deliver=deliver, timeout=left + GRACE_SECONDS)
            notes += search.tune(watching, replace(task, seconds=left))
            break
        except WorkerLost as lost:
            notes.append(f"A trial of the tuning was given up. {lost}")
    return search.winners(monitor, task)
