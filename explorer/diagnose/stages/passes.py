"""The earliest fault that a trace itself shows: ill-formed IR, an error, a crash or a time-out."""

from collections.abc import Sequence

from explorer.analysis.lenses import soundness
from explorer.analysis.lenses.vocabulary import LensContext
from explorer.analysis.timeline import Timeline
from explorer.compiler.invocations import CODEGEN, action_start
from explorer.compiler.passlist import parse_passes
from explorer.diagnose.stages.locate import at_kernel
from explorer.diagnose.verdict import Fact, Verdict
from explorer.execution.faults import primfunc_of
from explorer.model import known_passes
from explorer.model.known_passes import Trait
from explorer.model.trace import Module, StepRecord, ancestors

BLOW_UP_FACTOR = 20
BLOW_UP_SIZE = 200_000


def earliest_fault(timeline: Timeline, cause: str | None) -> Verdict | None:
    """`cause` says how the worker was lost, if it was."""
    steps = timeline.steps
    for index in timeline.atoms():
        step = steps[index]
        if step.after and step.after.has_relax and (index == 0 or step.changed):
            for found in soundness.of_module(LensContext(timeline, index, step.after)):
                facts = (
                    Fact("pass-ill-formed" if index else "input-ill-formed"),
                    Fact("quote", text=found.message),
                )
                problem = timeline.analyses.archive.problem(step.after.id)
                return Verdict(
                    "ill-formed",
                    facts,
                    step.name if index else None,
                    index,
                    found.function,
                    found.variable,
                    found.binding,
                    reason=problem.reason if problem else "",
                )
    failed = [index for index, step in enumerate(steps) if step.error]
    last = max((index for index in failed if steps[index].depth == 0), default=None)
    if last is None:
        return None
    index = failed[-1]
    index = next(
        (
            outer
            for outer in ancestors(steps, index)
            if timeline.is_atom(outer) and _is_whole(timeline, outer)
        ),
        index,
    )
    step, error = steps[index], str(steps[index].error)
    if cause == "timeout":
        return _timeout(timeline, index)
    kind = "crash" if cause == "crash" else "error"
    guilty = None if step.name == CODEGEN else step.name
    lead = Fact("pass-fails" if guilty else "codegen-fails", is_crash=kind == "crash")
    return Verdict(kind, (lead, Fact("quote", text=error)), guilty, index, reason=error)


def typed_name(steps: Sequence[StepRecord], verdict: Verdict) -> str | None:
    """Return the guilty pass by the name that the user gave. TVM's label may be that of another pass."""
    action = steps[action_start(steps, verdict.step or 0)].action
    if action is None or action.kind != "pass":
        return verdict.guilty
    name = parse_passes(action.text)[0].name.rpartition("transform.")[2]
    is_pipeline = name.rpartition(".")[2][:1].islower()
    return verdict.guilty if is_pipeline else name


def _is_whole(timeline: Timeline, index: int) -> bool:
    """An atom that is no pipeline answers for the passes inside it."""
    return not timeline.is_atom(index + 1)


def _timeout(timeline: Timeline, running: int) -> Verdict:
    steps = timeline.steps

    def size(module: Module) -> int:
        return sum(len(timeline.analyses.archive.script(entry.function).text) for entry in module.entries)

    sizes = [(index, size(steps[index].before), size(steps[index].result)) for index in timeline.atoms()]
    blown = next(((i, b, a) for i, b, a in sizes if a > BLOW_UP_SIZE and a > BLOW_UP_FACTOR * b), None)
    name, facts = steps[running].name, [Fact("quote", text=str(steps[running].error))]
    index = blown[0] if blown else running
    if blown:
        facts.append(Fact("blown-up", running=name, before=blown[1], after=blown[2]))
    else:
        facts.append(Fact("codegen-timeout" if name == CODEGEN else "pass-timeout"))
    verdict = Verdict(
        "timeout", tuple(facts), None if steps[index].name == CODEGEN else steps[index].name, index
    )
    module = steps[running].before
    kernels = [entry for entry in module.entries if entry.kind == "tir"]
    if not kernels or (module.has_relax and not known_passes.has(name, Trait.SCHEDULES) and name != CODEGEN):
        return verdict
    largest = max(kernels, key=lambda entry: len(timeline.analyses.archive.script(entry.function).text))
    at = max(n for n in timeline.atoms() if n == 0 or (n < running and steps[n].result.has_relax))
    return at_kernel(verdict.adding(Fact("largest-kernel")), timeline, at, primfunc_of(largest.name))
