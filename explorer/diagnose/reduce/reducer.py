"""Shrinks the passes, the functions, the bindings and the kernels while the same fault remains."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.compiler.history import plan
from explorer.diagnose.case import Case
from explorer.diagnose.reduce.reproducer import CutModel, Reproducer, write_script
from explorer.diagnose.reduce.search import minimise
from explorer.diagnose.reduce.shrinking import smaller_kernels
from explorer.diagnose.verdict import Verdict
from explorer.frontends.registry import frontend_of
from explorer.frontends.source import Source
from explorer.model.errors import InputError, RunError
from explorer.worker import Jobs, Monitor, Worker, WorkerLost

if TYPE_CHECKING:
    from explorer.diagnose.reduce.attempts import Attempts, Outline

ATTEMPTS = "explorer.diagnose.reduce.attempts"
CHECKPOINT_SECONDS = 10


def reduce_import(case: Case, fault: Verdict, message: str, as_model: bool, monitor: Monitor) -> CutModel:
    """Cut a framework's model down.

    The reproducer is a script, or with `as_model` the smaller model itself.
    """
    reducer = isinstance(case.source, Source) and frontend_of(case.source).reducer
    if not reducer:
        raise InputError(
            f"A fault in the import can be reduced only for an ONNX or a PyTorch model. {message}"
        )
    own = Case(case.source, inputs=_pinned(case, fault).inputs, rtol=case.rtol)
    return Jobs(reducer).cut_model(monitor, own, replace(fault, trial=None), message, as_model)


def _pinned(case: Case, fault: Verdict) -> Case:
    """Return the case with the sizes and the inputs that showed the fault."""
    return replace(case, inputs=fault.trial.inputs(case.inputs)) if fault.trial else case


@dataclass(frozen=True)
class Size:
    passes: int
    functions: int
    bindings: int

    def __str__(self) -> str:
        return f"passes: {self.passes}, Relax functions: {self.functions}, bindings: {self.bindings}"


class Reducer:
    """`case` is always the smallest one known to show the fault, so stopping early loses nothing."""

    def __init__(self, case: Case, fault: Verdict, message: str, monitor: Monitor) -> None:
        case, self.fault = _pinned(case, fault), replace(fault, trial=None)
        self.monitor, self._message, self._worker = monitor, message, Worker(ATTEMPTS)
        self._held = self._worker.hold(f"{ATTEMPTS}:Attempts", lambda: (self.fault,))
        self._checkpoint: Callable[[], object] = lambda: None
        self._saved = time.monotonic()
        passes = [action.text for action, _ in plan(case.source, case.passes, None, case.options)]
        source, outline = self._attempts.cut(case.source, "nothing", "", [])
        # Where a pass is to blame, the build without it gives what is expected, and does so for any part.
        needs_expected = fault.guilty is None and "expected" in fault.compared_with
        given = case.inputs.given and self._attempts.named_inputs(replace(case, source=source))
        self.case = replace(
            case,
            inputs=replace(case.inputs, given=given),
            source=source,
            passes=passes,
            expected=case.expected if needs_expected else None,
        )
        self._outline: Outline = outline
        self._real = frozenset(self._attempts.users_arrays(self.case))

    @property
    def _attempts(self) -> Attempts:
        return self._held(self.monitor)

    @property
    def size(self) -> Size:
        functions = self._outline.functions
        return Size(len(self.case.passes), len(functions), sum(count for count, _ in functions.values()))

    @property
    def kernel_lines(self) -> int:
        return sum(
            line[:1] == " " and line.strip()[:1] not in "#"
            for text in self._outline.kernels.values()
            for line in text.splitlines()
        )

    def close(self) -> None:
        self._worker.close()

    def reproducer(self) -> Reproducer:
        material = self._attempts.material(self.case, self._real)
        return write_script(material, self.fault, self._message)

    def run(self, checkpoint: Callable[[], object]) -> None:
        """`checkpoint` is called now and then with a better result, in case the process is killed."""
        self._generate_data(one_by_one=False)
        self._checkpoint = checkpoint
        checkpoint()
        self._shrink_all()
        self._generate_data(one_by_one=True)

    def _generate_data(self, one_by_one: bool) -> None:
        """Replace the user's inputs and weights with generated ones, as far as the fault survives that."""
        if self.case.expected is not None:
            return  # Other data would miss the expected outputs too, and that would be no fault.
        case = self.case
        real = [each for each in self._attempts.users_arrays(case) if each in self._real]

        def holds(kept: list[str]) -> bool:
            replaced = frozenset(real).difference(kept)
            return self._try(self._attempts.with_stand_ins(case, replaced), self._outline)

        if real and not holds([]) and one_by_one:
            minimise(real, holds)

    def _shrink_all(self) -> None:
        previous = None
        while (self.size, self._outline.kernels) != previous:
            previous = self.size, self._outline.kernels
            minimise(
                self.case.passes, lambda passes: self._try(replace(self.case, passes=passes), self._outline)
            )
            self._shrink("functions", "", self._outline.roots)
            if self.case.expected is not None:
                return  # Those outputs belong to the whole module.
            for name in list(self._outline.functions):
                if name in self._outline.functions:
                    self._shrink("bindings", name, list(range(self._outline.functions[name][0])))
            for name in list(self._outline.functions):
                self._drop_parameters(name)
            for name in list(self._outline.kernels):
                self._shrink_kernel(name)

    def _shrink_kernel(self, name: str) -> None:
        """After a success it goes on from the same place among the new text's smaller forms."""
        may_resize, position, tried = (
            not self._outline.functions and not self.case.inputs.given,
            0,
            set[str](),
        )
        while text := self._outline.kernels.get(name):
            smaller = next(itertools.islice(smaller_kernels(text, may_resize), position, None), None)
            if smaller is None:
                return
            is_new = smaller not in tried and smaller != text
            tried.add(smaller)
            position += not (is_new and self._try_cut(self.case.source, "text", name, [smaller]))

    def _shrink(self, kind: str, function: str, items: list[Any]) -> None:
        source = self.case.source
        minimise(items, lambda kept: bool(kept) and self._try_cut(source, kind, function, kept))

    def _drop_parameters(self, function: str) -> None:
        source, unused = self.case.source, self._outline.functions[function][1]

        def holds(kept: list[int]) -> bool:
            return self._try_cut(source, "parameters", function, sorted({*unused} - {*kept}))

        if unused and not holds([]):  # One of them may be all that defines a symbol.
            minimise(unused, holds)

    def _try_cut(self, source: Any, kind: str, function: str, items: list[Any]) -> bool:
        try:
            smaller = self._attempts.cut(source, kind, function, items)
        except RunError as refusal:
            self.monitor.progress(str(refusal).splitlines()[0])
            return False
        return self._try(replace(self.case, source=smaller[0]), smaller[1])

    def _try(self, case: Case, outline: Outline) -> bool:
        self.monitor.progress(f"Down to {self.size}")
        try:
            same = self._attempts.reproduces(case)
        except WorkerLost as lost:
            (stage, *path), fault = lost.position or ("passes",), self.fault
            there = (
                stage == "run"
                or fault.kind == "timeout"
                or (fault.guilty in path if fault.guilty else not path)
            )
            same = (
                lost.cause == fault.kind
                and stage == fault.stage
                and there
                and str(lost).startswith(fault.reason[:40])
            )
        if same:
            self.case, self._outline = case, outline
            if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
                self._checkpoint()
                self._saved = time.monotonic()
        return bool(same)
