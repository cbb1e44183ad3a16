"""Simulates the first and the last form of each kernel on the arguments that the model really gives it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.analysis.kernels.reading import read_kernel
from explorer.devices import hosted
from explorer.diagnose.findings import Coverage, KernelFault
from explorer.diagnose.versions import KernelVersion
from explorer.model.errors import RunError
from explorer.running import tolerance
from explorer.simulator.functions import (
    SimulatedKernel,
    buffer_names,
    copied,
    is_host_function,
    parameter_names,
)
from explorer.simulator.results import Conditions, KernelFailure, Simulated, TensorArgument
from explorer.worker import Monitor

COARSE_FLOAT = re.compile(r"\bb?float16(?=\b|x)")
ANY_FLOAT = re.compile(r"\bb?float\d+\w*?(?=\b|x)")
# A result may be this many times as far from the exact one as the reference's own rounding puts that.
ROUNDING_MARGIN = 4
BLAME_FACTOR = 4


@dataclass
class Trial:
    """One form of a kernel, run on copies of a call's arguments."""

    args: list[Any]
    found: Simulated

    @property
    def tensors(self) -> list[TensorArgument]:
        return [each for each in self.args if isinstance(each, TensorArgument)]


class KernelSubject:
    """One kernel, and the call of it that was last looked at."""

    def __init__(self, name: str, first: KernelVersion, gpu: str | None) -> None:
        function = read_kernel(first.texts[name])
        self.name, self.first, self.names = name, first, parameter_names(function)
        self._gpu, self._buffers = None if is_host_function(function) else gpu, buffer_names(function)
        self._tolerance = tolerance.tolerance_for(ANY_FLOAT.findall(first.texts[name]))
        self._kernels: dict[int, SimulatedKernel] = {}
        self.given: list[Any] = []
        self.allowance = Conditions()

    def run(self, version: KernelVersion, given: Sequence[Any] | None = None) -> Trial:
        if version.step not in self._kernels:
            functions = {name: read_kernel(text) for name, text in version.texts.items()}
            self._kernels[version.step] = SimulatedKernel(self.name, functions, self._buffers)
        gpu = self._gpu if version.is_bound else None
        conditions = replace(self.allowance, gpu=gpu, implied_barriers=not version.has_barriers)
        args = copied(self.given if given is None else given)
        return Trial(args, self._kernels[version.step].run(args, conditions))

    def difference(self, reference: Trial, other: Trial) -> str | None:
        """None if there was no number that both had worked out, and empty if they agree."""
        compared = not reference.tensors
        if compared and reference.found.result != other.found.result:
            return f"it returns {other.found.result}, not {reference.found.result}"
        given = [each for each in self.given if isinstance(each, TensorArgument)]
        for at, (before, want, got) in enumerate(zip(given, reference.tensors, other.tensors, strict=True)):
            known, has = (
                np.broadcast_to(True if t.defined is None else t.defined, t.array.shape) for t in (want, got)
            )
            if not other.found.sampled and (missing := known & ~has).any():
                return f"it leaves {want.name}{np.argwhere(missing)[0].tolist()} unwritten"
            if not want.array.size or _same(before, want) & _same(before, got):
                compared |= not (reference.found.sampled or other.found.sampled)
                continue
            both = known & has
            compared |= bool(both.any())
            expected, actual = (
                np.where(both, each.array, np.zeros((), each.array.dtype)) for each in (want, got)
            )
            reason = tolerance.compare([expected], [actual], self._tolerance).reason
            if reason and not self._is_rounding(at, both, expected, actual):
                return f"in `{want.name}`, {reason}"
        return "" if compared else None

    def _is_rounding(self, at: int, where: Any, expected: Any, actual: Any) -> bool:
        """A long sum in 16 bits is far off in any order. So both are held against the sum in 32."""
        text = self.first.texts[self.name]
        if not COARSE_FLOAT.search(text) or "reinterpret" in text or "float" not in expected.dtype.name:
            return False
        wide = [
            replace(each, array=each.array.astype(np.float32))
            if isinstance(each, TensorArgument) and COARSE_FLOAT.match(each.array.dtype.name)
            else each
            for each in self.given
        ]
        exact = self.run(KernelVersion(-1, {self.name: COARSE_FLOAT.sub("float32", text)}), wide).tensors[at]
        where = where & (True if exact.defined is None else exact.defined)
        own, others = (np.abs(each.astype(np.float64) - exact.array)[where] for each in (expected, actual))
        return bool(where.any() and others.max() <= ROUNDING_MARGIN * own.max())


def _same(first: TensorArgument, second: TensorArgument) -> bool:
    return np.array_equal(first.array.reshape(-1).view(np.uint8), second.array.reshape(-1).view(np.uint8))


class FaultFound(RunError):
    """It ends the run before the kernel at fault can harm the process."""


