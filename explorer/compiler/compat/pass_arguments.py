"""Remembers what two passes were made with, since neither gives it back: patterns, and a database's folder.

Such a pass is usually made before any recording begins, so this has to be in place from the start. It
only takes note, and the pass that TVM makes is the same as it would have been.
"""

import functools
from typing import Any

from explorer.compiler.compat import patches
from explorer.compiler.compat.after_import import when_imported
from explorer.compiler.compat.side_table import SideTable

# An instrument is told only a pass's PassInfo, so that is the key.
first_arguments = SideTable[Any]()


def install() -> None:
    for patch in (patches.NEW_PATTERN_PASS, patches.NEW_DATABASE_PASS):
        when_imported("tvm", functools.partial(patch.install, _make_pass))


def _make_pass(original: Any, first: Any, *others: Any) -> Any:
    made = original(first, *others)
    first_arguments.put(made.info, first)
    return made
