"""All that a lens can say. The viewer draws these and knows nothing of any one lens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.kernels.inventory import Inventory
from explorer.analysis.lineage import BindingRef, Lineages
from explorer.analysis.relax.dataflow import Flow
from explorer.analysis.relax.table import BindingTable
from explorer.analysis.timeline import Timeline
from explorer.model.annotation import Id
from explorer.model.observations import SketchRow
from explorer.model.origins import ValueOrigin
from explorer.model.trace import Module, ModuleId, StepRecord
from explorer.model.values import Place, Value, ValueDrift


@dataclass(frozen=True)
class Offer:
    """Passes to try with one click. `{}` in them takes a value that the user types, `suggestion` at first.

    With `rebuild`, they start a branch at the input and the target's build follows, under `options`.
    """

    label: str
    passes: str
    suggestion: str | None = None
    rebuild: bool = False
    options: str = "{}"


@dataclass(frozen=True)
class LensFinding:
    """`message` names the binding, the cause and what to do. Findings with one `cause` are grouped."""

    function: str
    variable: Id | None
    binding: str | None
    cause: str
    message: str
    offer: Offer | None = None
    origin: ValueOrigin | None = None


@dataclass(frozen=True)
class Mark:
    """A line on a node. `tone` is plain, good or bad; `inputs` relabels its operands in order.

    `heat`, from 0 to 1, tints the node.
    """

    variable: Id
    text: str
    tone: str = "plain"
    inputs: tuple[str, ...] = ()
    heat: float | None = None


@dataclass(frozen=True)
class MarkedRegion:
    label: str
    variables: tuple[Id, ...]


@dataclass(frozen=True)
class Fact:
    """A row of the lens's panel. A click on it selects `variable`. `sketch` is a tree, beside another."""

    subject: str
    lines: tuple[str, ...]
    variable: Id | None = None
    offer: Offer | None = None
    sketch: tuple[SketchRow, ...] = ()


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    label: str
    variable: Id | None


@dataclass(frozen=True)
class Lane:
    label: str
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Chart:
    """Lanes over a shared axis, with one `curve` value for each position on it."""

    caption: str
    lanes: tuple[Lane, ...]
    curve: tuple[int, ...]


@dataclass
class Reading:
    summary: str = ""
    marks: list[Mark] = field(default_factory=list)
    regions: list[MarkedRegion] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    chart: Chart | None = None


@dataclass(frozen=True)
class LensContext:
    """A module, and the step at which it is being looked at.

    Several steps may leave the same module, and a reading must be the same at all of them. So only
    `of_step` may go by `index` and `step`. `run` is the last run, for the lenses that ask for one.
    """

    timeline: Timeline
    index: int
    module: Module
    run: "MeasuredRun | None" = field(default=None, compare=False)
    _finders: dict[tuple[ModuleId, str], Callable[[Id], list[Id]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def analyses(self) -> AnalysisCache:
        return self.timeline.analyses

    @property
    def step(self) -> StepRecord:
        return self.timeline.steps[self.index]

    @property
    def tables(self) -> dict[str, BindingTable]:
        return self.analyses.tables(self.module)

    def flow(self, function: str) -> Flow:
        return self.analyses.flow(self.module, function)

    def has_run(self, name: str) -> bool:
        """Whether the pass `name` has had a hand in this module."""
        runs = (run for run in self._runs(name) if run.step.changed)
        return any(self.timeline.leads_to(run.module, self.module) for run in runs)

    def after_pass(self, name: str) -> "LensContext | None":
        """The same compile just after the pass `name`, whether that lies ahead or behind."""
        timeline, runs = self.timeline, self._runs(name)
        here = timeline.anchor(self.module)
        related = (
            run for run in runs if timeline.leads_to(run.module, here) or timeline.leads_to(here, run.module)
        )
        return next(related, None)

    def latest_run(self, name: str) -> "LensContext | None":
        """Just after the last run of the pass `name` that led to this module, even if it changed nothing."""
        here = self.timeline.anchor(self.module)
        return next((run for run in self._runs(name)[::-1] if self.timeline.leads_to(run.module, here)), None)

    def _runs(self, name: str) -> list["LensContext"]:
        def find() -> list[LensContext]:
            steps = ((index, self.timeline.steps[index]) for index in self.timeline.atoms())
            return [LensContext(self.timeline, at, s.after) for at, s in steps if s.name == name and s.after]

        return self.analyses.once(("runs", self.timeline, name), find, len)

    def counterparts(self, other: "LensContext", function: str, variable: Id) -> list[Id]:
        """What a variable of another scene's module is in this one."""
        key = other.module.id, function
        if key not in self._finders:
            self._finders[key] = self._finder(other, function)
        return self._finders[key](variable)

    def _finder(self, other: "LensContext", function: str) -> Callable[[Id], list[Id]]:
        here, there = self.timeline.place(self.module), self.timeline.place(other.module)
        if other.module.same_code(self.module):
            return lambda variable: [variable]
        if here is None or there is None:
            return lambda _: []
        lineages, flow = Lineages.of(here[0] if here[1] > there[1] else there[0]), other.flow(function)

        def find(variable: Id) -> list[Id]:
            found = lineages.spread(BindingRef(there[1], function, flow.unit(variable)), here[1])
            return [ref.variable for ref in found if ref.function == function]

        return find


@dataclass(frozen=True)
class MeasuredRun:
    """A run of the module in `context`. `calls` has the microseconds of each call, and what it computes."""

    context: LensContext
    device: str
    calls: tuple[tuple[float, tuple[Place, ...]], ...]
    values: tuple[Value, ...]
    drifts: tuple[ValueDrift, ...] = ()

    def variable(self, place: Place) -> Id | None:
        table = self.context.tables.get(place[0])
        return table.keys[place[1]] if table and place[1] < len(table.keys) else None

    def counterparts(self, context: LensContext, function: str, place: Place) -> list[Id]:
        """Return what a value of the run is in `function` at another step."""
        key = self.variable(place) if place[0] == function else None
        return [] if key is None else context.counterparts(self.context, function, key)


def _nothing(_: LensContext) -> Iterable[LensFinding]:
    return ()


@dataclass(frozen=True)
class Lens:
    """`of_module` finds what holds of a module, and is reported at the step where it starts to hold.
    `of_step` finds what one pass did or failed to do. `read` explains one Relax function, and
    `read_kernel` a PrimFunc, with its lines in the place of variables. A lens that shows a run says
    which runs it `applies_to`, and is offered only after one of those.
    """

    name: str
    summary: str
    read: Callable[[LensContext, str], Reading]
    of_module: Callable[[LensContext], Iterable[LensFinding]] = _nothing
    of_step: Callable[[LensContext], Iterable[LensFinding]] = _nothing
    read_kernel: Callable[[Inventory], Reading] | None = None
    applies_to: Callable[[MeasuredRun], bool] | None = None


def finding(
    table: BindingTable, function: str, variable: Id, cause: str, message: str, offer: Offer | None = None
) -> LensFinding:
    return LensFinding(function, variable, table.name(variable), cause, message, offer)


def listed(names: Iterable[str], most: int = 6) -> str:
    items = list(dict.fromkeys(names))
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
