"""Remembers the module that each `Schedule` started from, which TVM forgets.

It has to be in place before the user's code makes one, and must not import TVM to get there.
"""

import sys
from collections.abc import Callable
from typing import Any

from explorer.compiler.compat import patches
from explorer.compiler.compat.after_import import when_imported
from explorer.compiler.compat.side_table import SideTable

starts = SideTable[Any]()
# Each is given the module and the schedule that the user's code has just made of it.
listeners: list[Callable[[Any, Any], None]] = []


def install() -> None:
    when_imported("tvm", lambda: patches.NEW_SCHEDULE.install(_init))
    when_imported("tvm", lambda: patches.COPY_SCHEDULE.install(_copy))


def _init(original: Any, schedule: Any, *args: Any, **keywords: Any) -> None:
    original(schedule, *args, **keywords)
    if sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] not in ("tvm", "explorer"):
        starts.put(schedule, start := schedule.mod.clone())
        for listener in listeners:
            listener(start, schedule)


def _copy(original: Any, schedule: Any) -> Any:
    made = original(schedule)
    if (start := starts.get(schedule)) is not None:
        starts.put(made, start)
    return made
