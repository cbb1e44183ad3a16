"""Shrinks the passes, the functions, the bindings and the kernels while the same fault remains."""

import itertools
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.compiler.history import plan
from explorer.diagnose.reproducer import Reproducer, write_script
from explorer.diagnose.shrinking import smaller_kernels
from explorer.diagnose.verdict import Case, ModuleOutline, Verdict
from explorer.frontends.formats import Format, format_of
from explorer.frontends.source import Source
from explorer.model.errors import InputError, RunError
from explorer.worker import Jobs, Monitor, Worker, WorkerLost, run_job

if TYPE_CHECKING:
    from explorer.diagnose import onnx_cuts, oracle
else:
    oracle, onnx_cuts = Jobs("explorer.diagnose.oracle"), Jobs("explorer.diagnose.onnx_cuts")

CHECKPOINT_SECONDS = 10
T = TypeVar("T")


@dataclass(frozen=True)
class Size:
    passes: int
    functions: int
    bindings: int

    def __str__(self) -> str:
        return f"passes: {self.passes}, Relax functions: {self.functions}, bindings: {self.bindings}"


@dataclass(frozen=True)
class CutModel:
    """The counts are of nodes."""

    before: int
    after: int
    reproducer: Reproducer


def reduce_import(case: Case, fault: Verdict, as_model: bool, monitor: Monitor) -> CutModel:
    """Cut an ONNX model down. The reproducer is a script, or with `as_model` the smaller model itself."""
    if not isinstance(case.source, Source) or format_of(case.source) is Format.TORCH:
        raise InputError(f"A fault in the import can be reduced only for an ONNX model. {fault.message}")
    return run_job(onnx_cuts.cut_model, monitor, case.before_any_pass(), fault, as_model)


def minimise(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Drops runs of items, halving the run's length down to one, for as long as `holds` of the rest."""
    kept, length = list(items), max(len(items) // 2, 1)
    while kept:
        start, before = 0, len(kept)
        while start < len(kept):
            rest = kept[:start] + kept[start + length :]
            if holds(rest):
                kept = rest
            else:
                start += length
        if length == 1 and len(kept) == before:
            break
        length = max(min(length, len(kept)) // 2, 1)
    return kept


class Reducer:
    """`case` is always the smallest one known to show the fault, so stopping early loses nothing."""

    def __init__(self, case: Case, fault: Verdict, monitor: Monitor) -> None:
        self.fault, self.monitor = fault, monitor
        self._worker = Worker(oracle)
        self._checkpoint: Callable[[], object] = lambda: None
        self._saved = time.monotonic()
        passes = [action.text for action, _ in plan(case.source, case.passes, None, case.options)]
        source, shape = self._worker.call(oracle.cut, self.monitor, case.source, "nothing", "", [])
        # Where a pass is to blame, the build without it gives what is expected, and does so for any part.
        needs_expected = fault.guilty is None and "expected" in fault.compared_with
        inputs = case.inputs and self._worker.call(
            oracle.named_inputs, self.monitor, replace(case, source=source)
        )
        self.case = replace(
            case,
            inputs=inputs,
            source=source,
            passes=passes,
            expected=case.expected if needs_expected else None,
        )
        self._shape: ModuleOutline = shape
        self._real = frozenset(self._worker.call(oracle.users_arrays, self.monitor, self.case))

    @property
    def size(self) -> Size:
        functions = self._shape.functions
        return Size(len(self.case.passes), len(functions), sum(count for count, _ in functions.values()))

    @property
    def kernel_lines(self) -> int:
        return sum(len(re.findall(r"^ +[^ #]", text, re.MULTILINE)) for text in self._shape.kernels.values())

    def close(self) -> None:
        self._worker.close()

    def reproducer(self) -> Reproducer:
        material = self._worker.call(oracle.material, self.monitor, self.case, self.fault, self._real)
        return write_script(material, self.fault)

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
        real = [
            each for each in self._worker.call(oracle.users_arrays, self.monitor, case) if each in self._real
        ]

        def holds(kept: list[str]) -> bool:
            replaced = frozenset(real).difference(kept)
            return self._try(
                self._worker.call(oracle.with_stand_ins, self.monitor, case, replaced), self._shape
            )

        if real and not holds([]) and one_by_one:
            minimise(real, holds)

    def _shrink_all(self) -> None:
        previous = None
        while (self.size, self._shape.kernels) != previous:
            previous = self.size, self._shape.kernels
            minimise(
                self.case.passes, lambda passes: self._try(replace(self.case, passes=passes), self._shape)
            )
            self._shrink("functions", "", self._shape.roots)
            if self.case.expected is not None:
                return  # Those outputs belong to the whole module.
            for name in list(self._shape.functions):
                if name in self._shape.functions:
                    self._shrink("bindings", name, list(range(self._shape.functions[name][0])))
            for name in list(self._shape.functions):
                self._drop_parameters(name)
            for name in list(self._shape.kernels):
                self._shrink_kernel(name)

    def _shrink_kernel(self, name: str) -> None:
        """After a success it goes on from the same place among the new text's smaller forms."""
        may_resize, position, tried = not self._shape.functions and not self.case.inputs, 0, set[str]()
        while text := self._shape.kernels.get(name):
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
        source, unused = self.case.source, self._shape.functions[function][1]

        def holds(kept: list[int]) -> bool:
            return self._try_cut(source, "parameters", function, sorted({*unused} - {*kept}))

        if unused and not holds([]):  # One of them may be all that defines a symbol.
            minimise(unused, holds)

    def _try_cut(self, source: Any, kind: str, function: str, items: list[Any]) -> bool:
        try:
            smaller = self._worker.call(oracle.cut, self.monitor, source, kind, function, items)
        except RunError as refusal:
            self.monitor.progress(str(refusal).splitlines()[0])
            return False
        return self._try(replace(self.case, source=smaller[0]), smaller[1])

    def _try(self, case: Case, shape: ModuleOutline) -> bool:
        self.monitor.progress(f"Down to {self.size}")
        try:
            same = self._worker.call(oracle.reproduces, self.monitor, case, self.fault)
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
            self.case, self._shape = case, shape
            if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
                self._checkpoint()
                self._saved = time.monotonic()
        return bool(same)
