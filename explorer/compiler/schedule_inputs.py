"""Remembers what TVM forgets: the module that a `Schedule` started from, and where a database was.

It has to be in place before the user's code makes either, and must not import TVM to get there.
"""

import collections
import functools
import sys
from collections.abc import Callable
from typing import Any

from explorer.compiler.after_import import when_imported
from explorer.model import known_passes

MOST_KEPT = 32
starts: collections.deque[Any] = collections.deque(maxlen=MOST_KEPT)
work_dirs: collections.deque[str] = collections.deque(maxlen=MOST_KEPT)
# Each is given the module and the schedule that the user's code has just made of it.
listeners: list[Callable[[Any, Any], None]] = []


def install() -> None:
    when_imported("tvm", _wrap)


def _wrap(tvm: Any) -> None:
    if not hasattr(tvm, "s_tir"):  # Loading a module says that this release is not supported.
        return
    plain_init, ffi = tvm.s_tir.Schedule.__init__, tvm.relax.transform._ffi_api
    plain_pass = getattr(ffi, known_passes.APPLY_DATABASE)

    @functools.wraps(plain_init)
    def init(self: Any, *args: Any, **keywords: Any) -> None:
        plain_init(self, *args, **keywords)
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] not in ("tvm", "explorer"):
            starts.append(start := self.mod.clone())
            for listener in listeners:
                listener(start, self)

    def apply_database(work_dir: str | None, *args: Any) -> Any:
        work_dirs.extend([work_dir] if work_dir else [])
        return plain_pass(work_dir, *args)

    tvm.s_tir.Schedule.__init__ = init
    setattr(ffi, known_passes.APPLY_DATABASE, apply_database)
