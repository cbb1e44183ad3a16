"""One trace as a viewer sees it, with the runs and checks that were made of it."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.analysis.lenses.vocabulary import MeasuredRun
from explorer.execution.browser.completion import PlannedRun
from explorer.execution.browser.plans import LaunchPlan
from explorer.execution.results import RunData
from explorer.execution.spec import RunRequest
from explorer.optimizer.goal import TuningTrial
from explorer.protocol.messages import Job, R, Request
from explorer.protocol.runs import CheckReport, RunReport
from explorer.protocol.workbench import KernelTrial
from explorer.views.access_maps import WatchedCall
from explorer.views.functions import FunctionView, FunctionViews
from explorer.views.handlers import Askers, Handlers
from explorer.views.workspace import BranchAnalysis, Workspace
from explorer.worker import Monitor


@dataclass(frozen=True, eq=False)
class Run:
    """`index` is the step whose module was run."""

    branch: BranchAnalysis
    index: int
    data: RunData

    @functools.cached_property
    def measured(self) -> MeasuredRun:
        data = self.data
        calls = tuple((call.microseconds, call.sources) for call in data.calls if data.time)
        return MeasuredRun(
            self.branch.context(self.index),
            data.device,
            calls,
            data.values,
            data.drift.values if data.drift else (),
        )


@dataclass(frozen=True, eq=False)
class RunToCome:
    """A plan for a browser, with the step and the request that it was made from."""

    branch: BranchAnalysis
    index: int
    request: RunRequest
    planned: PlannedRun


@dataclass(frozen=True)
class OwnPass:
    """A pass class is not instantiated just to be listed."""

    make: Callable[[], Any]
    doc: str


@dataclass(eq=False)
class RunningJob:
    cancelled: threading.Event
    ended: threading.Event = field(default_factory=threading.Event)
    progress: str = "Starting"
    error: Exception | None = None


class Session:
    """`own_passes` gives the passes that the user has defined, as they are now, by name.

    `drivers` does the same for drivers. `prepared` gives a plan that a viewer who may run no code can use.
    """

    def __init__(
        self,
        workspace: Workspace,
        views: FunctionViews | None = None,
        own_passes: Callable[[], dict[str, OwnPass]] = dict,
    ) -> None:
        self.workspace = workspace
        self.views = views or FunctionViews(workspace.analyses)
        self.own_passes = own_passes
        self.connected = True
        self.restriction: str | None = None
        self.runs: dict[int, tuple[Run, RunReport]] = {}
        self.drivers: Callable[[], dict[str, Any]] = dict
        self.prepared: Callable[[], RunToCome] | None = None
        self.planned: tuple[int, RunToCome] | None = None
        self.last_run: RunData | None = None
        self.calls: dict[int, WatchedCall] = {}
        self.checks: dict[int, CheckReport] = {}
        self.trials: dict[int, dict[str, KernelTrial]] = {}
        self.trial_to_time: tuple[KernelTrial, list[LaunchPlan]] | None = None
        self.tuning: list[TuningTrial] = []
        self.drafts: dict[str, str] = {}
        self.jobs: list[RunningJob] = []
        self.can_save = True
        self.is_shared = False

    def answer(self, request: Request[R], monitor: Monitor | None = None) -> R:
        if isinstance(request, Job):
            return self._as_job(request, monitor or Monitor())
        # The app's visitors share the examples, and views are numbered as they are met.
        with contextlib.nullcontext() if request.slow else self.workspace.lock:
            return handles.answer(self, request, monitor or Monitor())

    def _as_job(self, request: Job[R], monitor: Monitor) -> R:
        job = RunningJob(monitor.cancelled)

        def progress(text: str) -> None:
            job.progress = text
            monitor.progress(text)

        self.jobs.append(job)
        try:
            return handles.answer(self, request, replace(monitor, progress=progress))
        except Exception as error:
            job.error = error
            raise
        finally:
            self.jobs.remove(job)
            job.ended.set()

    def cancel_jobs(self) -> None:
        for job in list(self.jobs):
            job.cancelled.set()

    def branch(self, identity: int) -> BranchAnalysis:
        return self.workspace.branch_with(identity)


handles = Handlers[Session]()
# A report asks in this order, since answers about branches make the views, and those the types.
asked_of_branch = Askers[BranchAnalysis]()
asked_of_view = Askers[FunctionView]()
asked_last = Askers[Session]()
