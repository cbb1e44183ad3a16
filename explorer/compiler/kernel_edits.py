"""Where in a branch a kernel gets its schedule, and what has to run again once it is given another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from explorer.compiler.invocations import Invocation, action_start, invocations_to, whole_schedule
from explorer.compiler.options import with_disabled
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.known_passes import Trait
from explorer.model.trace import Action, Module, StepRecord, ancestors, subtree_end

KERNEL_ACTIONS = ("schedule", "kernel")


@dataclass(frozen=True)
class FoundSchedule:
    """`code` is empty if the pass applied nothing. `about` says who chose it, or why there is none."""

    code: str
    about: str


@dataclass(frozen=True)
class ScheduleQuestion:
    """What did a pass do to a kernel? The invocations make the two modules again, if they were lost."""

    kernel: str
    pass_name: str
    target: str | None
    before: Module
    after: Module
    to_before: Sequence[Invocation] = ()
    to_after: Sequence[Invocation] = ()


def question_at(steps: Sequence[StepRecord], index: int, kernel: str) -> ScheduleQuestion:
    step, action = steps[index], steps[action_start(steps, index)].action
    if not known_passes.has(step.name, Trait.SCHEDULES) or step.after is None:
        raise InputError(
            f"{step.name} scheduled no kernel. Ask {known_passes.DLIGHT} or {known_passes.APPLY_DATABASE}."
        )
    ways = (invocations_to(steps, at) for at in (step_before(steps, index), index))
    return ScheduleQuestion(
        kernel, step.name, action.target if action else None, step.before, step.after, *ways
    )


@dataclass(frozen=True)
class EditSite:
    """An edit starts from the step `base`.

    It takes the place of the user's `own`, which begins at step `first`, or of what step `scheduler` did.
    """

    base: int
    own: Action | None = None
    first: int | None = None
    scheduler: int | None = None


def step_before(steps: Sequence[StepRecord], index: int) -> int:
    """The one that left what step `index` received."""
    made = (
        at
        for at in range(index - 1, -1, -1)
        if steps[at].after == steps[index].before and subtree_end(steps, at) <= index
    )
    action = steps[action_start(steps, index)].action
    last = next(made, action.base if action else 0)
    around = (at for at in ancestors(steps, last) if subtree_end(steps, at) <= index)
    return next((at for at in around if steps[at].after == steps[last].after), last)


def site_of(steps: Sequence[StepRecord], atoms: Sequence[int], kernel: str) -> EditSite:
    for index in reversed(atoms):
        step, action = steps[index], steps[index].action
        if action and action.kind in KERNEL_ACTIONS and action.text in (kernel, ""):
            own = whole_schedule(steps, index) if action.kind == "schedule" else action
            return EditSite(action.base, own, index)
        old, new = step.before.entry(kernel), step.result.entry(kernel)
        if known_passes.has(step.name, Trait.SCHEDULES) and old and new and old.function != new.function:
            return EditSite(step_before(steps, index), scheduler=index)
    for index in atoms:
        if (entry := steps[index].result.entry(kernel)) and entry.kind == "tir":
            return EditSite(index)
    raise InputError(f"This branch has no kernel named {kernel}.")


def options_after(steps: Sequence[StepRecord], atoms: Sequence[int], base: int) -> str:
    """For finishing a pipeline from inside it. What it has run, and would not run again, is disabled."""
    start = action_start(steps, base)
    action, end = steps[start].action, subtree_end(steps, start)
    if action is None or not start < base < end:
        return action.options if action else "{}"
    behind, ahead = (
        [steps[at].name for at in atoms if low < at <= high] for low, high in ((start, base), (base, end - 1))
    )
    return with_disabled(action.options, dict.fromkeys(name for name in behind if name not in ahead))


def actions_after(steps: Sequence[StepRecord], site: EditSite, options: str) -> list[Action]:
    """The rest of the branch, without the edit that is being replaced."""
    whole = invocations_to(steps, len(steps) - 1, whole=True)
    done = invocations_to(steps, site.base)
    is_inside = bool(done and done[-1].path)
    later = [
        each.action
        for each in whole[len(done) - is_inside :]
        if not each.path
        and not (site.own and (each.action.kind, each.action.text) == (site.own.kind, site.own.text))
    ]
    return [replace(each, options=options) if is_inside else each for each in later]
