"""The pass tree, and what one step did."""

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.analysis.compare import diff_apart, real_differences
from explorer.analysis.lenses import LENSES, findings_at
from explorer.analysis.lenses.vocabulary import LensFinding, Offer
from explorer.analysis.timeline import is_pipeline
from explorer.model.trace import Module
from explorer.views.drawing.vocabulary import Json
from explorer.views.functions import Views
from explorer.views.workspace import BranchAnalysis, Workspace, same_release

MOST_ROWS = 400


def overview(workspace: Workspace) -> Json:
    contents = workspace.history.contents
    return {
        "title": contents.origin.title,
        "tvm": contents.origin.tvm,
        "term": contents.origin.term,
        "target": contents.origin.target,
        "notices": contents.notices,
        "current": contents.current,
        "canUndo": workspace.history.can_undo,
        "lenses": [{"name": lens.name, "summary": lens.summary} for lens in LENSES.values()],
        "branches": [{"name": name, "steps": _tree(workspace.branch(name))} for name in workspace.names],
    }


def _tree(branch: BranchAnalysis) -> list[Json]:
    scenes: dict[int, int] = {}
    for index in (*branch.timeline.atoms(), *range(len(branch.steps))):
        scenes.setdefault(branch.steps[index].result.id, index)
    return [
        {
            "name": step.name,
            "depth": step.depth,
            "seconds": step.seconds,
            "error": step.error,
            "changed": step.changed,
            "folded": step.folded,
            "pipeline": is_pipeline(branch.steps, index),
            "before": step.before.id,
            "after": step.result.id,
            "scene": scenes[step.result.id],
        }
        for index, step in enumerate(branch.steps)
    ]


def counts(branch: BranchAnalysis, index: int) -> Json:
    return {"changes": grouping.tally(branch.step_diff(index)), "findings": len(findings(branch, index))}


def distant_diff(base: BranchAnalysis, base_index: int, branch: BranchAnalysis, index: int) -> ModuleDiff:
    diff = diff_apart(
        base.timeline, base.steps[base_index].result, branch.timeline, branch.steps[index].result
    )
    return real_differences(branch.analyses, diff, same_release(base, branch))


def step(views: Views, branch: BranchAnalysis, index: int, base: tuple[BranchAnalysis, int] | None) -> Json:
    after = branch.steps[index].result
    before = base[0].steps[base[1]].result if base else branch.steps[index].before
    diff = distant_diff(*base, branch, index) if base else branch.step_diff(index)
    groups = grouping.group(diff)
    return {
        "functions": _functions(views, before, after, diff),
        "groups": [_group(group) for group in groups],
    }


def _functions(views: Views, before: Module, after: Module, diff: ModuleDiff) -> list[Json]:
    changes = {change.name: change for change in diff.functions}
    removed = [change.before for change in diff.functions if change.before and not change.after]
    entries = sorted([*after.entries, *removed], key=lambda e: (e.kind != "relax", e.name != "main", e.name))
    return [
        {
            "name": entry.name,
            "kind": entry.kind,
            "status": changes[entry.name].status if entry.name in changes else None,
            "view": views.number(before, after, entry.name, changes.get(entry.name)),
        }
        for entry in entries
    ]


def _group(group: grouping.Group) -> Json:
    rows = [
        {
            "function": row.function,
            "label": row.label,
            "before": row.before,
            "after": row.after,
            "name": next((change.variable.name for _, change in row.targets if change), None),
            "variables": [change.variable.id for _, change in row.targets if change],
        }
        for row in group.rows[:MOST_ROWS]
    ]
    return {"kind": group.kind, "heading": group.heading, "rows": rows, "more": len(group.rows) - len(rows)}


def findings(branch: BranchAnalysis, index: int) -> list[tuple[str, LensFinding]]:
    return branch.analyses.once(
        ("findings at", branch.timeline, index), lambda: findings_at(branch.timeline, index)
    )


def finding_groups(branch: BranchAnalysis, index: int) -> list[Json]:
    groups: dict[tuple[str, str], list[LensFinding]] = {}
    for lens, finding in findings(branch, index):
        groups.setdefault((lens, finding.cause), []).append(finding)
    return [
        {
            "lens": lens,
            "cause": cause,
            "offer": offer(found[0].offer),
            "count": len(found),
            "items": [
                {"function": f.function, "variable": f.variable, "message": f.message}
                for f in found[:MOST_ROWS]
            ],
        }
        for (lens, cause), found in groups.items()
    ]


def offer(given: Offer | None) -> Json | None:
    return vars(given) if given else None
