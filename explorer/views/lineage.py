"""A value's history, and each kernel's place in the compile."""

import re

from explorer.analysis.kernels.outline import WRAPPED_NUMBER
from explorer.analysis.lineage import DEVICE_SUFFIX, BindingRef, Lineages
from explorer.analysis.relax.notation import title
from explorer.model import known_passes
from explorer.model.annotation import Id
from explorer.model.known_passes import Trait
from explorer.model.trace import Entry, FunctionId, ModuleId
from explorer.views.drawing.vocabulary import Json
from explorer.views.workspace import BranchAnalysis

MOST_SOURCES = 40
LAUNCH = re.compile(r"(blockIdx|threadIdx)\.([xyz]) × (.*)")
SHARED_TERM = re.compile(r"^ *(cse_\w+)(?:: [^=]+)? = (.*)$", re.MULTILINE)
DEEPEST_TERM = 4
FATES = {
    "kernel": "",
    "view": "It is a view or a grouping of other values, and needs no kernel.",
    "runtime": "The VM computes it, without a kernel.",
    "operator": "It is still a high-level operator.",
    "input": "It is a parameter.",
    "folded": "It was folded into a constant.",
    "dead": "It was removed, since nothing needed it.",
}


def find_binding(
    branch: BranchAnalysis, module: ModuleId, function: str, variable: Id
) -> tuple[Lineages, BindingRef] | None:
    """A module from inside a pass lies on no chain, so its variable is looked for in those that do."""
    index = next(
        (at for at, step in enumerate(branch.steps) if module in (step.before.id, step.result.id)), None
    )
    if index is None:
        return None
    step = branch.steps[index]
    place = branch.timeline.place(step.before if step.before.id == module else step.result)
    chain = place[0] if place else branch.timeline.chain_at(index)
    for position in [place[1]] if place else range(len(chain.states)):
        table = branch.analyses.tables(chain.states[position].module).get(function)
        if table and variable in table.variables:
            unit = branch.analyses.flow(chain.states[position].module, function).unit(variable)
            return Lineages.of(chain), BindingRef(position, function, unit)
    return None


def _source(lineages: Lineages, ref: BindingRef) -> Json:
    value = lineages.value(ref)
    return {
        "step": lineages.chain.states[ref.position].step,
        "function": ref.function,
        "variable": ref.variable,
        "name": lineages.name(ref),
        "title": title(value) if value else "parameter",
    }


def provenance(branch: BranchAnalysis, module: ModuleId, function: str, variable: Id) -> Json | None:
    found = find_binding(branch, module, function, variable)
    if found is None:
        return None
    lineages, told = found[0], found[0].provenance(found[1])

    def compose() -> Json:
        states = lineages.chain.states
        events = [
            {"step": states[e.ref.position].step, "kind": e.kind, "before": e.before, "after": e.after}
            for e in told.events
        ]
        return {
            "events": events,
            "lostAt": next((event["step"] for event in events if event["kind"] == "widened"), None),
            "places": [
                [states[s.position].module.id, s.function, lineages.flow(s).holder(s.variable).id]
                for s in told.thread
            ],
            "sources": [_source(lineages, ref) for ref in told.sources[:MOST_SOURCES]],
            "kernels": told.kernels,
            "fate": FATES[told.fate],
        }

    return branch.analyses.once(("story", id(told)), compose)


def last_relax_step(branch: BranchAnalysis) -> int:
    chain = branch.timeline.chain_at(len(branch.steps) - 1)
    return chain.states[-1].step if chain.states else 0


def kernels(branch: BranchAnalysis) -> list[Json]:
    """The PrimFuncs of the last module that has Relax in it."""
    chain = branch.timeline.chain_at(len(branch.steps) - 1)
    lineages = Lineages.of(chain) if chain.states else None
    module = branch.steps[last_relax_step(branch)].result
    launched: dict[str, dict[str, tuple[Entry, Entry]]] = {}
    for step in branch.steps:
        for entry in step.result.entries if step.name == known_passes.SPLIT_HOST_DEVICE else ():
            if DEVICE_SUFFIX.search(entry.name) and module.entry(entry.name) is None:
                host = step.result.entry(DEVICE_SUFFIX.sub("", entry.name)) or entry
                launched.setdefault(host.name, {})[entry.name] = entry, host
    found = []
    for entry in module.entries:
        if entry.kind == "tir":
            calls = lineages.calls(entry.name) if lineages else []
            sources = [_source(lineages, ref) for ref in lineages.sources_of(calls[:1])] if lineages else []
            found.append(
                {
                    "name": entry.name,
                    "calls": len(calls),
                    "sources": sources[:MOST_SOURCES],
                    "unscheduled": _before_scheduling(branch, entry.name),
                    "scheduled": entry.function,
                    "launches": [_launch(branch, *each) for each in launched.get(entry.name, {}).values()],
                }
            )
    return found


def _before_scheduling(branch: BranchAnalysis, name: str) -> FunctionId | None:
    for step in branch.steps:
        old, new = step.before.entry(name), step.result.entry(name)
        if known_passes.has(step.name, Trait.SCHEDULES) and old and new and old.function != new.function:
            return old.function
    return None


def _launch(branch: BranchAnalysis, entry: Entry, host: Entry) -> Json:
    texts = (branch.analyses.archive.script(each.function).text for each in (host, entry))
    shared = {name: term for text in texts for name, term in SHARED_TERM.findall(text)}

    def spell_out(text: str, depth: int = 0) -> str:
        """CommonSubexprElim gives parts of an extent names, which mean nothing outside the kernel."""
        terms = shared if depth < DEEPEST_TERM else {}
        return re.sub(
            r"\bcse_\w+", lambda n: f"({spell_out(terms[n[0]], depth + 1)})" if n[0] in terms else n[0], text
        )

    extents: dict[str, dict[str, str]] = {"blockIdx": {}, "threadIdx": {}}
    for part in branch.analyses.outline(entry.function).parts:
        if found := LAUNCH.fullmatch(part.label):
            extents[found[1]].setdefault(found[2], WRAPPED_NUMBER.sub(r"\1", spell_out(found[3])))
    grid, block = ([extents[tag].get(axis, "1") for axis in "xyz"] for tag in extents)
    return {"name": entry.name, "grid": grid, "block": block}
