"""A value's history, and where it is to be found at each step."""

from collections.abc import Iterable, Iterator

from explorer.analysis.lineage import DEVICE_SUFFIX, BindingRef, Lineages, Provenance
from explorer.analysis.origins import origins_of
from explorer.analysis.relax.notation import title
from explorer.model.annotation import Id
from explorer.model.trace import Module, ModuleId
from explorer.protocol.graphs import (
    GetHistory,
    HistoryRow,
    OriginRow,
    SourceBinding,
    ValueHistory,
    Whereabouts,
)
from explorer.tracefile.redaction import redact_origin
from explorer.views.session import Session, asked_of_branch, handles
from explorer.views.wording.outcomes import event_words
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

MOST_SOURCES = 40
FATES = {
    "kernel": "",
    "view": "It is a view or a grouping of other values, and needs no kernel.",
    "runtime": "The VM computes it, without a kernel.",
    "operator": "It is still a high-level operator.",
    "input": "It is a parameter.",
    "folded": "It was folded into a constant.",
    "dead": "It was removed, since nothing needed it.",
}
UNFOLLOWED = "It exists only inside one pass, or in the step compared with, so it has no history here."


@asked_of_branch
def _of_each_variable(branch: BranchAnalysis) -> Iterator[GetHistory]:
    for identity, modules in branch.modules_around.items():
        drawn = {
            (function, key): None
            for module in modules
            for function, table in branch.analyses.tables(module).items()
            for key in table.variables
        }
        yield from (GetHistory(branch.id, identity, function, key) for function, key in drawn)


@handles
def history(session: Session, request: GetHistory, _: Monitor) -> ValueHistory:
    branch = session.branch(request.branch)
    found = branch.find_binding(ModuleId(request.module), request.function, Id(request.variable))
    if found is None:
        return ValueHistory([], None, [], [], [], (), UNFOLLOWED, [])
    lineages, told = found[0], found[0].provenance(found[1])
    # One provenance serves its value at every step. It is kept too, so that its `id` is not used again.
    key = ("history", branch.id, id(told))
    return branch.analyses.once(
        key, lambda: (told, _compose(branch, lineages, told)), lambda _: len(told.thread)
    )[1]


def source_binding(lineages: Lineages, ref: BindingRef) -> SourceBinding:
    value = lineages.value(ref)
    step = lineages.chain.states[ref.position].step
    return SourceBinding(
        step, ref.function, ref.variable, lineages.name(ref), title(value) if value else "parameter"
    )


def origin_rows(lineages: Lineages, refs: Iterable[BindingRef]) -> list[OriginRow]:
    rows: dict[object, OriginRow] = {}
    for each in map(redact_origin, origins_of(lineages, refs)[:MOST_SOURCES]):
        key = (each.file, each.line) if each.file else each.name
        row = rows.setdefault(key, OriginRow([], [], each.file, each.position, each.code))
        row.names += [each.name] * (each.name not in row.names)
        row.operators += [each.operator] * (each.operator not in row.operators)
    return list(rows.values())


def _compose(branch: BranchAnalysis, lineages: Lineages, told: Provenance) -> ValueHistory:
    states = lineages.chain.states
    events = [
        HistoryRow(
            at, e.kind, e.before, e.after, event_words(e.kind, e.before, e.after, branch.steps[at].name)
        )
        for e in told.events
        for at in [states[e.ref.position].step]
    ]
    return ValueHistory(
        events,
        next((event.step for event in events if event.kind == "widened"), None),
        _places(branch, lineages, told, {event.step for event in events if event.kind == "fused"}),
        list(lineages.inside(told)),
        [source_binding(lineages, ref) for ref in told.sources[:MOST_SOURCES]],
        told.kernels,
        FATES[told.fate],
        origin_rows(lineages, told.sources or told.thread[:1]),
    )


def _places(
    branch: BranchAnalysis, lineages: Lineages, told: Provenance, fused: set[int]
) -> list[Whereabouts]:
    """At the step that fuses or removes a binding it is still drawn, and in TIR its kernel stands for it."""
    held = {
        lineages.module(ref.position).id: (ref.function, lineages.flow(ref).holder(ref.variable).id)
        for ref in told.thread
    }
    kernel = next(iter(told.kernels), None)
    places: list[Whereabouts] = []
    last: tuple[str | None, Id | None] | None = None
    for index, before, after in _turns(branch):
        module = after.id if after.id in held and index not in fused else before.id
        now = held.get(module) or (_kernel_in(branch, after, kernel), None)
        if now != last:
            places.append(Whereabouts(index, now[0], now[1], module if module in held else None))
            last = now
    return places


def _turns(branch: BranchAnalysis) -> list[tuple[int, Module, Module]]:
    """The steps at which a value may have moved, with the modules as the chains of lineage have them."""

    def on_chain(module: Module) -> Module:
        place = branch.timeline.place(module)
        return place[0].states[place[1]].module if place else module

    def compute() -> list[tuple[int, Module, Module]]:
        turns, last = [], None
        for index, step in enumerate(branch.steps):
            before, after = on_chain(step.before), on_chain(step.result)
            now = (before.id, after.id) if after.has_relax else [entry.name for entry in after.entries]
            if now != last:
                turns.append((index, before if after.has_relax else after, after))
            last = now
        return turns

    return branch.analyses.once(("turns", branch.id), compute, len)


def _kernel_in(branch: BranchAnalysis, module: Module, kernel: str | None) -> str | None:
    def hosts() -> dict[str, str]:
        names = [] if module.has_relax else [entry.name for entry in module.entries]
        return {DEVICE_SUFFIX.sub("", name): name for name in reversed(names)} | {
            name: name for name in names
        }

    return branch.analyses.once(("kernel hosts", module.id), hosts, len).get(kernel) if kernel else None
