"""What to compile and what to call it with, as plain data that can be sent to a worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from explorer.compiler.history import History
from explorer.compiler.invocations import action_start, invocations_to, is_legalized
from explorer.compiler.kernel_edits import step_before
from explorer.compiler.loadable import Loadable
from explorer.compiler.options import with_disabled
from explorer.model import known_passes
from explorer.model.known_passes import Trait
from explorer.model.trace import Branch, subtree_end
from explorer.worker import Monitor

if TYPE_CHECKING:
    from explorer.execution.inputs.driver import Driver
    from explorer.frontends.source import Source


@dataclass(frozen=True)
class BuildSpec:
    """`unscheduled` holds the same kernels from before they were scheduled for a GPU, for a CPU to run.

    That GPU's target is `scheduled_for`. On another kind, a kernel whose schedule does not suit is scheduled
    afresh. `most_threads` is what the device allows a block, where that is more than its target says.

    With no `target` it is built for its device's own. Unless it is `optimized`, only the passes that the VM
    cannot do without are run. Without `has_entry` a driver makes the calls, so no function is chosen.
    """

    source: Loadable
    unscheduled: Loadable | None = None
    target: str | None = None
    options: str = "{}"
    function: str | None = None
    optimized: bool = True
    legalized: bool = False
    has_entry: bool = True
    scheduled_for: str | None = None
    most_threads: int = 0


@dataclass(frozen=True)
class Inputs:
    """The arrays that the user has `given`, and how to generate the rest. A `driver` replaces all that.

    `style` is one of `inputs.arguments.STYLES`, for all the generated inputs but those named `unstyled`.
    """

    given: Any = None
    dims: dict[str, int] = field(default_factory=dict)
    driver: Driver | None = None
    style: str = "usual"
    unstyled: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunRequest:
    """`whole` names the values whose arrays are wanted. `model` is the framework's file, to time too."""

    spec: BuildSpec
    inputs: Inputs = field(default_factory=Inputs)
    device: str = "auto"
    compare: bool = True
    profile: bool = True
    values: bool = False
    roofline: bool = False
    cuda_graph: bool = False
    sweep: tuple[str, tuple[int, ...]] | None = None
    whole: tuple[str, ...] = ()
    model: Source | None = None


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


def spec_at(history: History, branch: Branch, index: int, monitor: Monitor | None) -> BuildSpec:
    """Return the spec for the module at a step. With no `monitor` it only names the engine's own modules."""
    steps, here = branch.steps, branch.steps[index].result

    def source(at: int, only_tir: bool) -> Loadable:
        if monitor:
            return history.export(branch, at, monitor, only_tir)
        return history.live("be checked").hold(steps[at].result, invocations_to(steps, at))

    reached = max(at for at, step in enumerate(steps) if at == index or step.after == here)
    kinds = [step.action and step.action.kind for step in steps]
    edited = max((at for at in range(reached + 1) if kinds[at] == "kernel"), default=0)
    scheduling = (
        at
        for at in range(edited, reached + 1)
        if kinds[at] == "schedule" or known_passes.has(steps[at].name, Trait.SCHEDULES)
    )
    earlier = next((step_before(steps, at) for at in scheduling), None)
    action = steps[action_start(steps, index)].action
    options = action.options if action else "{}"
    captured = (step for step in steps[action_start(steps, index) : index + 1] if step.changed)
    if any(step.name == known_passes.CAPTURE_CUDA_GRAPHS for step in captured):
        options = with_disabled(options, [known_passes.CAPTURE_CUDA_GRAPHS])  # It would nest the captures.
    unscheduled = None if earlier is None else source(earlier, True)
    targets = (step.action.target for step in reversed(steps[: reached + 1]) if step.action)
    return BuildSpec(
        source(index, False),
        unscheduled,
        options=options,
        legalized=is_legalized(steps, index),
        scheduled_for=next(filter(None, targets), None) if unscheduled else None,
    )
