"""What was seen while a pass ran that its two modules do not show."""

from dataclasses import dataclass
from typing import NamedTuple

DEFAULT_FUSION_DEPTH = 256
DEEPEST_SKETCH = 64


class NamedBinding(NamedTuple):
    """`repeats` is how many earlier bindings of the function have that name too."""

    name: str
    repeats: int


@dataclass(frozen=True)
class SketchRow:
    """One node of a pattern, `depth` below its root, beside what stands in its place."""

    depth: int
    wanted: str
    found: str
    differs: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", min(max(self.depth, 0), DEEPEST_SKETCH))


@dataclass(frozen=True)
class PatternAttempt:
    """`outcome` is accepted, declined, taken, unseen or missed. `members` are the bindings that it covers."""

    root: NamedBinding
    outcome: str
    members: tuple[NamedBinding, ...] = ()
    reason: str = ""
    sketch: tuple[SketchRow, ...] = ()


@dataclass(frozen=True)
class PatternUse:
    """One pattern, tried on one function. It `rewrites` the function, or else it makes composites."""

    name: str
    text: str
    function: str
    rewrites: bool
    attempts: tuple[PatternAttempt, ...]


@dataclass(frozen=True)
class DeviceSource:
    """All that a build generated for a GPU. `kind` is the kind of its `target`."""

    kind: str
    target: str
    text: str


@dataclass(frozen=True)
class PassObservations:
    """Between this step and the next, `codegen_seconds` went into generating code, which gave `sources`."""

    patterns: tuple[PatternUse, ...] = ()
    fusion_depth: int = DEFAULT_FUSION_DEPTH
    codegen_seconds: float = 0.0
    sources: tuple[DeviceSource, ...] = ()
