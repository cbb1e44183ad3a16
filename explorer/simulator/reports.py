"""Words for what went wrong, once for each kind and buffer."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from explorer.analysis.kernels.expressions import WRAPPED_NUMBER
from explorer.model import tir
from explorer.simulator.memory import Allocation
from explorer.simulator.results import Access, Hazard, HazardKind, HazardPlace

LONGEST_STATEMENT = 160
# What lowering adds to the name of a buffer.
SUFFIX = re.compile(r"(?:_ptr|_\d+)$")


@dataclass(frozen=True, eq=False)
class AccessSite:
    """A place in a kernel's text that touches memory, through the view named `buffer`."""

    function: tir.PrimFunc
    line: int
    buffer: str
    verb: str

    def at(self, thread: int | None, element: int | None = None) -> HazardPlace:
        return HazardPlace(self.function.name, self.line, self.verb, thread, element)

    @property
    def statement(self) -> str:
        text = WRAPPED_NUMBER.sub(r"\1", self.function.lines[self.line].strip())
        if len(text) > LONGEST_STATEMENT:
            start = max(text.find(f"{self.buffer}[") if self.verb == "reads" else 0, 0)
            start = min(start, len(text) - LONGEST_STATEMENT)
            end = start + LONGEST_STATEMENT
            text = "…" * bool(start) + text[start:end] + "…" * (end < len(text))
        return f"`{text}`"


class Reports:
    """`names` are those of the buffers in the user's kernel, and `shapes` those of the tensors passed."""

    def __init__(
        self, kernel: str, names: Collection[str], shapes: dict[Allocation, tuple[int, ...]]
    ) -> None:
        self._kernel, self._names, self._shapes = kernel, names, shapes
        self.hazards: dict[tuple[str, str | None], Hazard] = {}
        self.accesses: dict[tuple[str, str], Access] = {}

    def name(self, site: AccessSite, allocation: Allocation) -> str:
        if allocation.is_parameter:
            return allocation.name
        name = site.buffer
        while name not in self._names and SUFFIX.search(name):
            name = SUFFIX.sub("", name)
        return name if name in self._names else site.buffer

    def element(self, site: AccessSite, allocation: Allocation, element: int, itemsize: int) -> str:
        shape = self._shapes.get(allocation, ())
        if len(shape) > 1 and np.prod(shape) * itemsize == allocation.size:
            return f"{allocation.name}{[int(each) for each in np.unravel_index(element, shape)]}"
        return f"{self.name(site, allocation)}[{element}]"

    def make(
        self,
        kind: HazardKind,
        site: AccessSite,
        allocation: Allocation | None,
        text: str,
        *places: HazardPlace,
    ) -> Hazard:
        name = self.name(site, allocation) if allocation else None
        known = allocation is not None and (allocation.is_parameter or name in self._names)
        is_first = site.function.name in (self._kernel, f"{self._kernel}_kernel")
        where = self._kernel if is_first else f"{self._kernel}, in its launch {site.function.name}"
        return Hazard(kind, self._kernel, name if known else None, f"In {where}, {text}", places)

    def add(self, hazard: Hazard) -> None:
        self.hazards.setdefault((hazard.kind, hazard.buffer), hazard)

    def request(self, site: AccessSite, allocation: Allocation, cost: int) -> None:
        kind: Literal["load", "store"] = "load" if site.verb == "reads" else "store"
        name = self.name(site, allocation)
        if known := self.accesses.get((name, kind)):
            cost = max(cost, known.sectors or known.bank_ways or 0)
        is_shared = allocation.scope.startswith("shared")
        self.accesses[name, kind] = Access(name, kind, *((None, cost) if is_shared else (cost, None)))
