"""Remembers what two passes were made with, since neither gives it back: patterns, and a database's folder.

Such a pass is usually made before any recording begins, so this has to be in place from the start. It
only takes note, and the pass that TVM makes is the same as it would have been.
"""

from typing import Any

from explorer.compiler.after_import import when_imported
from explorer.compiler.side_table import SideTable
from explorer.model import known_passes

# An instrument is told only a pass's PassInfo, so that is the key.
first_arguments = SideTable[Any]()


def install() -> None:
    when_imported("tvm", _wrap)


def _wrap(tvm: Any) -> None:
    if hasattr(tvm, "s_tir"):
        ffi = tvm.relax.transform._ffi_api
        for name in (known_passes.FUSE_BY_PATTERN, known_passes.APPLY_DATABASE):
            setattr(ffi, name, noting(getattr(ffi, name)))


def noting(plain: Any) -> Any:
    def make(first: Any, *others: Any) -> Any:
        made = plain(first, *others)
        first_arguments.put(made.info, first)
        return made

    return make
