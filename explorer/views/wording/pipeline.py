"""What each step of a branch is called, what it is for, and which phase of the pipeline it is in."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.analysis.timeline import Timeline, is_pipeline
from explorer.compiler.invocations import CODEGEN, action_start
from explorer.model import known_passes
from explorer.model.known_passes import Trait
from explorer.model.known_primitives import PRIMITIVES
from explorer.model.trace import StepRecord, ancestors, subtree_end
from explorer.views.wording.primitives import describe_schedule

GRAPH, MEMORY, KERNELS = "Operators to kernels", "Memory and the VM", "Lowering kernels"
HOST, DEVICE = "Host code", "Device code"
UNNAMED = (known_passes.PIPELINE, known_passes.SEQUENTIAL)
GROUPS = {
    "Relax": "Lowers the graph of operators to kernels and a program for TVM's virtual machine.",
    "Relax passes": "Runs the passes that work on the graph.",
    "Kernels": "Lowers each kernel's loops to a form that code can be generated from.",
    "Kernel passes": "Runs the passes that work on kernels.",
    HOST: "Prepares the functions that run on the CPU for code generation.",
    DEVICE: "Prepares the functions that run on the GPU for code generation.",
}
OF_ACTIONS = {"kernel": "Replaces a kernel with your TIR.", "schedule": "Applies a schedule to a kernel."}


class StepWords(NamedTuple):
    label: str
    purpose: str | None
    phase: str


def describe_steps(timeline: Timeline) -> list[StepWords]:
    steps = timeline.steps
    found = [StepWords(steps[0].name, "The module as it was loaded, before any pass.", "Your model")]
    while (start := len(found)) < len(steps):
        end = next((at for at in range(start + 1, len(steps)) if steps[at].action), len(steps))
        own = steps[start:end]
        if all(step.code for step in own):
            described = describe_schedule((step.name, step.code or "") for step in own)
            for step, (label, group) in zip(own, described, strict=True):
                known = PRIMITIVES.get(step.name)
                found.append(StepWords(label, known.purpose if known else None, group))
        else:
            found += _of_passes(timeline, start, end)
    return found


def _of_passes(timeline: Timeline, start: int, end: int) -> list[StepWords]:
    """The steps of one action. A pipeline is in the phase that it starts with."""
    steps, first = timeline.steps, timeline.steps[start]
    kind, text = (first.action.kind, first.action.text) if first.action else ("", "")
    is_tvms = (
        kind == "build"
        or (kind == "pass" and text.removesuffix("()") in known_passes.NAMED_PIPELINES)
        or (kind == "recorded" and (first.name == known_passes.PIPELINE or not first.before.has_relax))
    )
    found, phase = [], GRAPH if is_tvms else "Your edit" if kind == "kernel" else "Your passes"
    for index in range(start, end):
        step, label = steps[index], _label(steps, index)
        purpose = OF_ACTIONS.get(kind) or known_passes.purpose(step.name)
        if is_pipeline(steps, index):
            purpose = (is_tvms and GROUPS.get(label)) or purpose or "Runs several passes, one after another."
        if kind == "build" and step.name == CODEGEN:
            purpose, phase = "Turns the lowered functions into code for the target.", "Generating code"
        elif is_tvms and not step.before.has_relax:
            phase = label if label in (HOST, DEVICE) else phase if phase in (HOST, DEVICE) else KERNELS
        elif is_tvms and timeline.is_atom(index) and known_passes.has(step.name, Trait.FOR_THE_VM):
            phase = MEMORY
        found.append(StepWords(label, purpose, phase))
    return found


def _label(steps: Sequence[StepRecord], index: int) -> str:
    """TVM leaves its groups of passes unnamed, so they go by what they work on."""
    step = steps[index]
    if step.name not in UNNAMED:
        return known_passes.short_name(step.name)
    if any(steps[at].name in UNNAMED for at in ancestors(steps, index)[-1:]):
        return "Relax passes" if step.before.has_relax else "Kernel passes"
    if step.before.has_relax:
        return "Relax"
    if not any(each.name == known_passes.FILTER for each in steps[action_start(steps, index) : index]):
        return "Kernels"
    inner = (each.name for each in steps[index + 1 : subtree_end(steps, index)])
    return HOST if known_passes.LOWER_HOST_CALLS in inner else DEVICE
