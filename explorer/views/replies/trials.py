"""An edited kernel beside its original: the result, hazards, time, resources and access patterns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explorer.compiler.kernel_edits import site_of
from explorer.compiler.loadable import Loadable
from explorer.compiler.options import with_option
from explorer.execution import workers
from explorer.execution.spec import BuildSpec, Inputs, RunRequest
from explorer.model.errors import InputError, RunError
from explorer.model.text import duration
from explorer.optimize.workbench.calls import CapturedCall, SimulatedPair
from explorer.protocol.workbench import FigureRow, KernelTrial, TryKernel
from explorer.simulator.results import TensorArgument
from explorer.views.kernel_list import last_whole_step
from explorer.views.replies.kernels import target_of
from explorer.views.replies.threads import capture, sizes_text
from explorer.views.session import Session, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.optimize.workbench import jobs
else:
    jobs = Jobs("explorer.optimize.workbench.jobs")

GPUS = ("cuda", "metal", "webgpu")
RESOURCES = {"registers": "registers", "shared_bytes": "shared memory, bytes", "spill_bytes": "spills, bytes"}


@dataclass(frozen=True)
class _Form:
    kernels: Loadable
    target: str


@handles
def try_kernel(session: Session, request: TryKernel, monitor: Monitor) -> KernelTrial:
    branch, kernel = session.branch(request.branch), request.kernel
    original = _original(session, branch, kernel)
    call = capture(session, original, request, monitor)
    sides = [
        _Form(
            each.history.export(each.record, last_whole_step(each), monitor, only_tir=True),
            target_of(each, kernel),
        )
        for each in (original, branch)
    ]
    pair = jobs.simulate_both(monitor, call, sides[1].kernels, sides[1].target)
    notes: list[str] = []
    rows = [
        _row("hazards", *map(len, pair.hazards)),
        *_times(call, sides, pair, request.device, notes, monitor),
        *_resources(kernel, sides, notes, monitor),
        *_accesses(pair),
    ]
    return KernelTrial(*_verdict(pair, sizes_text(call)), original.name, rows, notes)


def _original(session: Session, branch: BranchAnalysis, kernel: str) -> BranchAnalysis:
    """The first other branch that has the module which the edit started from."""
    site = site_of(branch.steps, branch.timeline.atoms(), kernel)
    start = branch.steps[site.base].result
    for each in branch.history.contents.branches if site.own else ():
        if each.id != branch.id and any(step.result == start for step in each.steps):
            return session.workspace.adopt(branch.history, each)
    raise InputError(f"{kernel} has not been edited in this branch. Apply an edit first.")


def _verdict(pair: SimulatedPair, sizes: str) -> tuple[str, str]:
    if pair.hazards[1]:
        return "hazard", pair.hazards[1][0].message
    if pair.hazards[0]:
        return (
            "unknown",
            f"The edit has no hazard{sizes}. The original has, so the results were not compared.",
        )
    if pair.difference is None:
        return "unknown", f"No hazard was found in a sample{sizes}, but the results could not be compared."
    if pair.difference:
        return "differs", f"On the simulator{sizes}, its result is not the original's: {pair.difference}."
    part = ", in a sample of its blocks" * pair.is_sampled
    return "agrees", f"On the simulator{sizes}, it has no hazard and gives the original's result{part}."


def _row(label: str, old: int | None, new: int | None) -> FigureRow:
    tone = "" if old is None or new is None or old == new else "good" if new < old else "bad"
    return FigureRow(label, "" if old is None else f"{old:,}", "" if new is None else f"{new:,}", tone)


def _times(
    call: CapturedCall,
    sides: list[_Form],
    pair: SimulatedPair,
    device: str,
    notes: list[str],
    monitor: Monitor,
) -> Iterator[FigureRow]:
    if device == "auto":
        working = {each.name for each in workers.jobs.survey(monitor) if each.works}
        needs_gpu = any(pair.accesses)
        device = next((each for each in GPUS if each in working), "") if needs_gpu else "cpu"
    if device in ("", "simulator") or any(pair.hazards):
        why = "a hazard could harm the device" if any(pair.hazards) else "no device here can time GPU kernels"
        notes.append(
            f"Not timed, since {'the simulator measures no time' if device == 'simulator' else why}."
        )
        return
    inputs = [each.array if isinstance(each, TensorArgument) else each for each in call.args]
    # TVM cannot generate WGSL for the vectors that DLight uses on other GPUs.
    is_scalar = device == "webgpu" and "webgpu" not in sides[1].target
    options = with_option("{}", "tirx.disable_vectorize", is_scalar)
    try:
        specs = (BuildSpec(each.kernels, options=options, function=call.kernel) for each in sides)
        runs = [
            workers.run(RunRequest(each, Inputs(inputs), device, compare=False), monitor) for each in specs
        ]
    except (InputError, RunError) as error:
        notes.append(f"Not timed on {device}. {error}")
        return
    (old, spread), (new, other) = (
        (run.kernels[0].median_us or 0.0, run.kernels[0].spread_us or 0.0) for run in runs
    )
    tone = "" if abs(new - old) <= spread + other else "good" if new < old else "bad"
    texts = f"{duration(old)} ± {duration(spread)}", f"{duration(new)} ± {duration(other)}"
    notes.append(f"Timed on {runs[0].adapter}{', with vectorizing off' * is_scalar}.")
    yield FigureRow(f"time on {device}", texts[0], f"{texts[1]} ({new / (old or 1):.2f}×)", tone)


def _resources(kernel: str, sides: list[_Form], notes: list[str], monitor: Monitor) -> Iterator[FigureRow]:
    if "cuda" in sides[1].target:
        codes = [workers.jobs.kernel_code(monitor, each.kernels, kernel, each.target) for each in sides]
        notes += {each.note for side in codes for each in side if each.note}
        for field, label in RESOURCES.items():
            old, new = (
                max((getattr(e.resources, field) for e in side if e.resources), default=None)
                for side in codes
            )
            yield from [_row(label, old, new)] * (old is not None or new is not None)


def _accesses(pair: SimulatedPair) -> Iterator[FigureRow]:
    old, new = (
        {
            f"{'sectors' if e.sectors else 'bank ways'}, {e.kind} of {e.buffer}": e.sectors or e.bank_ways
            for e in sorted(side, key=lambda each: each.sectors is None)
        }
        for side in pair.accesses
    )
    yield from (_row(label, old.get(label), new.get(label)) for label in old | new)
