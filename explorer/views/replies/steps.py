"""The pass tree, and what one step did."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.analysis.compare import find_parting
from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.lenses import lenses
from explorer.analysis.lineage import DEVICE_SUFFIX
from explorer.analysis.names import KnownAs, known_names
from explorer.analysis.relax.table import RETURN
from explorer.analysis.timeline import is_pipeline
from explorer.compiler import export
from explorer.compiler.invocations import action_start, invocations_to
from explorer.compiler.kernel_edits import KERNEL_ACTIONS
from explorer.compiler.options import TARGETS
from explorer.execution.devices.registry import device_names
from explorer.model import known_passes
from explorer.model.known_passes import Trait
from explorer.model.trace import Entry, Module
from explorer.protocol import steps as protocol
from explorer.protocol.messages import Query
from explorer.tracefile.redaction import redact_action
from explorer.views.replies.summary import input_sentence
from explorer.views.replies.workbench import split_about
from explorer.views.session import Session, asked_of_branch, handles
from explorer.views.wording.outcomes import MEANINGS, step_summary
from explorer.views.wording.pipeline import describe_steps
from explorer.views.wording.troubles import trouble_of
from explorer.views.workspace import BranchAnalysis, same_release
from explorer.worker import Monitor

MOST_ROWS = 400


@handles
def overview(session: Session, request: protocol.GetOverview, _: Monitor) -> protocol.Overview:
    workspace = session.workspace
    history = workspace.history
    can_run = session.connected and not session.restriction and history.engine is not None
    return protocol.Overview(
        history.contents.notices,
        history.contents.current,
        session.connected,
        can_run,
        session.restriction if session.connected else None,
        [protocol.LensSummary(lens.name, lens.summary, bool(lens.applies_to)) for lens in lenses().values()],
        device_names(),
        [_branch(session, name, can_run) for name in workspace.names],
        [report for _, report in session.runs.values()],
        session.prepared is not None,
        session.connected and session.can_save,
        bool(session.jobs),
        TARGETS,
    )


def _branch(session: Session, name: str, can_run: bool) -> protocol.BranchSummary:
    branch, history = session.workspace.branch(name), session.workspace.history
    origin, own = branch.history.contents.origin, can_run and name not in session.workspace.guests
    outer = [step for step in branch.steps if step.depth == 0]
    failed = [at for at in branch.timeline.atoms() if branch.steps[at].error and outer[-1].error]
    is_ones_own = session.connected and not (
        session.restriction or session.is_shared or name in session.workspace.guests
    )
    kernels = (each.function for each in branch.steps[0].result.entries if failed and each.kind == "tir")
    is_for_a_gpu = branch.target_kind == "llvm" and any(
        uses_threads(branch.analyses.prim_func(each)) for each in kernels
    )
    words = branch.analyses.once(("step words", branch.id), lambda: describe_steps(branch.timeline), len)
    return protocol.BranchSummary(
        branch.id,
        name,
        origin.title,
        origin.tvm,
        origin.term,
        branch.target_kind,
        [
            protocol.StepSummary(
                step.name,
                words[index].label,
                step.depth,
                step.seconds,
                step.error,
                step.log,
                _caption(branch, index),
                known_passes.has(step.name, Trait.SCHEDULES),
                step.changed,
                step.folded,
                is_pipeline(branch.steps, index),
                step.before.id,
                step.result.id,
                branch.first_steps[step.result.id],
                branch.step_keys[index],
                words[index].purpose,
                words[index].phase,
                known_passes.LOSSES.get(step.name),
                trouble_of(step, is_for_a_gpu),
            )
            for index, step in enumerate(branch.steps)
        ],
        failed[-1] if failed else None,
        session.checks.get(branch.id),
        own,
        own and history.can_undo(name),
        own and history.can_redo(name),
        is_ones_own and len(history.contents.branches) > 1,
        session.trials.get(branch.id, {}),
    )


def _caption(branch: BranchAnalysis, index: int) -> protocol.PrimitiveCaption | None:
    if not (code := branch.steps[index].code):
        return None
    action = branch.steps[action_start(branch.steps, index)].action
    return protocol.PrimitiveCaption(code.splitlines()[-1], split_about((action and action.python) or "")[0])


@asked_of_branch
def _of_each_step(branch: BranchAnalysis) -> Iterator[Query[object]]:
    for kind in (protocol.GetStep, protocol.GetCounts, protocol.GetFindings, protocol.GetPython):
        yield from (kind(branch.id, index) for index in range(len(branch.steps)))


@handles
def step(session: Session, request: protocol.GetStep, _: Monitor) -> protocol.StepChanges:
    branch = session.branch(request.branch)
    before = branch.steps[request.step].before
    return _changes(session, branch, request.step, before, branch.step_diff(request.step))


@handles
def compare(session: Session, request: protocol.CompareSteps, _: Monitor) -> protocol.StepChanges:
    branch, base = session.branch(request.branch), session.branch(request.base_branch)
    diff = base.diff_to(request.base_step, branch, request.step)
    return _changes(session, branch, request.step, base.steps[request.base_step].result, diff)


@handles
def parting(session: Session, request: protocol.FindParting, _: Monitor) -> protocol.PartingSteps:
    branch, base = session.branch(request.branch), session.branch(request.base_branch)
    found = find_parting(base.timeline, branch.timeline, same_release(base, branch))
    return protocol.PartingSteps(
        found is None,
        len(branch.steps) - 1 if found is None or found.second is None else found.second,
        len(base.steps) - 1 if found is None or found.first is None else found.first,
    )


@handles
def counts(session: Session, request: protocol.GetCounts, _: Monitor) -> protocol.Counts:
    branch = session.branch(request.branch)
    record, diff = branch.steps[request.step], branch.step_diff(request.step)
    changes = grouping.tally(diff)
    functions = changes.pop("functions")
    return protocol.Counts(
        changes,
        functions,
        len(branch.findings(request.step)),
        step_summary(record, diff) if request.step or record.error else input_sentence(branch),
        functions + sum(changes.values()),
        record.error is not None or "widened" in changes,
    )


@handles
def findings(session: Session, request: protocol.GetFindings, _: Monitor) -> list[protocol.FindingGroup]:
    return [
        protocol.FindingGroup(
            lens,
            cause,
            len(found),
            found[0].offer,
            [protocol.FindingRow(each.function, each.variable, each.message) for each in found[:MOST_ROWS]],
        )
        for (lens, cause), found in session.branch(request.branch).finding_groups(request.step).items()
    ]


@handles
def python(session: Session, request: protocol.GetPython, _: Monitor) -> str:
    """The code for a failed step runs into the failure."""
    steps = session.branch(request.branch).steps
    invocations = invocations_to(steps, request.step, whole=steps[request.step].after is None)
    if session.restriction or not session.connected:
        invocations = [replace(each, action=redact_action(each.action)) for each in invocations]
    return export.to_python(invocations)


def _changes(
    session: Session, branch: BranchAnalysis, index: int, before: Module, diff: ModuleDiff
) -> protocol.StepChanges:
    after, groups = branch.steps[index].result, grouping.group(diff)
    changes = {change.name: change for change in diff.functions}
    removed = [change.before for change in diff.functions if change.before and not change.after]
    telling = {
        row.function: change.variable.id
        for group in reversed(groups)
        for row in reversed(group.rows)
        if (change := row.targets[0][1])
    }
    term = branch.history.contents.origin.term
    functions = [
        protocol.FunctionSummary(
            entry.name,
            entry.kind,
            changes[entry.name].status if entry.name in changes else None,
            session.views.view(branch.timeline, before, after, entry.name, changes.get(entry.name), term).id,
            entry.function,
            _split_from(entry),
            telling.get(entry.name, RETURN) if entry.kind == "relax" else None,
        )
        for entry in sorted([*after.entries, *removed], key=_reading_order)
    ]
    names = functools.cache(
        lambda name, is_new: known_names(branch.timeline, after if is_new else before, name)
    )
    return protocol.StepChanges(
        functions, _usual_function(branch, index), [_group(each, names) for each in groups]
    )


def _reading_order(entry: Entry) -> tuple[bool, bool, str]:
    return entry.kind != "relax", entry.name != "main", entry.name


def _split_from(entry: Entry) -> str | None:
    host = DEVICE_SUFFIX.sub("", entry.name)
    return host if entry.kind == "tir" and host != entry.name else None


def _usual_function(branch: BranchAnalysis, index: int) -> str | None:
    """A primitive's kernel, or `main`. Without one, that of the step before, so that stepping is steady."""

    def follow() -> list[str | None]:
        found: list[str | None] = []
        last = None
        for step in branch.steps:
            if step.action and step.action.kind in KERNEL_ACTIONS:
                last = step.action.text or last
            entries, before = (
                sorted(step.result.entries, key=_reading_order),
                branch.analyses.entries(step.before),
            )
            changed = [e for e in entries if e.name not in before or before[e.name].function != e.function]
            choices = [
                *(changed if step.code or (step.action and step.action.kind == "kernel") else ()),
                *(e for e in entries if step.code and e.name == last),
                *(e for e in entries if e.name == "main"),
                *(e for e in entries if last and e.name == DEVICE_SUFFIX.sub("", last)),
                *(e for e in entries if last and last in (e.name, _split_from(e))),
                *changed,
                *entries,
            ]
            last = choices[0].name if choices else last
            found.append(last if choices else None)
        return found

    return branch.analyses.once(("usual functions", branch.id), follow, len)[index]


def _group(group: grouping.Group, names: Callable[[str, bool], KnownAs]) -> protocol.ChangeGroup:
    rows = [
        protocol.ChangeRow(
            row.function,
            row.label,
            next((change.variable.name for _, change in row.targets if change), None),
            row.before,
            row.after,
            [change.variable.id for _, change in row.targets if change],
            row.after == grouping.NEW_BODY and row.details is not tuple,
            next((names(name, bool(c.after))(c.variable.id) for name, c in row.targets if c), None),
        )
        for row in group.rows[:MOST_ROWS]
    ]
    return protocol.ChangeGroup(
        group.kind, group.heading, rows, len(group.rows) - len(rows), MEANINGS[group.kind]
    )
