"""What a simulation is given and what it finds, as plain data."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from explorer.model.errors import RunError

if TYPE_CHECKING:  # The package's build imports this, without NumPy.
    from numpy.typing import NDArray

HazardKind = Literal[
    "race",
    "out-of-bounds",
    "misaligned",
    "uninitialized",
    "divergent-barrier",
    "host-access",
    "launch",
    "arithmetic",
]


@dataclass
class TensorArgument:
    """The kernel works on `array` in place. `defined` says which elements hold a value, or None for all.

    `misalignment` is how many bytes into its storage a view starts.
    """

    name: str
    array: NDArray[Any]
    defined: NDArray[Any] | None = None
    misalignment: int = 0


class BlockWatcher(Protocol):
    """Is shown every access that one block makes."""

    def launch(self, grid: Any) -> int: ...

    def note(self, site: Any, reach: Any, buffer: str, width: int, cost: int) -> None: ...


@dataclass(frozen=True)
class Conditions:
    """`gpu` is the kind of target whose memory the tensors are in, or None for the host's.

    Until ThreadSync has run, a kernel has `implied_barriers` around its uses of shared memory.
    After `allowance` steps of work, the blocks and independent iterations that remain are left out.
    A loop that would take the work past `limit` runs only its first and last iterations.
    With a `watcher`, only its block runs. `registers` counts those of a device function, by its name.
    Only with `real_inputs` does it matter what a GPU makes of a NaN, or of a cast that overflows.
    """

    gpu: str | None = None
    implied_barriers: bool = False
    patterns: bool = False
    allowance: float = math.inf
    limit: float = math.inf
    progress: Callable[[int, int], None] | None = None
    watcher: BlockWatcher | None = None
    registers: Callable[[str], int] | None = None
    real_inputs: bool = False


@dataclass(frozen=True)
class HazardPlace:
    """A statement, a thread of the whole grid, and an element of the memory as it lies."""

    function: str
    line: int
    verb: str
    thread: int | None
    element: int | None = None


@dataclass(frozen=True)
class Hazard:
    """`kernel` is the function that was called. `buffer` is the name in the user's kernel, if it has one.

    `operation` is what a GPU works out otherwise than a CPU: pow, min, max, or the dtype of a cast.
    """

    kind: HazardKind
    kernel: str
    buffer: str | None
    message: str
    places: tuple[HazardPlace, ...] = ()
    operation: str | None = None


@dataclass(frozen=True)
class Access:
    """The worst request of a warp: 32-byte `sectors` of global memory, or `bank_ways` of shared memory."""

    buffer: str
    kind: Literal["load", "store"]
    sectors: int | None
    bank_ways: int | None


@dataclass(frozen=True)
class Simulated:
    """A step of `work` is one load or store by a few lanes. If `sampled`, only part of the kernel ran."""

    result: Any
    hazards: tuple[Hazard, ...]
    accesses: tuple[Access, ...]
    work: float
    sampled: bool


class Unsupported(RunError):
    """The kernel uses something that the simulator does not model. The message names it."""


class Undecided(RunError):
    """The allowance ran out where no sample can stand for the whole."""


class KernelFailure(RunError):
    """The kernel would stop with an error where it really runs."""
