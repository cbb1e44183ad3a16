"""Making a branch fast, and watching its tuning."""

from msgspec import Struct

from explorer.protocol.location import BranchStep
from explorer.protocol.messages import Command, Done, Job, Request


class OptimizeBranch(Job[BranchStep], frozen=True):
    """Starts after the user's own passes, and gives a new branch and a run of it.

    Each dimension that has a size in `dims` is fixed. `seconds` is for tuning, as it was typed.
    """

    branch: int
    device: str
    function: str
    dims: dict[str, str]
    inputs: bytes | None
    driver: str
    seconds: str
    database: str


class TunedKernel(Struct):
    """`times` are those of its trials, in order. `start` is the rules' own trial, if there is one."""

    name: str
    times: list[float]
    start: int | None
    best: int


class GetTuning(Request[list[TunedKernel]], frozen=True):
    """The trials so far, of the tuning that is under way or else of the last one."""


class OpenTuning(Command[Done], frozen=True):
    folder: str


class ScheduleLine(Struct):
    text: str
    differs: bool


class TrialBesideBest(Struct):
    own: list[ScheduleLine]
    best: list[ScheduleLine]


class GetTuningTrial(Request[TrialBesideBest], frozen=True):
    kernel: str
    trial: int
    best: int
