"""One real call of a kernel, and what came of trying a form of the kernel on it, as plain data."""

from dataclasses import dataclass
from typing import Any

from explorer.simulator.results import Access, Hazard


@dataclass(frozen=True)
class CapturedCall:
    """`texts` are the kernel as lowered for the target, with what it launches. `given` is before that."""

    kernel: str
    given: str
    texts: dict[str, str]
    gpu: str | None
    args: list[Any]
    dims: dict[str, int]
    hazards: tuple[Hazard, ...]
    is_sampled: bool


@dataclass(frozen=True)
class SimulatedPair:
    """Of the original and of the edit. `difference` is empty if they agree, and None if that is not known."""

    difference: str | None
    is_sampled: bool
    hazards: tuple[tuple[Hazard, ...], ...]
    accesses: tuple[tuple[Access, ...], ...]
