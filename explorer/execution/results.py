"""What a run finds, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from explorer.model.origins import Origins
from explorer.model.values import Drift, Place, Value
from explorer.simulator.results import Access, Hazard


@dataclass(frozen=True)
class Timing:
    """`spread_us` is the distance between the first and third quartiles, or None for one sample."""

    median_us: float
    spread_us: float | None


@dataclass(frozen=True)
class FrameworkTime:
    """What the model's own framework takes for the same inputs, on this machine's CPU."""

    name: str
    threads: int
    median_us: float


@dataclass(frozen=True)
class TimedCall:
    """A place in the program that calls a kernel, with the time of all `count` calls from there."""

    kernel: str
    microseconds: float
    sources: tuple[Place, ...]
    origins: Origins = ()
    count: int = 1
    function: str = ""


@dataclass(frozen=True)
class ModuleTime:
    """`total_us` covers the modules inside it too, and `own_us` the calls that lie in no one of those.

    `source` is a binding of its slowest call. `function` is the entry function that the time belongs to.
    """

    name: str
    depth: int
    calls: int
    total_us: float
    own_us: float
    source: Place | None
    function: str


@dataclass(frozen=True)
class KernelTime:
    """`flops` and `bytes` are means for one call; `flops` is None where TVM cannot count them.

    The simulator has `accesses` in the place of all the figures. `causes` says what keeps it slow on a CPU.
    """

    name: str
    calls: int
    median_us: float | None = None
    spread_us: float | None = None
    total_us: float | None = None
    flops: float | None = None
    bytes: float | None = None
    operators: tuple[str, ...] = ()
    accesses: tuple[Access, ...] = ()
    origins: Origins = ()
    causes: tuple[str, ...] = ()


@dataclass(frozen=True)
class FunctionTime:
    """All the calls of one entry function. `outside_us` is the part of `total_us` that is in no kernel.

    If the function never ran without the profiler, that is None, and `total_us` is the kernels' sum.
    """

    name: str
    calls: int
    total_us: float
    outside_us: float | None
    kernels: tuple[KernelTime, ...]


@dataclass(frozen=True, slots=True)
class CallSpan:
    """`kind` is function, kernel, graph, cache call, or cache kernel for one that a cache calls.

    `function` is the entry function under way, if any, and `position` counts the calls that it has made.
    """

    name: str
    kind: str
    start_us: float
    duration_us: float
    function: str
    position: int


@dataclass(frozen=True)
class Ceilings:
    """`tensor_gigaflops` is measured only on CUDA, with float16 tiles."""

    gigaflops: float
    gigabytes_per_second: float
    tensor_gigaflops: float | None = None


@dataclass(frozen=True)
class Mismatch:
    message: str
    kernel: str | None = None
    place: Place | None = None


@dataclass(frozen=True)
class RunData:
    """If it was `driven`, `function` is the driver's name, and `time` that of its one call."""

    device: str
    adapter: str
    target_kind: str
    function: str
    outputs: list[Any]
    inputs: dict[str, Any]
    dims: dict[str, int]
    time: Timing | None
    notes: tuple[str, ...] = ()
    max_error: float | None = None
    mismatch: Mismatch | None = None
    kernels: tuple[KernelTime, ...] = ()
    calls: tuple[TimedCall, ...] = ()
    values: tuple[Value, ...] = ()
    ceilings: Ceilings | None = None
    time_without_graph: Timing | None = None
    sweep: tuple[tuple[int, Timing], ...] = ()
    hazards: tuple[Hazard, ...] = ()
    arrays: dict[str, Any] = field(default_factory=dict)
    functions: tuple[FunctionTime, ...] = ()
    timeline: tuple[CallSpan, ...] = ()
    driven: bool = False
    framework: FrameworkTime | None = None
    drift: Drift | None = None
