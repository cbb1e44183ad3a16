"""The forms that each kernel takes in a build, and what simulating them may find."""

from dataclasses import dataclass, field

from explorer.analysis.kernels.effects import names_in
from explorer.analysis.timeline import Timeline
from explorer.diagnose.layouts import layout_at
from explorer.model import known_passes, tir
from explorer.model.trace import FunctionId
from explorer.simulator.results import Hazard


@dataclass(frozen=True)
class KernelVersion:
    """A kernel after `step`, with the functions that it calls.

    Once it `is_bound` to its target, its tensors are in that target's memory.
    """

    step: int
    functions: dict[str, tir.PrimFunc]
    is_bound: bool = False
    has_barriers: bool = False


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
    has_cache: bool = False


class KernelVersions:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline, steps = timeline, timeline.steps
        self._states: dict[int, dict[str, FunctionId]] = {}
        atoms, held, forked = timeline.atoms(), dict[str, FunctionId](), False
        self._bound, self._synchronised = (
            max((at for at in atoms if steps[at].name == name), default=len(steps))
            for name in (known_passes.BIND_TARGET, known_passes.THREAD_SYNC)
        )
        for index in atoms:
            # From the first filter on, host and device functions go their own ways.
            forked |= steps[index].name == known_passes.FILTER and index > self._bound
            present = {each.name: each.function for each in steps[index].result.entries if each.kind == "tir"}
            held = self._states[index] = held | present if forked else present
        self.last_whole = max(at for at in atoms if at < self._bound and (at == 0 or steps[at].changed))

    def ends(self) -> dict[str, list[KernelVersion]]:
        """The first and the last form of each kernel that is built."""
        last = max(self._states)
        built = (name for name in self._states[self.last_whole] if name in self._states[last])
        return {name: [self._at(name, self._first(name)), self._at(name, last)] for name in built}

    def all(self, name: str) -> list[KernelVersion]:
        """Those that differ from the one before."""
        first, found = self._first(name), list[KernelVersion]()
        for version in (self._at(name, index) for index in self._states if index >= first):
            last = found[-1] if found else None
            if not last or _texts(version) != _texts(last) or version.has_barriers != last.has_barriers:
                found.append(version)
        return found

    def _first(self, name: str) -> int:
        """A pass that rewrites a kernel along with the Relax that calls it may change what it has to do.

        So does a schedule that changes the layout of a parameter.
        """
        steps, read = self._timeline.steps, self._timeline.analyses.prim_func
        first = self.last_whole
        for index in (at for at in reversed(self._states) if at < self.last_whole):
            old, new = self._states[index].get(name), self._states[first][name]
            if old is None:
                break
            callers = [
                {e.function for e in steps[at].result.entries if e.kind == "relax"} for at in (index, first)
            ]
            if layout_at(self._timeline, first) or (callers[0] != callers[1] and read(old) != read(new)):
                break
            first = index
        return first

    def _at(self, name: str, index: int) -> KernelVersion:
        state, functions, pending = self._states[index], {}, [name]
        while pending:
            if (current := pending.pop()) in state and current not in functions:
                functions[current] = self._timeline.analyses.prim_func(state[current])
                pending += names_in(functions[current])
        return KernelVersion(index, functions, index >= self._bound, index >= self._synchronised)


def _texts(version: KernelVersion) -> dict[str, tuple[str, ...]]:
    return {name: each.lines for name, each in version.functions.items()}
