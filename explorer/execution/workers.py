"""The caller's side of a run. Compiled code only ever runs in a worker."""

import signal
from dataclasses import replace
from typing import TYPE_CHECKING

from explorer.execution.faults import DeviceFault
from explorer.execution.results import RunData
from explorer.execution.spec import RunRequest
from explorer.model.errors import RunError
from explorer.worker import Jobs, Monitor, WorkerLost
from explorer.worker.monitor import Position

if TYPE_CHECKING:
    from explorer.execution import jobs
    from explorer.execution.browser import planning
else:
    jobs = Jobs("explorer.execution.jobs")
    planning = Jobs("explorer.execution.browser.planning")

__all__ = ["jobs", "planning", "run"]


def run(request: RunRequest, monitor: Monitor) -> RunData:
    """Run in a worker. After a fault on a GPU, it runs again to find the kernel."""
    try:
        return jobs.run(monitor, request)
    except WorkerLost as lost:
        message = f"{lost} It was at: {lost.doing}."
        # After a fault on the device, TVM aborts as soon as it frees a tensor.
        if lost.status == -signal.SIGABRT and lost.position == ("cuda",):
            message += f" {_where_it_faults(request, monitor)}"
        raise WorkerLost(lost.cause, message) from None
    except DeviceFault as fault:
        raise RunError(f"{fault} {_where_it_faults(request, monitor)}") from None


def _where_it_faults(request: RunRequest, monitor: Monitor) -> str:
    """Kernels run behind the calls that launch them, so the error that came does not say which it was."""
    monitor.progress("Looking for the kernel that faults")
    marks: list[Position] = [()]
    try:
        jobs.mark_kernels(replace(monitor, mark=marks.append), request)
    except RunError as error:
        if isinstance(error, WorkerLost) and error.cause != "crash":
            raise
    where = f"Run again, it faults in {marks[-1][0]}." if marks[-1] else "The kernel was not found."
    return f"{where} The device `simulator` looks for bad accesses."
