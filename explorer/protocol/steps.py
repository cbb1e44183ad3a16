"""The pass tree, and what each step did.

A request names a branch by its `id`, which changes whenever its steps do. So no answer goes stale.
"""

from msgspec import Struct

from explorer.analysis.lenses.vocabulary import Offer
from explorer.protocol.messages import Query, Request
from explorer.protocol.runs import CheckReport, RunReport
from explorer.protocol.workbench import KernelTrial


class PrimitiveCaption(Struct):
    """A step of a schedule: its statement, and what chose the schedule."""

    code: str
    about: str


class StepSummary(Struct):
    """`before` and `after` identify modules. Lenses read the same here as at `lens_step`.

    `purpose` says what the pass is for, `losses` why a lost shape is normal in it, and `trouble` what its
    `error` means. Consecutive steps with the same `phase` form a stretch of the pipeline.
    """

    name: str
    label: str
    depth: int
    seconds: float
    error: str | None
    log: str | None
    caption: PrimitiveCaption | None
    schedules: bool
    changed: bool
    folded: int
    pipeline: bool
    before: int
    after: int
    lens_step: int
    key: int
    purpose: str | None
    phase: str
    losses: str | None
    trouble: str | None


class BranchSummary(Struct):
    """`failure` is the step that it stopped at, and `check` is the verdict on these very steps."""

    id: int
    name: str
    title: str
    tvm: str
    term: str
    target: str | None
    steps: list[StepSummary]
    failure: int | None
    check: CheckReport | None
    can_edit: bool
    can_undo: bool
    can_redo: bool
    can_delete: bool
    trials: dict[str, KernelTrial]


class LensSummary(Struct):
    name: str
    summary: str
    needs_run: bool


class Overview(Struct):
    """`connected` is false in a report. `restriction` says why this visitor may not run code.

    With `has_plan`, there is a run for the browser even so.
    """

    notices: tuple[str, ...]
    current: str
    connected: bool
    can_run: bool
    restriction: str | None
    lenses: list[LensSummary]
    devices: list[str]
    branches: list[BranchSummary]
    runs: list[RunReport]
    has_plan: bool
    can_save: bool
    is_busy: bool
    targets: tuple[str, ...]


class GetOverview(Query[Overview], frozen=True):
    pass


class FunctionSummary(Struct):
    """`split_from` is the PrimFunc that a device kernel came from. `telling` is the binding to start on."""

    name: str
    kind: str
    status: str | None
    view: int
    script: int
    split_from: str | None
    telling: int | None


class ChangeRow(Struct):
    """If it is `only_inside` a kernel, that kernel's details say all that there is to say."""

    function: str
    label: str
    name: str | None
    before: str | None
    after: str | None
    variables: list[int]
    only_inside: bool
    known_as: str | None = None


class ChangeGroup(Struct):
    kind: str
    heading: str
    rows: list[ChangeRow]
    more: int
    meaning: str


class StepChanges(Struct):
    """`usual` is the function to show when nothing leads to another."""

    functions: list[FunctionSummary]
    usual: str | None
    groups: list[ChangeGroup]


class GetStep(Query[StepChanges], frozen=True):
    branch: int
    step: int


class CompareSteps(Request[StepChanges], frozen=True):
    needs_token = False
    branch: int
    step: int
    base_branch: int
    base_step: int


class PartingSteps(Struct):
    """Both are the last steps if the branches do the `same` throughout."""

    same: bool
    step: int
    base_step: int


class FindParting(Request[PartingSteps], frozen=True):
    needs_token = False
    branch: int
    base_branch: int


class Counts(Struct):
    """`changes` counts bindings by kind, the most telling first, and `size` is how much changed in all.

    `summary` is a sentence on what the step did. It is `alarming` if it failed or lost information.
    """

    changes: dict[str, int]
    functions: int
    findings: int
    summary: str
    size: int
    alarming: bool


class GetCounts(Query[Counts], frozen=True):
    branch: int
    step: int


class FindingRow(Struct):
    function: str
    variable: int | None
    message: str


class FindingGroup(Struct):
    lens: str
    cause: str
    count: int
    offer: Offer | None
    items: list[FindingRow]


class GetFindings(Query[list[FindingGroup]], frozen=True):
    branch: int
    step: int


class GetPython(Query[str], frozen=True):
    branch: int
    step: int
