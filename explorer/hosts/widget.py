"""The viewer as an ipywidget."""

import contextlib
import html
import io
import os
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import anywidget
import ipywidgets
import traitlets
from IPython import get_ipython
from IPython.display import display

from explorer.analysis.lenses import lenses
from explorer.api.checking import CheckResult
from explorer.api.drifting import DriftResult
from explorer.api.optimizing import OptimizeResult
from explorer.api.running import RunResult
from explorer.api.step import Step
from explorer.api.trace import Comparison, Trace
from explorer.hosts import interrupts, mailbox, own_passes, traits
from explorer.hosts.bundle import built
from explorer.hosts.dispatch import Answer, Dispatcher
from explorer.hosts.report import write_report
from explorer.hosts.saved_output import Picture, SavedOutput, passes_bundle
from explorer.hosts.server.access import Access
from explorer.model.errors import InputError, RunError
from explorer.protocol.app import GetBundle, KeepPicture
from explorer.protocol.location import OVERVIEW, BranchStep, Location, Mode
from explorer.protocol.messages import Done, Request, Stale
from explorer.views import terminal
from explorer.views.replies.browser import plan_for_readers
from explorer.views.replies.checks import location_of
from explorer.views.session import OwnPass, Session
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

# Set while lessons are built into static pages, where a viewer has to bring its trace along.
STATIC_VARIABLE = "RELAX_EXPLORER_STATIC"
WITH_PLANS = "plans"
# Colab has ipywidgets 7.7, which keeps them on the class.
_OPEN_WIDGETS = getattr(ipywidgets.widgets.widget, "_instances", vars(ipywidgets.Widget).get("widgets"))

# Keeps the viewers that an output shows alive, though no variable may refer to them.
_shown: set["Viewer"] = set()