class Examination:
    """A hook for a VM on the CPU. With `is_real`, the kernels that this VM runs are those of the build."""

    def __init__(
        self, ends: Mapping[str, Sequence[KernelVersion]], gpu: str | None, is_real: bool, monitor: Monitor
    ) -> None:
        self._ends, self._gpu, self._is_real, self.monitor = ends, gpu, is_real, monitor
        self._subjects: dict[str, KernelSubject] = {}
        self._unwritten, self._budget = hosted.Unwritten(), hosted.Budget(len(ends))
        self._trials: list[Trial] = []
        self.coverage = Coverage()
        self.fault: KernelFault | None = None

    def __call__(self, name: str, before: bool, result: Any, args: Sequence[Any]) -> None:
        if name not in self._ends:
            self._unwritten.observe(name, before, result, args)
            return
        self.fault = self._before(name, args) if before else self._after(name, result, args)
        if self.fault:
            raise FaultFound

    def _before(self, name: str, args: Sequence[Any]) -> KernelFault | None:
        self._trials, signature = [], hosted.signature_of(name, args)
        self.coverage.calls += 1
        if (allowance := self._budget.allowance(signature)) is None:
            return None
        self.coverage.simulated += 1
        self.monitor.progress(f"Simulating {name}")
        if name not in self._subjects:
            self._subjects[name] = KernelSubject(name, self._ends[name][0], self._gpu)
        subject = self._subjects[name]
        subject.given, subject.allowance = (
            copied(self._unwritten.arguments(subject.names, args)),
            allowance,
        )
        try:
            for version in self._ends[name]:
                self._trials.append(trial := subject.run(version))
                is_first = len(self._trials) == 1
                # A barrier that lowering adds may yet order what races in the first form.
                if hazards := [each for each in trial.found.hazards if not is_first or each.kind != "race"]:
                    return KernelFault(name, "first" if is_first else "last", hazards[0])
        except RunError as error:
            if isinstance(error, KernelFailure) and self._trials and not self._is_real:
                return KernelFault(name, "last", difference=str(error))
            self.coverage.unchecked[name] = hosted.explain(name, error)
        whole = len(self._trials) == len(self._ends[name])
        self._budget.spend(
            signature, sum(each.found.work for each in self._trials) if whole else hosted.BUDGET / 8
        )
        if any(each.found.sampled for each in self._trials):
            self.coverage.sampled[name] = None
        return self._compare(subject, self._trials[0], self._trials[1], "last") if self._trials[1:] else None

    def _after(self, name: str, result: Any, args: Sequence[Any]) -> KernelFault | None:
        if not self._trials or self._trials[0].found.sampled:
            self._unwritten.observe("", False, None, args)
        else:
            self._unwritten.note(args, self._trials[0].args)
        if not self._trials:
            return None
        subject, first, last = self._subjects[name], self._trials[0], self._trials[-1]
        native = Trial(hosted.Unwritten().arguments(subject.names, args), Simulated(result, (), (), 0, False))
        if self._is_real:
            return self._compare(subject, first, native, "native")
        if first is not last and first.found.sampled:  # Two samples need not overlap, and the CPU has it all.
            self._trials[0] = native
            return self._compare(
                subject, native, replace(last, found=replace(last.found, sampled=True)), "last"
            )
        return None

    def _compare(
        self, subject: KernelSubject, reference: Trial, other: Trial, where: str
    ) -> KernelFault | None:
        name, unchecked = subject.name, self.coverage.unchecked
        difference = None if reference.found.hazards else subject.difference(reference, other)
        if difference is not None:
            self.coverage.compared.add(name)
            if where == "native" or len(self._trials) > 1:
                unchecked.pop(name, None)
        elif name not in self.coverage.compared:
            unchecked.setdefault(name, f"{name} showed no hazard, but its result could not be compared.")
        return KernelFault(name, where, difference=difference) if difference else None

    def first_bad(self, versions: list[KernelVersion]) -> tuple[int, KernelFault, bool] | None:
        """Back from the end, since a fault that a later pass repairs is not the one that was seen."""
        assert self.fault is not None
        subject, reference = self._subjects[self.fault.kernel], self._trials[0]
        usual = subject.allowance
        subject.allowance = Conditions(
            allowance=usual.allowance * BLAME_FACTOR, limit=usual.limit * BLAME_FACTOR
        )
        found, sure = None, True
        for position in reversed(range(len(versions))):
            self.monitor.progress(f"Simulating {subject.name} after step {versions[position].step}")
            try:
                trial = subject.run(versions[position])
                hazard = next(iter(trial.found.hazards), None)
                difference = "" if hazard else subject.difference(reference, trial)
            except KernelFailure as failure:
                hazard, difference = None, str(failure)
            except RunError:
                hazard, difference = None, None
            if hazard or difference:
                found, sure = (position, KernelFault(subject.name, "last", hazard, difference or "")), True
            elif difference is None:
                sure = False
            else:
                break
        return (*found, sure) if found else None
