"""Catching a call of a kernel, and answering for its threads."""

from dataclasses import replace
from typing import TYPE_CHECKING

from explorer.execution.spec import spec_at
from explorer.model.errors import InputError
from explorer.model.identity import fresh_id
from explorer.optimizer.workbench.calls import CapturedCall
from explorer.protocol import threads as protocol
from explorer.protocol.workbench import TryKernel
from explorer.views.access_maps import WatchedCall
from explorer.views.kernel_list import last_whole_step
from explorer.views.replies.kernels import target_of
from explorer.views.replies.runs import inputs_of
from explorer.views.session import Session, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.optimizer.workbench import jobs
else:
    jobs = Jobs("explorer.optimizer.workbench.jobs")

MOST_CALLS = 8


def capture(
    session: Session, branch: BranchAnalysis, request: protocol.CaptureCall | TryKernel, monitor: Monitor
) -> CapturedCall:
    spec = spec_at(branch.history, branch.record, last_whole_step(branch), monitor)
    spec = replace(spec, function=request.function or None, target=target_of(branch, request.kernel))
    return jobs.capture(monitor, spec, inputs_of(session, request), request.kernel)


def sizes_text(call: CapturedCall) -> str:
    return f" at {', '.join(f'{name} = {size}' for name, size in call.dims.items())}" * bool(call.dims)


@handles
def capture_call(session: Session, request: protocol.CaptureCall, monitor: Monitor) -> protocol.ThreadsCall:
    call = capture(session, session.branch(request.branch), request, monitor)
    watched, identity = WatchedCall(call), fresh_id()
    if not watched.pictures and not call.hazards:
        raise InputError(
            f"{request.kernel} has no threads in this branch. Build for a GPU, or bind its loops."
        )
    session.calls = dict([*session.calls.items(), (identity, watched)][-MOST_CALLS:])
    where = " in a sample of its work" * call.is_sampled
    note = f"Simulated as lowered for {call.gpu}{sizes_text(call)}." + f" No hazard was found{where}." * (
        not call.hazards
    )
    return protocol.ThreadsCall(identity, watched.pictures, watched.hazards(), note)


def _call(session: Session, identity: int) -> WatchedCall:
    if identity not in session.calls:
        raise InputError("That call is no longer kept. Press Simulate.")
    return session.calls[identity]


@handles
def block_figures(session: Session, request: protocol.GetBlockFigures, _: Monitor) -> protocol.BlockFigures:
    return _call(session, request.call).figures(max(request.block, 0))


@handles
def access_map(session: Session, request: protocol.GetAccessMap, _: Monitor) -> protocol.AccessMap:
    call = _call(session, request.call)
    return call.access_map(max(request.block, 0), request.access, request.iteration, request.hazard)
