"""Diffs between steps that no pass connects, and the point at which two branches part."""

from dataclasses import dataclass
from itertools import zip_longest

from explorer.analysis.cache import AnalysisCache, FunctionChange, ModuleDiff
from explorer.analysis.kernels.pairing import extent_of
from explorer.analysis.relax.notation import annotation_text
from explorer.analysis.textdiff import diff_plain
from explorer.analysis.timeline import Timeline
from explorer.model.annotation import Id
from explorer.model.trace import Entry, Module


@dataclass(frozen=True)
class Parting:
    """The first steps whose results differ. One is None if that branch had already ended."""

    first: int | None
    second: int | None
    diff: ModuleDiff


def real_differences(analyses: AnalysisCache, diff: ModuleDiff, same_release: bool) -> ModuleDiff:
    """Drops functions that are separate objects and nothing more."""
    return ModuleDiff(
        tuple(each for each in diff.functions if _differs(analyses, each, same_release)), diff.notes
    )


def diff_apart(first: Timeline, before: Module, second: Timeline, after: Module) -> ModuleDiff:
    """Two bindings pair up if each continues the same binding of the two inputs."""
    analyses, start, end = first.analyses, first.place(before), second.place(after)
    if start is None or end is None or (start[0] is end[0] and start[1] <= end[1]):
        return second.diff(before, after)

    def follow(name: str) -> dict[Id, Id]:
        inputs = [chain.states[0].module for chain, _ in (start, end)]
        if any(name not in analyses.tables(module) for module in inputs):
            return {}
        old, new = (chain.followed_pairs(0, position, name) for chain, position in (start, end))
        change = analyses.change(inputs[0], inputs[1], name)
        roots = change.diff.matching.pairs if change else {key: key for key in old}
        return {old[key]: new[other] for key, other in roots.items() if key in old and other in new}

    return analyses.diff(before, after, follow)


def find_parting(first: Timeline, second: Timeline, same_release: bool) -> Parting | None:
    """Passes that change nothing are passed over, so one more of those is not a parting."""
    analyses = first.analyses
    modules: list[Module] = []
    for pair in zip_longest(_effective(first), _effective(second)):
        steps = [
            None if at is None else line.steps[at] for line, at in zip((first, second), pair, strict=True)
        ]
        modules = [step.result if step else modules[side] for side, step in enumerate(steps)]
        diff = real_differences(analyses, diff_apart(first, modules[0], second, modules[1]), same_release)
        if diff.functions or diff.notes or len({bool(step and step.error) for step in steps}) > 1:
            return Parting(pair[0], pair[1], diff)
    return None


def _effective(timeline: Timeline) -> list[int]:
    steps = timeline.steps
    return [at for at in timeline.atoms() if at == 0 or steps[at].changed or steps[at].error]


def _differs(analyses: AnalysisCache, change: FunctionChange, same_release: bool) -> bool:
    old, new = change.before, change.after
    if old is None or new is None or change.diff.changes or change.diff.notes:
        return True
    if old.kind == "relax":
        return False
    if old.name == "shape_func":  # VMShapeLower orders its independent statements by memory address.
        return same_release and sorted(analyses.lines(old.function)) != sorted(analyses.lines(new.function))
    if same_release:
        return bool(diff_plain(*(analyses.archive.script(entry.function).text for entry in (old, new))))
    return _skeleton(analyses, old) != _skeleton(analyses, new)


def _skeleton(analyses: AnalysisCache, entry: Entry) -> object:
    """Releases print the same PrimFunc differently, so only its buffers and loop nest are compared."""
    kernel = analyses.kernel(entry)
    buffers = sorted(annotation_text(param.annotation) for param in kernel.params) if kernel else []
    rows = analyses.outline(entry.function)
    return buffers, [(row.kind, row.depth, [(e.kind, extent_of(e)) for e in row.loops]) for row in rows]
