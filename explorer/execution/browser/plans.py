"""A run as plain data, for a browser's WebGPU: buffers, shaders, and launches in their order."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlanBuffer:
    size: int
    data: bytes | None


@dataclass(frozen=True)
class PlanShader:
    """It binds one storage buffer for each of `writes`, and then a uniform."""

    name: str
    source: str
    writes: tuple[bool, ...]
    computes: str


@dataclass(frozen=True)
class PlanLaunch:
    shader: int
    buffers: tuple[int, ...]
    uniform: bytes
    grid: tuple[int, int, int]


@dataclass(frozen=True)
class PlanCall:
    """A call of a PrimFunc is the launches from `first` to before `end`. `count` calls are like it."""

    kernel: str
    first: int
    end: int
    count: int


@dataclass(frozen=True)
class PlanOutput:
    """The first `size` bytes of a buffer, which are output number `index`.

    `expected` is the CPU's result as float64, if there is one. The rest is that of a `numerics` Bound.
    """

    index: int
    buffer: int
    size: int
    dtype: str
    expected: bytes | None = None
    scale: float = 0.0
    largest: float = 0.0
    mean: float = 0.0


@dataclass(frozen=True)
class LaunchPlan:
    buffers: tuple[PlanBuffer, ...]
    shaders: tuple[PlanShader, ...]
    launches: tuple[PlanLaunch, ...]
    calls: tuple[PlanCall, ...]
    outputs: tuple[PlanOutput, ...]
