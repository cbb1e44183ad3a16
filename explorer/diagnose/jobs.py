"""What a worker does for `check`. It keeps the inputs from one build to the next."""

import bisect
import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tvm import relax

from explorer.analysis.cache import AnalysisCache
from explorer.compiler.live import actions, release
from explorer.compiler.live.archive import LiveArchive
from explorer.compiler.live.targets import is_gpu, make_target
from explorer.compiler.loadable import Loadable
from explorer.compiler.options import with_disabled
from explorer.devices import registry
from explorer.devices.cpu import Cpu
from explorer.devices.device import Device
from explorer.diagnose import surgery
from explorer.diagnose.verdict import OPTIONAL_TIR_PASSES, Case
from explorer.model import known_passes
from explorer.model.errors import InputError, describe
from explorer.model.known_passes import Trait
from explorer.model.trace import Action
from explorer.running import inspection, tolerance
from explorer.running.entry import choose_entry
from explorer.running.execution import execute
from explorer.running.inputs import settle
from explorer.running.program import Program, has_local_functions
from explorer.running.results import Mismatch, Place
from explorer.worker import Monitor

# A module, and whether LegalizeOps is behind it.
StepModule = tuple[Loadable, bool]


@dataclass
class Harness:
    case: Case
    device: Device
    inputs: dict[str, Any] = field(default_factory=dict)

    def program(
        self, mod: Any, optional: int, on_cpu: bool, monitor: Monitor, legalized: bool
    ) -> tuple[Program, str]:
        """The least build of a module, with the first `optional` of the optional TIR passes."""
        mod, function = choose_entry(mod, self.case.function)
        device = Cpu() if on_cpu else self.device
        passes = [known_passes.LIFT_LAMBDAS] * has_local_functions(mod) + list(
            known_passes.having(Trait.ESSENTIAL)
        )
        if is_gpu(device.target):
            passes.insert(passes.index(known_passes.LEGALIZE) + 1, known_passes.DLIGHT)
        passes = [name for name in passes if not (legalized and name == known_passes.LEGALIZE)]
        options = with_disabled(self.case.options, OPTIONAL_TIR_PASSES[optional:])
        return Program(mod, device, options, monitor, passes), function

    def make_inputs(self, mod: Any) -> None:
        mod, function = choose_entry(mod, self.case.function)
        archive = LiveArchive()
        table = AnalysisCache(archive).tables(archive.admit(mod))[function]
        self.inputs = settle(table, self.case.inputs, self.case.dims).make()

    def outputs(
        self, mod: Any, optional: int, on_cpu: bool, monitor: Monitor, legalized: bool = False
    ) -> tuple[list[Any], float]:
        program, function = self.program(mod, optional, on_cpu, monitor, legalized)
        vm, _ = program.load()
        sites = {site.kernel: site for site in program.sites}
        program.device.hook(
            vm, lambda name, before, *_: monitor.mark(("kernel", name)) if before and name in sites else None
        )
        return execute(program.device, vm, function, self.inputs), inspection.tolerance_of(program)


def open_harness(case: Case) -> Harness:
    """Raises InputError, with the reason, if the target's device is absent."""
    target = make_target(case.target)
    triple = str(target.attrs.get("mtriple", ""))
    if triple and not triple.replace("arm64", "aarch64").startswith(
        platform.machine().replace("arm64", "aarch64")
    ):
        raise InputError(f"This machine cannot run code for {triple}.")
    device = registry.open_device(target.kind.name)
    if target.kind.name == "llvm":
        device.target = target
    return Harness(case, device)


_harness: Harness


def begin(monitor: Monitor, case: Case) -> str | None:
    """Returns why nothing can be run, or None. `case.source` has the signature to make inputs for."""
    global _harness
    try:
        _harness = open_harness(case)
    except InputError as error:
        return str(error)
    _harness.make_inputs(case.source.load()[0])
    return None


def attempt(monitor: Monitor, stage: StepModule, optional: int, on_cpu: bool) -> tuple[list[Any], float]:
    return _harness.outputs(stage[0].load()[0], optional, on_cpu, monitor, stage[1])


def first_wrong_value(
    monitor: Monitor, before: StepModule, after: StepModule, pairs: dict[Place, Place]
) -> tuple[Place, str] | None:
    """`pairs` maps places after the pass to places before it."""
    programs = [
        _harness.program(source.load()[0], 0, False, monitor, legalized)
        for source, legalized in (before, after)
    ]
    allowed = max(inspection.tolerance_of(program) for program, _ in programs)
    expected: dict[Place, list[Any]] = {}
    found: list[tuple[Place, str]] = []

    def compare(place: Place, arrays: list[Any]) -> None:
        if not found and pairs.get(place) in expected:
            wanted = expected[pairs[place]]
            alike = [a.shape for a in wanted] == [a.shape for a in arrays]  # A change of layout is no fault.
            if alike and (reason := tolerance.compare(wanted, arrays, allowed).reason):
                found.append((place, reason))

    for (program, function), seen in zip(programs, (expected.__setitem__, compare), strict=True):
        inspection.watch_given(program, function, _harness.inputs, seen)
    return next(iter(found), None)


def first_wrong_kernel(monitor: Monitor, stage: StepModule) -> Mismatch | None:
    (program, function), (reference, _) = (
        _harness.program(stage[0].load()[0], 0, cpu, monitor, stage[1]) for cpu in (False, True)
    )
    return inspection.first_wrong_kernel(program, reference, function, _harness.inputs)


def failing_kernel(monitor: Monitor, source: Loadable, action: Action) -> str | None:
    """The PrimFunc with which the action fails when it is alone."""
    mod, apply = source.load()[0], actions.prepare(action)[1]
    names = sorted(str(name.name_hint) for name, each in mod.functions.items() if release.is_kernel(each))
    count = _shortest(len(names), lambda count: apply(surgery.keep_functions(mod, names[:count])), None)
    return names[count - 1] if count else None


def failing_binding(
    monitor: Monitor, source: Loadable, action: Action, reason: str
) -> tuple[str, int] | None:
    """The last of the fewest first bindings with which the action fails for the same reason."""
    mod, apply = source.load()[0], actions.prepare(action)[1]
    for variable, function in mod.functions.items():
        name = str(variable.name_hint)
        if isinstance(function, relax.Function) and "global_symbol" in function.attrs:

            def start(count: int, name: str = name) -> Any:
                return apply(surgery.keep_bindings(mod, name, range(count)))

            if count := _shortest(len(surgery.outer_bindings(function)), start, reason):
                return name, count - 1
    return None


def _shortest(length: int, attempt: Callable[[int], Any], reason: str | None) -> int | None:
    def fails(count: int) -> bool:
        try:
            attempt(count)
        except Exception as error:
            return reason is None or describe(error)[:60] == reason[:60]
        return False

    count = bisect.bisect_left(range(1, length + 1), True, key=fails) + 1
    return count if count <= length else None
