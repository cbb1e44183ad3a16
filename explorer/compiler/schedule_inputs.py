"""Remembers the module that each `Schedule` started from, which TVM forgets.

It has to be in place before the user's code makes one, and must not import TVM to get there.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from explorer.compiler.after_import import when_imported
from explorer.compiler.side_table import SideTable

starts = SideTable[Any]()
# Each is given the module and the schedule that the user's code has just made of it.
listeners: list[Callable[[Any, Any], None]] = []


def install() -> None:
    when_imported("tvm", _wrap)


def _wrap(tvm: Any) -> None:
    if not hasattr(tvm, "s_tir"):  # Loading a module says that this release is not supported.
        return
    plain_init, plain_copy = tvm.s_tir.Schedule.__init__, tvm.s_tir.Schedule.copy

    @functools.wraps(plain_init)
    def init(self: Any, *args: Any, **keywords: Any) -> None:
        plain_init(self, *args, **keywords)
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] not in ("tvm", "explorer"):
            starts.put(self, start := self.mod.clone())
            for listener in listeners:
                listener(start, self)

    @functools.wraps(plain_copy)
    def copy(self: Any) -> Any:
        made = plain_copy(self)
        if (start := starts.get(self)) is not None:
            starts.put(made, start)
        return made

    tvm.s_tir.Schedule.__init__, tvm.s_tir.Schedule.copy = init, copy
