"""One line on what a file holds, for whoever is about to attach it to a bug report."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from explorer.model.trace import Branch, modules_in

if TYPE_CHECKING:
    from explorer.diagnose.reduce.reproducer import Reproducer


def trace_holds(branches: Iterable[Branch], with_weights: bool = False) -> str:
    """Describe a trace file or a report of these branches."""
    branches = list(branches)
    steps = [step for branch in branches for step in branch.steps]
    origins = (origin for module in modules_in(branches) for row in module.origins for origin in row.origins)
    optional = {
        "lines of your source without their comments": any(each.code for each in origins),
        "your schedules and kernel edits": any(
            step.action.kind in ("schedule", "kernel") for step in steps if step.action
        ),
        "error messages": any(step.error for step in steps),
        "what your passes printed": any(step.log for step in steps),
        "the model's weights": with_weights,
    }
    *others, last = ["the IR after each pass", *(text for text, holds in optional.items() if holds)]
    held = f"{', '.join(others)} and {last}" if others else last
    return f"It holds {held}, but no {'' if with_weights else 'weights, '}inputs or absolute paths."


def reproducer_holds(reproducer: "Reproducer", data_path: str) -> str:
    """Describe what `reduce` wrote. `data_path` is the file beside the script."""
    if not reproducer.real:
        return "It holds the reduced model, with generated numbers in the place of any inputs and weights."
    *others, last = reproducer.real
    real = f"{', '.join(others)} and {last}" if others else last
    if not reproducer.data:
        return f"It holds the reduced model with some of your real {real}, since the fault needs them."
    return (
        f"It holds the reduced model without your data. The fault needs some of your real {real}, "
        f"which the script reads from {data_path}: share that file only if you may."
    )
