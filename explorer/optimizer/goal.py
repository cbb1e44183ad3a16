"""What `optimize` is asked, and what it finds, as plain data."""

import math
from dataclasses import dataclass, field

from explorer.compiler.loadable import Loadable
from explorer.diagnose.verdict import Tried
from explorer.execution.results import KernelTime, RunData
from explorer.execution.spec import Inputs
from explorer.model.errors import InputError
from explorer.model.trace import Action

TUNED_BY = "MetaSchedule"


@dataclass(frozen=True)
class Goal:
    """`tune` is in seconds, and `database` is the folder of MetaSchedule's records."""

    source: Loadable
    device: str = "cpu"
    target: str | None = None
    inputs: Inputs = field(default_factory=Inputs)
    function: str | None = None
    tune: float = 0
    database: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.tune, int | float) and 0 <= self.tune < math.inf):
            raise InputError(f"`tune` is a number of seconds, such as 60, and {self.tune!r} is not one.")
        if self.device in ("simulator", "browser"):
            raise InputError(f"`optimize` has to time its builds, which it cannot do on the {self.device}.")


@dataclass(frozen=True)
class Task:
    """What to tune. `kernels` are unscheduled, and `times` are those by the rules, the slowest first."""

    kernels: Loadable
    times: tuple[KernelTime, ...]
    device: str
    target: str
    seconds: float
    folder: str


@dataclass(frozen=True)
class TuningTrial:
    """One schedule that was timed. The one that the rules give `is_start`."""

    kernel: str
    microseconds: float
    code: str
    is_start: bool = False


@dataclass(frozen=True)
class Rejection:
    """A pass, or one kernel's schedule, that was tried and taken back."""

    name: str
    reason: str


@dataclass(frozen=True)
class Optimization:
    """`actions` lead from the source to the module of `step`, which is the one that `run` is of.

    `rules` says what scheduled each kernel, or has None where nothing did. The `reference` is the framework
    that the results were compared with, or None for TVM's own unoptimized build.
    """

    actions: tuple[Action, ...]
    step: int
    target: str
    run: RunData
    before_us: float
    reference: str | None
    max_error: float
    tried: tuple[Tried, ...]
    rules: dict[str, str | None]
    rejected: tuple[Rejection, ...]
    notes: tuple[str, ...]
    trials: tuple[TuningTrial, ...]
    database: str | None
