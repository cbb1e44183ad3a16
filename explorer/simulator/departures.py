"""Where a GPU's arithmetic departs from a CPU's by more than rounding.

The GPU's value is what the kernel goes on with. It is marked, and is a hazard only once it matters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.model import known_passes
from explorer.simulator.arithmetic import is_float, numpy_type, typed, untyped
from explorer.simulator.frames import Frame
from explorer.simulator.lanes import spread
from explorer.simulator.machine import Machine
from explorer.simulator.reports import AccessSite

GPU_NAMES = {"cuda": "CUDA", "webgpu": "WebGPU"}


@dataclass(frozen=True)
class Departure:
    """`compute` takes the GPU's kind, the CPU's result and the operands. It holds on the GPUs in `reasons`.

    One that is `for_any_input` goes wrong on ordinary numbers. The others need a NaN or an overflow.
    """

    name: str
    compute: Callable[..., Any]
    reasons: dict[str, str]
    for_any_input: bool = False

    def follow(
        self, machine: Machine, frame: Frame, site: AccessSite, usual: Any, operands: Sequence[Any]
    ) -> Any:
        gpu, conditions = machine.conditions.gpu, machine.conditions
        if gpu not in self.reasons or not machine.grid or not (self.for_any_input or conditions.real_inputs):
            return usual
        own = self.compute(gpu, usual, *operands)
        wanted, got = (spread(typed(each, np.asarray(own).dtype), frame.size) for each in (usual, own))
        differs = (wanted != got) & ~((wanted != wanted) & (got != got))
        if frame.taint is not None:
            differs &= frame.taint == 0
        if not differs.any():
            return untyped(own)
        lane = int(differs.argmax())
        given = ", ".join(_text(spread(each, frame.size)[lane]) for each in operands)
        text = (
            f"{machine.who(frame, lane)} works out {self.name}({given}) in {site.statement}. That is "
            f"{_text(wanted[lane])} on a CPU, and {'is' if gpu == 'cuda' else 'can be'} {_text(got[lane])} "
            f"on {GPU_NAMES[str(gpu)]}. {self.reasons[str(gpu)]}"
        )
        place = machine.place(site, frame, lane, None)
        hazard = replace(machine.reports.make("arithmetic", site, None, text, place), operation=self.name)
        frame.stain(differs * np.int32(machine.origin(site, lambda: hazard)))
        return untyped(own)


def _text(number: Any) -> str:
    return str(number) if isinstance(number, np.integer) else f"{float(number):.4g}".replace("nan", "NaN")


def _by_logarithm(_: str, usual: Any, base: Any, exponent: Any) -> Any:
    is_lost = np.isnan(np.float32(1) * exponent * np.log2(np.float32(1) * base))
    return np.where(is_lost, np.asarray(np.nan, np.asarray(usual).dtype), usual)[()]


_REMEDY = f" For a constant whole exponent, the pass {known_passes.POWER_AS_PRODUCTS} avoids that."
POWER = Departure(
    "pow",
    _by_logarithm,
    {
        "cuda": f"TVM compiles with fast math, in which a power goes by the logarithm of its base.{_REMEDY}",
        "webgpu": f"WGSL lets an adapter work a power out by the logarithm of its base.{_REMEDY}",
    },
    for_any_input=True,
)
_SKIPS_NAN = {"cuda": "CUDA's `min` and `max` pass over a NaN."}
EXTREMES = {
    "min": Departure("min", lambda gpu, usual, a, b: np.fmin(a, b), _SKIPS_NAN),
    "max": Departure("max", lambda gpu, usual, a, b: np.fmax(a, b), _SKIPS_NAN),
}


def of_operation(name: str, dtype: str) -> Departure | None:
    """Fast math leaves float64 alone, and for float16 TVM writes its own `min` and `max`, a CPU's."""
    if name == "pow" and is_float(dtype) and dtype != "float64":
        return POWER
    return EXTREMES.get(name) if dtype in ("float32", "float64") else None


def of_cast(source: str, target: str) -> Departure | None:
    """An integer under 32 bits is cut from a saturated one of 32."""
    if source not in ("float16", "float32", "float64") or "int" not in target:
        return None
    wanted = numpy_type(target)
    is_direct = wanted.itemsize >= 4 or (source == "float16" and wanted.itemsize == 2)
    through = wanted if is_direct else np.dtype("int32" if source == "float16" else f"{wanted.kind}4")
    least, most = np.iinfo(through).min, np.iinfo(through).max

    def saturate(gpu: str, _: Any, value: Any) -> Any:
        wide = np.nan_to_num(np.asarray(value, np.float64))
        is_over = wide >= float(most)
        inside = np.where(is_over, 0, np.maximum(wide, least)).astype(through)
        # WGSL clamps to the largest number that the float can hold too.
        largest = int(np.nextafter(np.float32(most), np.float32(0))) if gpu == "webgpu" else most
        return np.where(is_over, through.type(largest), inside).astype(wanted)[()]

    reason = "A GPU clamps a number that the integer cannot hold, and on a CPU that is undefined."
    return Departure(target, saturate, dict.fromkeys(GPU_NAMES, reason))
