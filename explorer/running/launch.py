"""The caller's side of a run. Compiled code only ever runs in a worker."""

from dataclasses import replace
from typing import TYPE_CHECKING

from explorer.analysis.origins import packed_at
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History
from explorer.compiler.invocations import action_start, is_legalized
from explorer.compiler.kernel_edits import step_before
from explorer.compiler.loadable import Loadable, Serialised
from explorer.compiler.options import with_disabled
from explorer.devices.records import DeviceStatus, KernelCode
from explorer.model import known_passes
from explorer.model.known_passes import Trait
from explorer.model.trace import Branch, subtree_end
from explorer.running.results import RunData, RunRequest
from explorer.worker import Jobs, Monitor, WorkerLost, run_job

if TYPE_CHECKING:
    from explorer.running import jobs
else:
    jobs = Jobs("explorer.running.jobs")


def run(request: RunRequest, monitor: Monitor) -> RunData:
    try:
        return run_job(jobs.run, monitor, request)
    except WorkerLost as lost:
        raise WorkerLost(lost.cause, f"{lost} It was at: {lost.doing}.") from None


def survey(monitor: Monitor) -> list[DeviceStatus]:
    return run_job(jobs.survey, monitor)


def kernel_code(source: Loadable, name: str, target: str, monitor: Monitor) -> list[KernelCode]:
    return run_job(jobs.kernel_code, monitor, source, name, target)


def runnable_step(branch: Branch, index: int) -> int:
    """TIR stages hold no Relax function to call, so they are run from the last step that does."""
    steps = branch.steps
    earlier = (
        at
        for at in range(index - 1, -1, -1)
        if steps[at].result.has_relax and subtree_end(steps, at) <= index
    )
    if steps[index].result.has_relax:
        return index
    action = steps[action_start(steps, index)].action
    return next(earlier, index if action is None or action.kind != "build" else action.base)


def request_at(history: History, branch: Branch, index: int, monitor: Monitor) -> RunRequest:
    """For the module at a step, with its kernels from before they were scheduled if they have been."""
    steps, here = branch.steps, branch.steps[index].result
    reached = max(at for at, step in enumerate(steps) if at == index or step.after == here)
    kinds = [step.action and step.action.kind for step in steps]
    edited = max((at for at in range(reached + 1) if kinds[at] == "kernel"), default=0)
    scheduling = (
        at
        for at in range(edited, reached + 1)
        if kinds[at] == "schedule" or known_passes.has(steps[at].name, Trait.SCHEDULES)
    )
    earlier = next((step_before(steps, at) for at in scheduling), None)
    unscheduled = None if earlier is None else history.export(branch, earlier, monitor, only_tir=True)
    action = steps[action_start(steps, index)].action
    options = action.options if action else "{}"
    if is_legalized(steps, index):
        options = with_disabled(options, [known_passes.LEGALIZE])
    return RunRequest(history.export(branch, index, monitor), unscheduled, options=options)


def run_request(
    history: History, branch: Branch, timeline: Timeline, index: int, monitor: Monitor
) -> RunRequest:
    """With the origins that the module's values have by their lineage."""
    request, module = request_at(history, branch, index, monitor), branch.steps[index].result
    assert isinstance(request.source, Serialised)
    return replace(request, source=replace(request.source, origins=packed_at(timeline, module)))
