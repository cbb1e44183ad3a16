"""The forms that each kernel takes in a build, from its first to the one that code is generated from."""

import re
from dataclasses import dataclass

from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History
from explorer.compiler.invocations import is_legalized
from explorer.diagnose.verdict import StepModule
from explorer.model import known_passes
from explorer.model.trace import FunctionId
from explorer.running.launch import request_at
from explorer.worker import Monitor

CALLED = re.compile(r'(\w+)(?:\(|", )')
NOT_THE_BODY = re.compile(r"^(?:@| +T\.func_attr\().*\n", re.MULTILINE)


@dataclass(frozen=True)
class KernelVersion:
    """The text of a kernel after `step`, and of the functions that it calls.

    Once it `is_bound` to its target, its tensors are in that target's memory.
    """

    step: int
    texts: dict[str, str]
    is_bound: bool = False
    has_barriers: bool = False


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
            if not last or version.texts != last.texts or version.has_barriers != last.has_barriers:
                found.append(version)
        return found

    def _first(self, name: str) -> int:
        """A pass that rewrites a kernel along with the Relax that calls it may change what it has to do."""
        steps, text = self._timeline.steps, self._timeline.analyses.archive.script
        first = self.last_whole
        for index in (at for at in reversed(self._states) if at < self.last_whole):
            old, new = self._states[index].get(name), self._states[first][name]
            if old is None:
                break
            callers = [
                {e.function for e in steps[at].result.entries if e.kind == "relax"} for at in (index, first)
            ]
            bodies = (NOT_THE_BODY.sub("", text(each).text) for each in {old, new})
            if callers[0] != callers[1] and len({*bodies}) > 1:
                break
            first = index
        return first

    def _at(self, name: str, index: int) -> KernelVersion:
        state, texts, pending = self._states[index], {}, [name]
        while pending:
            if (current := pending.pop()) in state and current not in texts:
                texts[current] = self._timeline.analyses.archive.script(state[current]).text
                pending += {*CALLED.findall(texts[current])}
        return KernelVersion(index, texts, index >= self._bound, index >= self._synchronised)


def step_module(history: History, index: int, monitor: Monitor) -> StepModule:
    request = request_at(history, history.branch, index, monitor)
    return StepModule(request.source, request.unscheduled, is_legalized(history.branch.steps, index))
