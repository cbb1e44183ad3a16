"""Requests that only read a trace. An HTML report holds the answer to each of them."""

import threading
from typing import Any

from explorer.compiler import export
from explorer.compiler.invocations import invocations_to
from explorer.model.annotation import Id
from explorer.model.errors import InputError
from explorer.model.trace import FunctionId, ModuleId
from explorer.views import lineage, readings, steps
from explorer.views.functions import Views
from explorer.views.workspace import Workspace


class Queries:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = threading.Lock()
        self.views = Views(workspace.analyses, workspace.history.contents.origin.term)

    def answer(self, request: list[Any]) -> Any:
        with self._lock:  # The app's visitors share the examples, and views are numbered as they are met.
            return self._answer(request)

    def _answer(self, request: list[Any]) -> Any:
        line, views = self.workspace.branch, self.views.views
        match request:
            case ["overview"]:
                return steps.overview(self.workspace)
            case ["step", str(branch), int(index)]:
                return steps.step(self.views, line(branch), index, None)
            case ["step", str(branch), int(index), str(base), int(base_index)]:
                return steps.step(self.views, line(branch), index, (line(base), base_index))
            case ["counts", str(branch), int(index)]:
                return steps.counts(line(branch), index)
            case ["findings", str(branch), int(index)]:
                return steps.finding_groups(line(branch), index)
            case ["python", str(branch), int(index)]:
                taken = line(branch).steps
                return export.to_python(invocations_to(taken, index, whole=not taken[index].result.has_relax))
            case ["graph", int(view), bool(raw)]:
                return views[view].arrangement(raw).overview()
            case ["piece", int(view), bool(raw), int(piece)]:
                return views[view].arrangement(raw).piece(piece)
            case ["homes", int(view), bool(raw)]:
                return views[view].arrangement(raw).homes()
            case ["index", int(view), bool(raw)]:
                return views[view].arrangement(raw).index()
            case ["text", int(view)]:
                return views[view].text()
            case ["words", int(view), int(page)]:
                return views[view].words(page)
            case ["script", int(function)]:
                return self.workspace.analyses.archive.script(FunctionId(function)).text
            case ["types", int(key)]:
                return self.views.types_piece(key)
            case ["story", str(branch), int(module), str(function), int(variable)]:
                return lineage.provenance(line(branch), ModuleId(module), function, Id(variable))
            case ["kernels", str(branch)]:
                return lineage.kernels(line(branch))
            case ["lens", str(branch), int(index), str(function), str(lens)]:
                return readings.as_json(readings.read(line(branch), index, function, lens))
        raise InputError(
            "The viewer sent a request that this release does not know: "
            f"{str(request)[:80]}. Reload the page."
        )
