"""A model at a glance, for the Overview."""

from msgspec import Struct

from explorer.protocol.graphs import TextRun
from explorer.protocol.messages import Query


class Port(Struct):
    """An input or an output. `variable` is the one to select in the input's graph."""

    name: str
    annotation: list[TextRun]
    variable: int | None


class EntrySummary(Struct):
    """`more_inputs` counts the parameters that are not listed: weights, and any past the first few."""

    name: str
    inputs: list[Port]
    outputs: list[Port]
    more_inputs: int


class ModelSummary(Struct):
    """`operators` has the most frequent first, and `seconds` is the time in passes."""

    functions: list[EntrySummary]
    operators: list[tuple[str, int]]
    kernels: int | None
    kernel_calls: int | None
    weights: str | None
    seconds: float


class GetModelSummary(Query[ModelSummary], frozen=True):
    branch: int


class SummaryFinding(Struct):
    step: int
    lens: str
    cause: str
    count: int


class GetAllFindings(Query[list[SummaryFinding]], frozen=True):
    """It analyses every step, so it takes much longer than the summary."""

    branch: int
