"""Running and checking a branch, and showing a run on the graph."""

from msgspec import Struct

from explorer.analysis.lenses.vocabulary import Offer
from explorer.execution.browser.plans import LaunchPlan
from explorer.execution.results import CallSpan, Ceilings, FunctionTime, KernelTime, Timing
from explorer.model.values import Value
from explorer.protocol.location import Location, Pointer
from explorer.protocol.messages import Command, Done, Job, Query, Request
from explorer.simulator.results import Hazard


class EntryPoints(Struct):
    """`drivers` are the notebook's functions of a VM and a device."""

    functions: list[str]
    dims: list[str]
    drivers: list[str]


class GetEntryPoints(Request[EntryPoints], frozen=True):
    branch: int
    step: int


class OutputSummary(Struct):
    type: str
    preview: str
    nans: int


class ModuleRow(Struct):
    """A module's kernel time, with that of the deeper rows after it. `slowest` leads to its slowest call."""

    name: str
    depth: int
    calls: int
    total_us: float
    slowest: Pointer | None
    function: str


class KernelPointer(Pointer):
    """The last of the `variables` that one call of a kernel computes."""

    variables: list[int]


class DriftRow(Struct):
    """An error of None is infinite. `key` is what keeps it in float32.

    `limits` says where its dtype's `range` lies along the two histograms, from 0 to 1.
    """

    name: str
    operator: str
    key: str
    error: float | None
    own_error: float | None
    remarks: list[str]
    at: Pointer | None
    dtype: str
    range: str
    limits: tuple[float, float]
    reference: tuple[int, ...]
    own: tuple[int, ...]


class DriftModule(Struct):
    name: str
    depth: int
    own_error: float | None


class DriftReport(Struct):
    """Its `rows` are in the order in which the model computes them."""

    sentences: list[str]
    rows: list[DriftRow]
    modules: list[DriftModule]


class RunReport(Struct):
    """Its pointers are into `branch`, as it was with `branch_id`. `sources` leads from each kernel to one
    in each function that calls it.

    With `own_kernels`, the kernels that ran are that branch's, and not those of another target.
    `in_kernels` names those that the Kernels view has, and `at_step` those of the step that was run.
    `timeline` has the first of `timeline_calls`. `lenses` names those that can show this run.
    `framework` and `advice` are sentences on the model's own framework's time, and on making it faster.
    After `optimize`, `speed_up` and `agreement` say what came of it, `optimized` says what was left undone,
    and `rules` what scheduled each kernel.
    """

    id: int
    branch: str
    branch_id: int
    step: str
    device: str
    adapter: str
    dims: dict[str, int]
    notes: tuple[str, ...]
    time: Timing | None
    hazards: tuple[Hazard, ...]
    time_without_graph: Timing | None
    outputs: list[OutputSummary]
    max_error: float | None
    mismatch: str | None
    mismatch_at: Pointer | None
    remedy: Offer | None
    kernels: tuple[KernelTime, ...]
    sources: dict[str, dict[str, KernelPointer]]
    modules: list[ModuleRow]
    own_kernels: bool
    in_kernels: list[str]
    step_index: int
    at_step: list[str]
    ceilings: Ceilings | None
    swept: str | None
    sweep: list[tuple[int, float]]
    lenses: list[str]
    first_nan: Pointer | None
    driver: str | None
    functions: tuple[FunctionTime, ...]
    timeline: tuple[CallSpan, ...]
    timeline_calls: int
    function: str
    framework: str | None
    advice: str | None
    drift: DriftReport | None = None
    speed_up: str | None = None
    agreement: str | None = None
    optimized: list[str] = []
    rules: dict[str, str | None] = {}


class RunStep(Job[RunReport], frozen=True):
    """`dims` holds each dimension's size, or sizes to sweep, as they were typed. `inputs` is an `.npz`."""

    branch: int
    step: int
    device: str
    function: str
    dims: dict[str, str]
    inputs: bytes | None
    compare: bool
    values: bool
    roofline: bool
    cuda_graph: bool
    driver: str = ""


class GetTimelineFile(Request[bytes], frozen=True):
    run: int


class BrowserPlan(Struct):
    """`report` is what can be said before the run."""

    plan: LaunchPlan
    report: RunReport


class PlanStep(Command[BrowserPlan], frozen=True):
    branch: int
    step: int
    function: str
    dims: dict[str, str]
    inputs: bytes | None
    compare: bool


class GetPreparedPlan(Query[BrowserPlan], frozen=True):
    """The one that a report's author or the server chose. Nothing of the asker's goes into it."""

    slow = True


class FinishInBrowser(Request[RunReport], frozen=True):
    """What the plan of the report `run` gave. The times are samples, of the whole and of each call."""

    needs_token = False

    run: int
    adapter: str
    outputs: list[bytes]
    model_us: list[float]
    calls_us: list[list[float]]
    notes: list[str]


class LocateInBrowser(Command[Done], frozen=True):
    """`written` has each buffer that a launch writes, as it left it, for as many as there was room."""

    run: int
    written: list[bytes]


class GetValues(Request[list[Value]], frozen=True):
    """What the run saw of one variable: a list of one, or an empty one."""

    run: int
    branch: int
    step: int
    function: str
    variable: int


class CheckReport(Struct):
    verdict: str
    message: str
    at: Location | None
    dims: dict[str, int]
    remedy: Offer | None
    converter: str | None = None


class CheckBranch(Job[CheckReport], frozen=True):
    """With the function, the sizes and the inputs of a run, or with its driver."""

    branch: int
    function: str
    dims: dict[str, str]
    inputs: bytes | None
    driver: str = ""
