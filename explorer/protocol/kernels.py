"""A branch's kernels, and the code that is generated for them."""

from msgspec import Struct

from explorer.execution.devices.records import KernelCode
from explorer.protocol.graphs import OriginRow, SourceBinding
from explorer.protocol.messages import Command, Query


class Launch(Struct):
    name: str
    grid: list[str]
    block: list[str]


class KernelSummary(Struct):
    """`scheduled` and `unscheduled` identify scripts. `more` counts the sources that are left out.

    `code` is what the branch's own build generated, where that was kept.
    """

    name: str
    calls: int
    sources: list[SourceBinding]
    more: int
    unscheduled: int | None
    scheduled: int
    target: str
    launches: list[Launch]
    origins: list[OriginRow]
    code: list[KernelCode]


class GetKernels(Query[list[KernelSummary]], frozen=True):
    branch: int


class GenerateCode(Command[list[KernelCode]], frozen=True):
    branch: int
    kernel: str
