"""One real call of a kernel, and what came of trying a form of the kernel on it, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explorer.model import tir
from explorer.simulator.results import Access, Hazard


@dataclass(frozen=True)
class CapturedCall:
    """`functions` are the kernel as lowered for the target, with what it launches. `given` is before that."""

    kernel: str
    given: tir.PrimFunc
    functions: dict[str, tir.PrimFunc]
    gpu: str | None
    dims: dict[str, int]
    args: Sequence[Any] = ()
    hazards: tuple[Hazard, ...] = ()
    is_sampled: bool = False


@dataclass(frozen=True)
class SimulatedPair:
    """Of the original and of the edit. `difference` is empty if they agree, and None if that is not known."""

    difference: str | None
    is_sampled: bool
    hazards: tuple[tuple[Hazard, ...], ...]
    accesses: tuple[tuple[Access, ...], ...]
    is_same_code: bool