def _weakly(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a bound method so that it does not keep its object alive, and does nothing once that has gone."""
    reference = weakref.WeakMethod(method)
    return lambda *args: alive(*args) if (alive := reference()) else None


def _has_kernel() -> bool:
    return hasattr(get_ipython(), "kernel")


class Viewer(anywidget.AnyWidget):
    """The viewer as a Jupyter widget, which `explore` returns.

    Its traits follow the user's clicks, and setting one moves the viewer. It closes itself once nothing
    refers to it and no output shows it.

    Attributes:
        step: The index of the step that is shown. You may set it to the name of a pass.
        selection: The name of the selected value, or None.
        function: The function that is shown, or None to follow the selection.
        branch: The name of the branch that is shown.
        mode: The tab that is shown: `"overview"`, `"graph"`, `"text"`, `"types"`, `"kernels"` or `"run"`.
        lens: The name of the lens that is on, or None.
        height: The height in pixels.
    """

    # A few lines that ask the kernel for the viewer, so that a saved notebook does not hold it.
    _esm = built("loader.js").read_text(encoding="utf-8")

    step = traitlets.Union([traitlets.Int(), traitlets.Unicode()], default_value=0).tag(sync=True)
    selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    function = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    branch = traitlets.Unicode("").tag(sync=True)
    mode = traitlets.Enum(get_args(Mode), "graph").tag(sync=True)
    lens = traitlets.Enum(list(lenses()), None, allow_none=True).tag(sync=True)
    rest_of_location = traitlets.Dict().tag(sync=True)
    height = traitlets.Int(640).tag(sync=True)
    _summary_id = traitlets.Unicode("").tag(sync=True)
    _outputs_shown = traitlets.Int(0).tag(sync=True)

    def __init__(
        self, trace: Trace, retrace: Callable[[Any], Trace], location: Location, owns_trace: bool, height: int
    ) -> None:
        self._retrace, self._owns_trace = retrace, owns_trace
        self._components: weakref.WeakSet[Any] = weakref.WeakSet()
        self._dispatcher = Dispatcher(_weakly(self._answer), _weakly(self._post), mailbox.deliver)
        self._attach(trace)
        super().__init__(height=height)
        for name, value in (traits.to_traits(location) | {"branch": location.branch or trace.branch}).items():
            setattr(self, name, value)
        self._summary_id = f"relax-explorer-{self.model_id}"
        self._saved = SavedOutput(self._summary_id)
        self.on_msg(lambda viewer, message, _: interrupts.receive(viewer._dispatcher, message))
        interrupts.watch(self._dispatcher)
        # ipywidgets and the kernel's comm would each hold every widget until it is closed.
        _OPEN_WIDGETS[self.model_id] = weakref.proxy(self)
        self.comm.on_msg(_weakly(self._handle_msg))

    @property
    def trace(self) -> Trace:
        """The `Trace` that is shown, with any passes that were applied in the viewer."""
        if self._trace is None:
            raise InputError("This viewer has been closed.")
        return self._trace

    @property
    def module(self) -> Any:
        """The IRModule at the current step. Setting it traces that module in the same way."""
        workspace = self.trace._workspace
        step = Step(workspace, workspace.branch(self.branch), self.step, Trace)
        return step.before if step.error else step.after

    @module.setter
    def module(self, module: Any) -> None:
        trace = self._retrace(module)
        self._detach()
        self._owns_trace, self._saved.picture = True, None
        self._attach(trace)
        self._on_change(follow=False)

    @property
    def last_run(self) -> RunResult | None:
        """The result of the Run tab's latest run, on any device."""
        data = self._session.last_run if self._trace else None
        return RunResult(data) if data else None

    def panel(self) -> Any:
        """The same trace and location in a Panel component, which has the traits as parameters.

        When it is served, visitors can only read, unless they have the token or Panel has logged them in.
        """
        from explorer.hosts.component import RelaxViewer

        location = traits.to_traits(traits.from_traits(self))
        component = RelaxViewer(self._connect, height=self.height, sizing_mode="stretch_width", **location)
        self._components.add(component)
        return component

    def close(self) -> None:
        """Free the trace and its worker process now."""
        if getattr(self, "_trace", None) is not None:
            self._dispatcher.close()
            self._detach()
            _shown.discard(self)
            self.layout.close()
        super().close()

    @traitlets.observe("_outputs_shown")
    def _follow_outputs(self, change: Any) -> None:
        (_shown.add if change["new"] and self._trace is not None else _shown.discard)(self)

    def _connect(self, access: Access) -> Answer:
        """Answer one page of a Panel component. A visitor sees the trace, and none of the owner's runs."""
        visit: Session | None = None

        def answer(request: Request[Any], monitor: Monitor) -> Any:
            nonlocal visit
            workspace = self.trace._workspace
            if access.restriction is None:
                return self._session.answer(request, monitor)
            if visit is None or visit.workspace is not workspace:
                visit = Session(workspace, self._session.views)
            visit.restriction, visit.can_save = access.restriction, False
            return visit.answer(request, monitor)

        return answer

    def _post(self, text: str) -> None:
        mailbox.post(partial(_weakly(self.send), text))

    @traitlets.validate("step")
    def _find_step(self, proposal: Any) -> int:
        if "step" in self._property_lock:  # It comes from the viewer, perhaps with a new branch.
            return proposal["value"]
        return self.trace._workspace.branch(self.branch).index_of(proposal["value"])

    @traitlets.validate("branch")
    def _find_branch(self, proposal: Any) -> str:
        if "branch" not in self._property_lock:
            self.trace._workspace.branch(proposal["value"])
        return proposal["value"]

    @traitlets.observe(*traits.IN_THE_GRAPH)
    def _leave_overview(self, change: Any) -> None:
        if self.mode == OVERVIEW.mode and change["name"] not in self._property_lock:
            self.mode = "graph"

    @traitlets.observe("branch")
    def _follow_branch(self, change: Any) -> None:
        if change["new"] in self.trace.branches:
            self.trace._workspace.history.switch(change["new"])

    def _attach(self, trace: Trace) -> None:
        self._trace: Trace | None = trace
        self._session = Session(trace._workspace, own_passes=_weakly(self._own_passes))
        self._session.drivers = own_passes.drivers_in_notebook
        self._listener = _weakly(self._on_change)
        self._session.workspace.listeners.append(self._listener)

    def _detach(self) -> None:
        workspace = self._session.workspace
        workspace.listeners.remove(self._listener)
        self._session.cancel_jobs()
        if self._owns_trace and workspace.history.engine:
            workspace.history.engine.close()
        self._trace = None
        del self._session

    def _on_change(self, follow: bool) -> None:
        mailbox.post(partial(_weakly(self._settle), follow))
        for component in list(self._components):
            component.tell_of_change()

    def _settle(self, follow: bool) -> None:
        """Goes to the trace's end, or else stays as near as the trace still allows."""
        if self._trace is None:
            return
        workspace = self._session.workspace
        self._dispatcher.send(Stale())
        with self.hold_sync():
            if follow or self.branch not in workspace.names:
                self.branch = self.trace.branch
            last = len(workspace.branch(self.branch).steps) - 1
            self.step = workspace.last_step() if follow else min(self.step, last)
        self._update_saved()

    def _shown_branch(self) -> BranchAnalysis:
        workspace = self.trace._workspace
        return workspace.branch(self.branch if self.branch in workspace.names else None)

    def _update_saved(self) -> None:
        if self._trace is not None and _has_kernel():
            self._saved.update(self._shown_branch())

    def _answer(self, request: Request[Any], monitor: Monitor) -> Any:
        if isinstance(request, GetBundle):
            return built("viewer.js").read_text(encoding="utf-8")
        if isinstance(request, KeepPicture):
            keys = self._shown_branch().step_keys
            # The step is missing if it was undone while its picture was on the way.
            self._saved.picture = Picture.of(request, keys[self.step]) if self.step < len(keys) else None
            mailbox.post(_weakly(self._update_saved))
            return Done()
        return self._session.answer(request, monitor)

    def _own_passes(self) -> dict[str, OwnPass]:
        """Those given to this trace, unless the notebook now has another by that name."""
        given = self._session.workspace.history.objects
        return {
            action.text: OwnPass(own_passes.ready_made(each), "It was given to this trace.")
            for action, each in given
        } | own_passes.in_notebook()

    def _ipython_display_(self) -> None:
        """The summary is an output of its own, since a saved widget shows nothing but an error."""
        if os.environ.get(STATIC_VARIABLE):
            display({"text/html": self._static_page(), "text/plain": repr(self)}, raw=True)
            return
        if _has_kernel():
            _shown.add(self)  # A page reports it only once that output has been scrolled to.
        data, metadata = self._repr_mimebundle_()
        del data["text/html"]
        self._saved.show(self._shown_branch())
        display(data | {"text/plain": ""}, metadata=metadata, raw=True)

    def __repr__(self) -> str:
        return terminal.trace_heading(self.trace._branch) if self._trace else "<a closed viewer>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs)
        return data | passes_bundle(self._shown_branch()), metadata

    def _static_page(self) -> str:
        stream = io.BytesIO()
        plan = None
        if os.environ[STATIC_VARIABLE] == WITH_PLANS:
            with contextlib.suppress(InputError, RunError):  # Some lessons are about modules that cannot run.
                plan = plan_for_readers(self.trace._branch, {}, Monitor())
        write_report(self.trace._workspace, stream, traits.from_traits(self), plan)
        style = f"width:100%;height:{self.height}px;border:0"
        return (
            f'<iframe title="Relax Explorer" allow="fullscreen" style="{style}" '
            f'srcdoc="{html.escape(stream.getvalue().decode())}"></iframe>'
        )


def opening_of(
    given: Trace | Step | CheckResult | OptimizeResult | DriftResult | Comparison,
) -> tuple[Trace, Location]:
    """The trace behind a result, and where to look in it."""
    if isinstance(given, Trace):
        return given, OVERVIEW
    if isinstance(given, OptimizeResult | DriftResult):
        return given.trace, Location(given._step._branch.name, given._step.index, "run")
    if isinstance(given, CheckResult):
        return given.trace, location_of(given._verdict, given.trace._branch, given.trace.branch)
    if isinstance(given, Comparison) and given._shown:
        return opening_of(given._shown)
    shown = Trace(given._workspace.history)
    shown._settled = workspace = given._workspace
    if isinstance(given, Step):
        return shown, Location(workspace.name_of(given._branch), given.index)
    first, second = (
        BranchStep(workspace.name_of(branch), step.index if step else len(branch.steps) - 1)
        for step, branch in zip((given.first, given.second), given._branches, strict=True)
    )
    return shown, Location(second.branch, second.step, base=first)
