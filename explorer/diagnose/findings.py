"""What simulating a build's kernels found, and the verdict that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from explorer.analysis.timeline import Timeline
from explorer.diagnose.locate import at_kernel
from explorer.diagnose.verdict import Verdict
from explorer.diagnose.versions import KernelVersion, KernelVersions
from explorer.simulator.results import Hazard

MOST_NAMED = 4


@dataclass(frozen=True)
class KernelFault:
    """A `hazard`, or else the `difference` from the result of the kernel's first form.

    `where` is first, last, or native for the code that was generated.
    """

    kernel: str
    where: str
    hazard: Hazard | None = None
    difference: str = ""


@dataclass
class Coverage:
    """`unchecked` says, for each kernel whose result was not compared, why not."""

    calls: int = 0
    simulated: int = 0
    compared: set[str] = field(default_factory=set)
    sampled: dict[str, None] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)

    def describe(self) -> str:
        count = len(self.compared)
        parts = [
            f"On the simulator, {'its kernel has' if count == 1 else f'{count} kernels have'} no hazard, and "
            f"{'gives' if count == 1 else 'give'} the same result after the last pass as before the first."
        ] * bool(count)
        if self.simulated < self.calls:
            parts.append(
                f"The budget allowed {self.simulated} of {self.calls} calls, one at least for each shape."
            )
        if self.sampled:
            parts.append(f"Of {_listed([*self.sampled], ', ')}, only a sample was simulated.")
        if self.unchecked:
            parts.insert(0, f"Not everything was checked. {_listed([*self.unchecked.values()], ' ')}")
        return " ".join(parts)


def _listed(items: list[str], separator: str) -> str:
    more = len(items[MOST_NAMED:])
    return separator.join(items[:MOST_NAMED]) + f" (and {more} more)" * bool(more)


# Gives the first of the versions from which on all are at fault, with its fault, and whether that is sure.
FirstBad = Callable[[list[KernelVersion]], tuple[int, KernelFault, bool] | None]


def kernel_verdict(
    fault: KernelFault, timeline: Timeline, versions: KernelVersions, first_bad: FirstBad
) -> Verdict:
    forms = versions.all(fault.kernel)
    found = (0, fault, True) if fault.where == "first" else first_bad(forms)
    position, shown, sure = found or (len(forms) - 1, fault, False)
    hazard = shown.hazard or fault.hazard
    kind, step = "hazard" if hazard else "wrong-result", forms[position].step
    what = hazard.message if hazard else f"The result of {fault.kernel} is wrong: {shown.difference}."
    name: str | None = timeline.steps[step].name
    against = "" if hazard else " That is against the kernel as it first was, on the simulator."
    if found is None:
        name, lead = None, "No pass could be blamed, and the fault may be in code generation."
    elif position == 0 or (hazard and hazard.kind == "host-access" and not forms[position - 1].is_bound):
        name, lead = None, "No pass is to blame."
    else:
        doubt = "" if sure else ", or a pass before it that could not be simulated,"
        lead = f"{name}{doubt} {'brings in a hazard' if hazard else 'changes what a kernel computes'}."
    reason = f"{hazard.kind} {hazard.buffer}" if hazard else ""
    verdict = Verdict(
        kind,
        f"{lead} {what}{against}",
        name,
        step,
        stage="kernel",
        reason=reason,
        compared_with=("simulator",),
    )
    return at_kernel(verdict, timeline, versions.last_whole, fault.kernel, named=True)
