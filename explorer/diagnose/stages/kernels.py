"""Judges each kernel of the build on the simulator, against its own first form."""

import bisect

from explorer.analysis.kernels.effects import uses_threads
from explorer.diagnose.case import Candidate, Trial
from explorer.diagnose.inquiry import Inquiry
from explorer.diagnose.kernel_versions import Coverage, KernelFault, KernelVersions
from explorer.diagnose.sizes import LOOKS_UP
from explorer.diagnose.stages.locate import at_kernel
from explorer.diagnose.verdict import Fact, Verdict
from explorer.execution.inputs.arguments import DEFAULT_DIM
from explorer.model import known_passes
from explorer.model.errors import RunError
from explorer.simulator.results import Hazard

# The part of the simulator's budget that each trial after the first gets.
LATER_TRIAL = 0.25
# The Relax operator behind each operation of a hazard, other than a cast.
OPERATORS = {"pow": "power", "min": "minimum", "max": "maximum"}


def judge_kernels(inquiry: Inquiry) -> Verdict | None:
    """Where the target's GPU is missing, the simulator is all that can judge what it would compute."""
    trials, last, stands_in = inquiry.choice.trials, inquiry.builds[-1], inquiry.situation[0] is not None
    if not trials:
        return None
    if inquiry.case.quick:
        inquiry.establish(Fact("not-simulated"), is_open=stands_in)
        return None
    versions, coverage = KernelVersions(inquiry.timeline), Coverage()
    ends = versions.ends()
    for position, trial in enumerate(list(trials)):
        part = LATER_TRIAL if position else 1.0 if stands_in or len(trials) == 1 else 1 - 2 * LATER_TRIAL
        reference = inquiry.reference_for(trial)
        inquiry.built.add(last.spec)
        try:
            fault, coverage = inquiry.ask(lambda checker: checker.examine(reference, last, trial, ends, part))  # noqa: B023
        except RunError as error:  # If the build is at fault, running it will show that.
            coverage.unchecked[""] = f"Simulating the kernels did not finish. {error}"
            break
        if coverage.compared or fault:
            inquiry.compared_with["simulator"] = None
        if fault and len(trials) > 1 and _is_past_a_table(inquiry, fault, trial):
            del trials[trial]
            inquiry.established.append(
                Fact("size-past-table", tried=inquiry.describe(trial), kernel=fault.kernel)
            )
            continue
        inquiry.tried[trial] = None
        if fault:
            return _blame(inquiry, fault, versions, trial)
    inquiry.establish(Fact("coverage", coverage=coverage), is_open=stands_in and bool(coverage.unchecked))
    return None


def _is_past_a_table(inquiry: Inquiry, fault: KernelFault, trial: Trial) -> bool:
    """A size of our own choosing may be longer than a table of positions, which the model never promised."""
    is_ours = any(size > DEFAULT_DIM and name not in inquiry.case.inputs.dims for name, size in trial.dims)
    is_outside = fault.where == "first" and fault.hazard is not None and fault.hazard.kind == "out-of-bounds"
    return is_ours and is_outside and bool(LOOKS_UP.search(fault.kernel))


def _blame(inquiry: Inquiry, fault: KernelFault, versions: KernelVersions, trial: Trial) -> Verdict:
    forms, steps = versions.all(fault.kernel), inquiry.timeline.steps

    def verdict(topic: str, shown: KernelFault, step: int, is_guilty: bool, is_sure: bool = True) -> Verdict:
        hazard = shown.hazard or fault.hazard
        what = (
            Fact("quote", text=hazard.message)
            if hazard
            else Fact("kernel-wrong", kernel=fault.kernel, difference=shown.difference)
        )
        found = Verdict(
            "hazard" if hazard else "wrong-result",
            (Fact(topic, is_hazard=bool(hazard), is_sure=is_sure), what),
            steps[step].name if is_guilty else None,
            step,
            stage="kernel",
            reason=f"{hazard.kind} {hazard.buffer}" if hazard else "",
            trial=trial,
            kernel=fault.kernel,
        )
        suspect = OPERATORS.get(hazard.operation, "astype") if hazard and hazard.operation else ""
        return at_kernel(found, inquiry.timeline, versions.last_whole, fault.kernel, True, suspect)

    if fault.hazard and fault.hazard.kind == "arithmetic":
        return verdict("no-pass", fault, forms[0].step, False)
    if fault.hazard and fault.hazard.kind == "launch":  # Only the last form is held against every limit.
        bound = next(each for each in forms if any(map(uses_threads, each.functions.values())))
        is_users = bound is forms[0]
        return verdict("no-pass" if is_users else "pass-spoils-kernel", fault, bound.step, not is_users)
    inquiry.suspected = verdict("search-unfinished", fault, forms[-1].step, False)
    try:
        if fault.where == "first":
            step = _step_with_hazard(inquiry, trial)
            return verdict(
                "pass-spoils-kernel" if step else "no-pass", fault, step or forms[0].step, bool(step)
            )
        found = inquiry.ask(lambda checker: checker.first_bad(forms))
    except RunError as error:
        return inquiry.suspected.adding(Fact("search-failed", reason=str(error)))
    if found is None:
        return verdict("maybe-codegen", fault, forms[-1].step, False)
    position, shown, is_sure = found
    hazard, step = shown.hazard or fault.hazard, forms[position].step
    is_users = position == 0 or (
        hazard is not None
        and (
            (hazard.kind == "host-access" and not forms[position - 1].is_bound)
            or (steps[step].name == known_passes.THREAD_SYNC and _is_within_a_statement(hazard))
        )
    )
    return verdict("no-pass" if is_users else "pass-spoils-kernel", shown, step, not is_users, is_sure)


def _is_within_a_statement(hazard: Hazard) -> bool:
    """A barrier goes between statements, so none could have kept these accesses apart."""
    places = hazard.places
    return hazard.kind == "race" and len({(p.function, p.line) for p in places}) == 1 < len(
        {p.verb for p in places}
    )


def _step_with_hazard(inquiry: Inquiry, trial: Trial) -> int | None:
    """A kernel has it from the start. But a Relax pass may have made that kernel, or its arguments."""

    def has_hazard(candidate: Candidate) -> bool:
        inquiry.built.add(candidate.spec)
        return inquiry.ask(lambda checker: checker.examine(None, candidate, trial, None, 1.0))[0] is not None

    builds = [each for each in inquiry.builds if not each.optional]
    if len(builds) == 1 or has_hazard(builds[0]):
        return None
    return builds[bisect.bisect_left(builds, True, 1, len(builds) - 1, key=has_hazard)].step
