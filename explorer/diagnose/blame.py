"""The earliest fault that a trace itself shows: ill-formed IR, an error, a crash or a time-out."""

from explorer.analysis.lenses import soundness
from explorer.analysis.lenses.vocabulary import LensContext
from explorer.analysis.timeline import Timeline
from explorer.compiler.invocations import CODEGEN
from explorer.diagnose.verdict import Verdict
from explorer.model.trace import Module, ancestors

BLOW_UP_FACTOR = 20
BLOW_UP_SIZE = 200_000


def earliest_fault(timeline: Timeline, cause: str | None) -> Verdict | None:
    """`cause` says how the worker was lost, if it was."""
    steps = timeline.steps
    for index in timeline.atoms():
        step = steps[index]
        if step.after and step.after.has_relax and (index == 0 or step.changed):
            for found in soundness.of_module(LensContext(timeline, index, step.after)):
                lead = (
                    f"{step.name} makes the IR ill-formed."
                    if index
                    else "No pass is to blame: the input is at fault."
                )
                problem = timeline.analyses.archive.problem(step.after.id)
                return Verdict(
                    "ill-formed",
                    f"{lead} {found.message}",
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
    if step.name == CODEGEN:
        return Verdict(
            kind, f"Code generation fails, after every pass has run. {error}", None, index, reason=error
        )
    return Verdict(
        kind,
        f"{step.name} {'crashes' if kind == 'crash' else 'fails'}. {error}",
        step.name,
        index,
        reason=error,
    )


def _is_whole(timeline: Timeline, index: int) -> bool:
    """An atom that is no pipeline answers for the passes inside it."""
    return not timeline.is_atom(index + 1)


def _timeout(timeline: Timeline, running: int) -> Verdict:
    steps = timeline.steps

    def size(module: Module) -> int:
        return sum(len(timeline.analyses.archive.script(entry.function).text) for entry in module.entries)

    sizes = [(index, size(steps[index].before), size(steps[index].result)) for index in timeline.atoms()]
    blown = next(((i, b, a) for i, b, a in sizes if a > BLOW_UP_SIZE and a > BLOW_UP_FACTOR * b), None)
    name, error = steps[running].name, str(steps[running].error)
    if blown:
        index, before, after = blown
        message = (
            f"{error} The time ran out in {name}, but {steps[index].name} blew the "
            f"IR up, from {before:,} characters to {after:,}."
        )
        return Verdict("timeout", message, steps[index].name, index)
    if name == CODEGEN:
        return Verdict(
            "timeout", f"{error} No pass is to blame: the time ran out in code generation.", None, running
        )
    return Verdict("timeout", f"{error} The time ran out in {name}.", name, running)
