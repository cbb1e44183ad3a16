"""An edited kernel beside its original: the result, hazards, time, resources and access patterns."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer.compiler.kernel_edits import site_of
from explorer.compiler.loadable import Loadable
from explorer.compiler.options import with_option
from explorer.execution import workers
from explorer.execution.browser.plans import LaunchPlan
from explorer.execution.devices.records import KernelCode
from explorer.execution.profiles.call_times import timing
from explorer.execution.results import Timing
from explorer.execution.spec import BuildSpec, Inputs, RunRequest
from explorer.model.errors import InputError, RunError
from explorer.model.text import duration
from explorer.model.trace import Action
from explorer.optimizer.workbench.calls import CapturedCall, SimulatedPair
from explorer.protocol.messages import Done
from explorer.protocol.workbench import FigureRow, GetTrialPlans, KernelTrial, TimeTrial, TryKernel
from explorer.simulator.results import TensorArgument
from explorer.views.kernel_list import last_whole_step
from explorer.views.replies.kernels import target_of
from explorer.views.replies.threads import capture, sizes_text
from explorer.views.session import Session, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.optimizer.workbench import jobs
else:
    jobs = Jobs("explorer.optimizer.workbench.jobs")

GPUS = ("cuda", "metal", "webgpu")
LEAST_CHANGE = 0.05
SAME_CODE = "This edit lowers to the very same code as the original, so it changes nothing."
PADDING = (
    " If you padded a buffer, lowering has cut it back to the part that is used. To pad its rows, call "
    "`sch.storage_align(block, 0, 0, 32, 1)` on the block that writes it. In TIR, give the buffer one "
    "dimension, and index it as in `tile[row * 33 + column]`."
)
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
    codes = [
        workers.jobs.kernel_code(monitor, e.kernels, kernel, e.target) if "cuda" in e.target else []
        for e in sides
    ]
    verdict, refusal = (
        _verdict(pair, sizes_text(call)),
        next((e.note for e in codes[1] if e.is_refused), None),
    )
    if refusal:
        verdict = "fails", f"This edit cannot run. {refusal}"
    elif pair.is_same_code and not pair.hazards[1]:
        verdict = "same", SAME_CODE + PADDING * any(each.bank_ways for each in pair.accesses[1])
    else:
        notes += {each.note for side in codes for each in side if each.note}
    plans: list[LaunchPlan] = []
    is_timed = verdict[0] not in ("fails", "same")
    times = _times(call, sides, pair, request.device, notes, plans, monitor) if is_timed else ()
    rows = [_row("hazards", *map(len, pair.hazards)), *times, *_resources(codes), *_accesses(pair)]
    trial = session.trials.setdefault(branch.id, {})[kernel] = KernelTrial(
        *verdict, original.name, rows, notes
    )
    session.trial_to_time = (trial, plans) if plans else None
    return trial


@handles
def trial_plans(session: Session, request: GetTrialPlans, _: Monitor) -> list[LaunchPlan]:
    return session.trial_to_time[1] if session.trial_to_time else []


@handles
def time_trial(session: Session, request: TimeTrial, _: Monitor) -> Done:
    if session.trial_to_time is None or len(request.samples) != 4 or not all(request.samples):
        raise InputError("These times are not those of the last trial. Check and time it again.")
    trial, session.trial_to_time = session.trial_to_time[0], None
    original, edited = ([timing(each) for each in request.samples[at::2]] for at in (0, 1))
    trial.rows.insert(1, time_row("time on browser", original, edited))
    trial.notes.append(f"Timed on {request.adapter}.")
    return Done()


def _original(session: Session, branch: BranchAnalysis, kernel: str) -> BranchAnalysis:
    """Return the branch that has the kernel which the edit started from, without this edit.

    One in which the user has not edited it at all comes first.
    """

    def start_of(each: BranchAnalysis) -> tuple[Any, Action | None]:
        site = site_of(each.steps, each.timeline.atoms(), kernel)
        entry = each.steps[site.base].result.entry(kernel)
        return entry and each.analyses.prim_func(entry.function), site.own

    start, own = start_of(branch)
    if own is None:
        raise InputError(f"{kernel} has not been edited in this branch. Apply an edit first.")
    others = (session.workspace.adopt(branch.history, each) for each in branch.history.contents.branches)
    found = [
        (theirs is not None, at, each)
        for at, each in enumerate(others)
        if each.target_kind == branch.target_kind and each.steps[last_whole_step(each)].result.entry(kernel)
        for begun, theirs in [start_of(each)]
        if begun == start and (theirs and theirs.python) != own.python
    ]
    if not found:
        raise InputError(
            f"No other branch has {kernel} without this edit, so there is nothing to compare with."
        )
    return min(found)[2]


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
    plans: list[LaunchPlan],
    monitor: Monitor,
) -> Iterator[FigureRow]:
    """For the device `browser` it only fills `plans`, which the viewer then times."""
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
    is_scalar = device in ("webgpu", "browser") and "webgpu" not in sides[1].target
    options = with_option("{}", "tirx.disable_vectorize", is_scalar)
    try:
        specs = [BuildSpec(each.kernels, options=options, function=call.kernel) for each in sides]
        requests = [RunRequest(each, Inputs(inputs), device, compare=False) for each in specs]
        if device == "browser":
            plans += [workers.planning.plan_run(monitor, each).plan for each in requests]
            notes += ["Vectorizing is off for the browser."] * is_scalar
            return
        # In turn and twice over, so that a machine whose speed drifts cannot favour either.
        runs = [workers.run(each, monitor) for each in requests * 2]
    except (InputError, RunError) as error:
        notes.append(f"Not timed on {device}. {error}")
        return
    notes.append(f"Timed on {runs[0].adapter}{', with vectorizing off' * is_scalar}.")
    timings = [
        [Timing(r.kernels[0].median_us or 0.0, r.kernels[0].spread_us or 0.0) for r in runs[at::2]]
        for at in (0, 1)
    ]
    yield time_row(f"time on {device}", *timings)


def time_row(label: str, original: list[Timing], edited: list[Timing]) -> FigureRow:
    """A difference counts only if it is beyond the spread within each run and between the runs."""
    old, new = (statistics.mean(each.median_us for each in side) for side in (original, edited))
    spread, other = (
        max((each.spread_us or 0.0) + abs(each.median_us - mean) for each in side)
        for side, mean in ((original, old), (edited, new))
    )
    is_real = abs(new - old) > max(2 * (spread + other), LEAST_CHANGE * old)
    change = f"{new / (old or 1):.2f}×" if is_real else "within the noise"
    tone = "" if not is_real else "good" if new < old else "bad"
    return FigureRow(
        label,
        f"{duration(old)} ± {duration(spread)}",
        f"{duration(new)} ± {duration(other)} ({change})",
        tone,
    )


def _resources(codes: list[list[KernelCode]]) -> Iterator[FigureRow]:
    for field, label in RESOURCES.items():
        old, new = (
            max((getattr(e.resources, field) for e in side if e.resources), default=None) for side in codes
        )
        yield from [_row(label, old, new)] * (old is not None or new is not None)
    lowest = [
        min(
            (each.resources.occupancy for each in side if each.resources and each.resources.occupancy),
            key=lambda each: each.share,
            default=None,
        )
        for side in codes
    ]
    if any(lowest):  # More is not always faster, so it gets no mark.
        before, after = (each.text if each else "" for each in lowest)
        yield FigureRow("occupancy", before, after, "")


def _accesses(pair: SimulatedPair) -> Iterator[FigureRow]:
    old, new = (
        {
            f"{'sectors' if e.sectors else 'bank ways'}, {e.kind} of {e.buffer}": e.sectors or e.bank_ways
            for e in sorted(side, key=lambda each: each.sectors is None)
        }
        for side in pair.accesses
    )
    yield from (_row(label, old.get(label), new.get(label)) for label in old | new)
