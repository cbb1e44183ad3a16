"""Ties a failed pass or a failed code generation to a binding or a kernel."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

from explorer.analysis.lineage import Lineages
from explorer.analysis.relax.notation import title
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History
from explorer.compiler.invocations import CODEGEN, action_start
from explorer.diagnose.verdict import Fact, Verdict
from explorer.execution.spec import runnable_step
from explorer.model import known_passes
from explorer.model.errors import InputError, RunError
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.diagnose import narrowing
else:
    narrowing = Jobs("explorer.diagnose.narrowing")


def locate(verdict: Verdict, history: History, timeline: Timeline, monitor: Monitor) -> Verdict:
    """Tries the failing step again on parts of its input. The verdict stands if that tells nothing."""
    steps, index = timeline.steps, verdict.step
    assert index is not None
    action = steps[action_start(steps, index)].action
    if action is None or action.kind == "object":
        return verdict
    step = steps[index]
    monitor.progress(f"Narrowing down what {step.name} fails on")
    again = action if step.action and action.kind == "pass" else replace(action, kind="pass", text=step.name)
    with contextlib.suppress(InputError, RunError):
        in_build = step.name == CODEGEN or not step.before.has_relax
        if in_build or step.name == known_passes.DLIGHT:
            at = runnable_step(history.branch, index)
            source = history.export(history.branch, at, monitor, only_tir=True)
            attempt = replace(action, text="none") if in_build and action.kind == "build" else again
            if kernel := narrowing.failing_kernel(monitor, source, attempt):
                return at_kernel(verdict, timeline, at, kernel)
        if step.before.has_relax and not in_build:
            source = history.export(history.branch, index, monitor)
            if found := narrowing.failing_binding(monitor, source, again, verdict.reason):
                function = timeline.analyses.tables(step.before)[found[0]].function
                binding = [each for block in function.body.blocks for each in block.bindings][found[1]]
                name = binding.variable.name
                fact = Fact("fails-with", binding=name, operator=title(binding.value), function=found[0])
                return verdict.adding(fact, function=found[0], variable=binding.variable.id, binding=name)
    return verdict


def at_kernel(
    verdict: Verdict, timeline: Timeline, index: int, kernel: str, named: bool = False, suspect: str = ""
) -> Verdict:
    """Names the kernel, unless it is `named`, and its source operators.

    The viewer opens on the last one of its first call, or on the operator `suspect` if that call has it.
    """
    place = timeline.place(timeline.steps[index].result)
    lineages = Lineages.of(place[0]) if place else None
    calls = lineages.calls(kernel, place[1]) if lineages and place else []
    sources = lineages.sources_of(calls) if lineages else ()
    if not lineages or not sources:
        return verdict.adding(*[Fact("kernel", kernel=kernel, sources=[])] * (not named), function=kernel)
    operators = [(lineages.name(ref), title(value)) for ref in sources if (value := lineages.value(ref))]
    first_call = lineages.sources_of(calls[:1]) or sources
    suspects = (ref for ref in first_call if (value := lineages.value(ref)) and title(value) == suspect)
    last = next(suspects, first_call[-1])
    return verdict.adding(
        Fact("kernel", kernel=kernel, sources=operators),
        step=verdict.step if verdict.guilty else 0,
        in_input=True,
        function=last.function,
        variable=last.variable,
        binding=lineages.name(last),
    )
