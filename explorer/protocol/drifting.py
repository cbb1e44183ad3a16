"""Measuring where a branch loses accuracy."""

from explorer.protocol.location import BranchStep
from explorer.protocol.messages import Job, Request


class DriftBranch(Job[BranchStep], frozen=True):
    """Compares the end of the user's passes with the input. With none, ToMixedPrecision is applied first.

    With `keep`, or an error to stay `within`, the result is of a new branch.
    """

    branch: int
    function: str
    dims: dict[str, str]
    inputs: bytes | None
    keep: list[str]
    within: str


class GetDriftRow(Request[list[int]], frozen=True):
    """Which row of a drift's report is about one variable: a list of one, or an empty one."""

    run: int
    branch: int
    step: int
    function: str
    variable: int
