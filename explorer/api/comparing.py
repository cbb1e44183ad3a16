"""`diff`, which compares two modules."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from explorer import tracefile
from explorer.api.records import Changes
from explorer.api.step import Step
from explorer.api.trace import Comparison, Trace
from explorer.compiler.history import History
from explorer.compiler.loadable import Loadable
from explorer.frontends.source import as_source
from explorer.model.text import printable
from explorer.views import markup
from explorer.views.differences import as_tvm_finds, difference_lines
from explorer.views.workspace import Workspace
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.compiler.passes import comparing
else:
    comparing = Jobs("explorer.compiler.passes.comparing")

MOST_LINES = 60


class ModuleComparison(Comparison):
    """The differences between two modules, as `diff` returns them. Print it for one line on each.

    Attributes:
        same: Whether TVM finds the two structurally equal. The names of variables do not count.
        first: The first module as a `Step`, or None if they are the same.
        second: The second module, likewise.
        changes: A `Change` for each difference.
    """

    def __init__(self, history: History, places: Mapping[str, str]) -> None:
        self._workspace = workspace = Workspace(history)
        branch = workspace.branch()
        self._diff = as_tvm_finds(branch.step_diff(1), places)
        self._shown = Step(workspace, branch, 1, Trace)
        self.same = not places
        self.first, self.second = (
            (None, None) if self.same else (Step(workspace, branch, 0, Trace), self._shown)
        )
        self.changes = Changes(self._diff)

    def _heading(self) -> list[str]:
        title, lines = self._workspace.history.contents.origin.title, difference_lines(self._diff)
        if self.same:
            return [f"{title}: they are structurally equal."]
        more = [f"and {len(lines) - MOST_LINES} more"] * (len(lines) > MOST_LINES)
        return [f"{title}: {len(lines)} difference{'s' * (len(lines) > 1)}", *lines[:MOST_LINES], *more]

    def __repr__(self) -> str:
        return printable("\n  ".join(self._heading()))

    def _repr_html_(self) -> str:
        title, *lines = self._heading()
        return markup.display([title, "\n".join(lines)])

    def _ipython_display_(self) -> None:
        from IPython import get_ipython
        from IPython.display import display

        from explorer.hosts.notebook import explore

        display({"text/plain": repr(self)}, raw=True)
        if not self.same and hasattr(get_ipython(), "kernel"):
            display(explore(self, height=480))


def diff(a: Any, b: Any) -> ModuleComparison:
    """List every difference between two modules or two functions, including those inside kernels.

    Args:
        a: The first module, as anything that `load` takes, or a function.
        b: The second one.

    Examples:
        >>> mod = explorer.load("example:mlp")
        >>> explorer.diff(mod, mod.script().replace("R.nn.relu", "R.tanh")).changes
        [<rewritten main.active: nn.relu(biased) → tanh(biased)>]
    """
    import tvm

    if isinstance(a, tvm.ir.BaseFunc) and isinstance(b, tvm.ir.BaseFunc):
        return compare_objects(a, b, ("first", "second"))
    (first, first_notices), (second, second_notices) = as_source(a).load(), as_source(b).load()
    for notice in dict.fromkeys((*first_notices, *second_notices)):
        warnings.warn(notice, stacklevel=2)
    return compare_objects(first, second, ("first", "second"))


def compare_objects(first: Any, second: Any, names: tuple[str, str]) -> ModuleComparison:
    from explorer.compiler.passes.comparing import side_by_side

    contents, engine, places = side_by_side(first, second, names)
    return ModuleComparison(History(contents, engine), places)


def compare_sources(first: Loadable, second: Loadable, monitor: Monitor) -> ModuleComparison:
    """They are loaded in a worker."""
    data, places, notices = comparing.compare_sources(monitor, first, second)
    contents = replace(tracefile.read(io.BytesIO(data), first.name), notices=notices)
    return ModuleComparison(History(contents), places)
