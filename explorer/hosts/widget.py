"""The viewer as an ipywidget."""

import html
import io
import os
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython

from explorer.analysis.lenses import LENSES
from explorer.api.trace import Trace
from explorer.hosts.bundle import built
from explorer.hosts.dispatch import Dispatcher
from explorer.model.errors import InputError
from explorer.views import terminal
from explorer.views.encoding import to_json
from explorer.views.queries import Queries
from explorer.views.session import COMMANDS, Session
from explorer.worker import Monitor

# Set while lessons are built into static pages, where a viewer has to bring its trace along.
STATIC_VARIABLE = "RELAX_EXPLORER_STATIC"
MODES = ("graph", "text", "types", "kernels", "run")


class Viewer(anywidget.AnyWidget):
    """`step`, `selection` and `module` follow the user's clicks, and move the viewer when set."""

    # A few lines that ask the kernel for the viewer, so that a saved notebook does not hold it.
    _esm = built("loader.js").read_text(encoding="utf-8")

    step = traitlets.Union([traitlets.Int(), traitlets.Unicode()], default_value=0).tag(sync=True)
    selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    function = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    branch = traitlets.Unicode("").tag(sync=True)
    mode = traitlets.Enum(MODES, "graph").tag(sync=True)
    lens = traitlets.Enum([*LENSES, "time", "values"], None, allow_none=True).tag(sync=True)
    height = traitlets.Int(640).tag(sync=True)
    _base = traitlets.List(None, allow_none=True, default_value=None).tag(sync=True)
    _summary = traitlets.Unicode("").tag(sync=True)

    def __init__(
        self,
        trace: Trace,
        retrace: Callable[[Any], Trace],
        state: dict[str, Any],
        owns_trace: bool,
        height: int,
    ) -> None:
        self._retrace, self._owns_trace = retrace, owns_trace
        self._attach(trace)
        super().__init__(
            height=height,
            branch=state.pop("branch", trace.branch),
            _summary=terminal.trace_heading(trace._branch),
        )
        for name, value in state.items():
            setattr(self, name, value)
        self._dispatcher = Dispatcher(self._answer, self.send, COMMANDS)
        self.on_msg(lambda _, message, __: self._dispatcher.receive(message))

    @property
    def trace(self) -> Trace:
        if self._trace is None:
            raise InputError("This viewer has been closed.")
        return self._trace

    @property
    def module(self) -> Any:
        """The IRModule at the current step. Setting it traces that module in the same way."""
        from explorer.api.step import Step

        step = Step(self.trace._workspace, self.trace._workspace.branch(self.branch), self.step)
        return step.before if step.error else step.after

    @module.setter
    def module(self, module: Any) -> None:
        trace = self._retrace(module)
        self._detach()
        self._owns_trace = True
        self._attach(trace)
        self._refresh(replaced=True)

    def panel(self) -> Any:
        """The same trace in a Panel component, which has `step` and `selection` as parameters."""
        from explorer.hosts.component import RelaxViewer

        session = Session(self._session.queries, self._own_passes)
        return RelaxViewer(
            session.answer,
            step=self.step,
            branch=self.branch,
            height=self.height,
            sizing_mode="stretch_width",
        )

    def close(self) -> None:
        if getattr(self, "_trace", None) is not None and hasattr(self, "_dispatcher"):
            self._dispatcher.close()
            self._detach()
        super().close()

    @traitlets.validate("step")
    def _find_step(self, proposal: Any) -> int:
        if "step" in self._property_lock:  # It comes from the viewer, perhaps with a new branch.
            return proposal["value"]
        return self.trace._workspace.branch(self.branch).index_of(proposal["value"])

    @traitlets.observe("branch")
    def _follow_branch(self, change: Any) -> None:
        if change["new"] in self.trace.branches:
            self.trace._workspace.history.switch(change["new"])

    def _attach(self, trace: Trace) -> None:
        self._trace: Trace | None = trace
        self._session = Session(Queries(trace._workspace), self._own_passes)
        trace._listeners.append(self._refresh)

    def _detach(self) -> None:
        self.trace._listeners.remove(self._refresh)
        engine = self.trace._workspace.history.engine
        if self._owns_trace and engine:
            engine.close()
        self._trace = None
        del self._session

    def _refresh(self, replaced: bool = False) -> None:
        with self.hold_sync():
            self.branch = self.trace.branch
            self.step = min(self.step, len(self.trace) - 1) if replaced else self.trace._workspace.last_step()
        self.send(to_json({"stale": True}))

    def _answer(self, request: list[Any], monitor: Monitor) -> Any:
        if request == ["bundle"]:
            return built("viewer.js").read_text(encoding="utf-8")
        return self._session.answer(request, monitor)

    def _own_passes(self) -> dict[str, Any]:
        """Passes given to this trace, and those in the notebook's variables."""
        shell = get_ipython()
        variables = list(shell.user_ns.items()) if shell else []
        found = {name: each for name, each in variables if name[0] != "_" and _is_pass(each)}
        return found | self.trace._objects

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        if os.environ.get(STATIC_VARIABLE):
            return {"text/html": self._static_page(), "text/plain": self._summary}
        data, metadata = super()._repr_mimebundle_(**kwargs)
        steps = self.trace._branch.steps
        names = ", ".join(steps[at].name for at in self.trace._branch.timeline.atoms() if steps[at].changed)
        cheap = (
            len(steps) < 400
            and sum(len(t.variables) for t in self.trace._branch.analyses.tables(steps[0].result).values())
            < 300
        )
        page = (
            self.trace._repr_html_()
            if cheap
            else f"<p><b>{html.escape(self._summary)}</b></p><p>{html.escape(names)}</p>"
        )
        return data | {"text/html": page, "text/plain": f"{self._summary}\n{names}"}, metadata

    def _static_page(self) -> str:
        from explorer.hosts.report import write_report

        stream = io.BytesIO()
        state = {
            name: getattr(self, name) for name in ("step", "selection", "function", "branch", "mode", "lens")
        }
        write_report(self.trace._workspace, stream, state | {"base": self._base})
        style = f"width:100%;height:{self.height}px;border:0"
        return (
            f'<iframe title="Relax Explorer" allow="fullscreen" style="{style}" '
            f'srcdoc="{html.escape(stream.getvalue().decode())}"></iframe>'
        )


def _is_pass(value: Any) -> bool:
    return any(cls.__name__ == "Pass" and cls.__module__.startswith("tvm.") for cls in type(value).__mro__)
