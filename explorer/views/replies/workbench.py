"""A kernel's schedule as steps, and its schedule or its TIR as text to edit."""

import itertools
import json
from dataclasses import replace
from typing import TYPE_CHECKING

from explorer.analysis.kernels.wording import short
from explorer.compiler import export, kernel_edits
from explorer.compiler.history import Request
from explorer.compiler.invocations import action_start
from explorer.compiler.kernel_edits import EditSite, FoundSchedule
from explorer.compiler.options import CUDA_WITHOUT_GPU
from explorer.model import tir
from explorer.model.errors import InputError
from explorer.model.trace import ABOUT, Action, FunctionId
from explorer.protocol import workbench as protocol
from explorer.protocol.location import BranchStep
from explorer.views.kernel_list import last_whole_step
from explorer.views.replies.editing import moved_to, switch_to
from explorer.views.replies.kernels import target_of
from explorer.views.session import Session, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Jobs, Monitor

if TYPE_CHECKING:
    from explorer.compiler.passes import jobs
else:
    jobs = Jobs("explorer.compiler.passes.jobs")


def _site(branch: BranchAnalysis, kernel: str) -> EditSite:
    return kernel_edits.site_of(branch.steps, branch.timeline.atoms(), kernel)


def _schedule(branch: BranchAnalysis, kernel: str, site: EditSite, monitor: Monitor) -> FoundSchedule:
    if site.own and site.own.kind == "schedule":
        about, code = split_about(site.own.python or "")
        return FoundSchedule(code, about or "This is your schedule.")
    if site.scheduler is not None:
        question = kernel_edits.question_at(branch.steps, site.scheduler, kernel)
        return branch.history.live("replay a schedule").schedule_of(question, monitor)
    if site.own:
        return FoundSchedule("", f"{kernel} has your own TIR here. A schedule would take the place of that.")
    return FoundSchedule("", f"No pass has scheduled {kernel} in this branch.")


def split_about(code: str) -> tuple[str, str]:
    """A schedule that a pass made says so in its first line."""
    first, _, rest = code.partition("\n")
    return (first.removeprefix(ABOUT), rest) if first.startswith(ABOUT) else ("", code)


def _branch_name(what: str, kernel: str) -> str:
    return f"{what} of {short(kernel.removeprefix('fused_'), 16)}"


def _action(branch: BranchAnalysis, site: EditSite, kind: str, kernel: str, text: str) -> Action:
    options = kernel_edits.options_after(branch.steps, branch.timeline.atoms(), site.base)
    whole = site.own is not None and not site.own.text and kind == "schedule"
    return Action(kind, "" if whole else kernel, target=branch.target, options=options, python=text)


@handles
def open_schedule(session: Session, request: protocol.OpenSchedule, monitor: Monitor) -> BranchStep:
    branch, kernel = session.branch(request.branch), request.kernel
    site = _site(branch, kernel)
    if site.own and site.own.kind == "schedule":
        return BranchStep(session.workspace.name_of(branch), site.first or 0)
    found = _schedule(branch, kernel, site, monitor)
    if not found.code:
        raise InputError(found.about)
    history, code = switch_to(session, request.branch), f"{ABOUT}{found.about}\n{found.code}"
    base = branch.steps[site.base].result
    for other in history.contents.branches:
        for at, step in enumerate(other.steps):
            if step.action and step.action.python == code and step.before == base:
                history.switch(other.name)
                return moved_to(session, at)
    history.apply(
        [(_action(branch, site, "schedule", kernel, code), None)],
        site.base,
        monitor,
        _branch_name("schedule", kernel),
    )
    return moved_to(session, action_start(history.branch.steps, len(history.branch.steps) - 1))


@handles
def kernel_texts(
    session: Session, request: protocol.GetKernelTexts, monitor: Monitor
) -> protocol.KernelTexts:
    branch, kernel = session.branch(request.branch), request.kernel
    site, index, target = _site(branch, kernel), last_whole_step(branch), target_of(branch, kernel)
    script = branch.analyses.archive.script
    first, last = (branch.steps[at].result.entry(kernel) for at in (site.base, index))
    assert first is not None and last is not None
    try:
        found, refusal = _schedule(branch, kernel, site, monitor), None
    except InputError as error:
        found, refusal = FoundSchedule("", ""), str(error)
    schedule = protocol.EditableText(
        found.code or _starter(branch, first.function), refusal or found.about, None
    )
    if site.own and site.own.kind == "kernel":
        tir = protocol.EditableText(site.own.python or "", "This is your TIR.", None)
    else:
        text, source = (
            script(last.function).text,
            branch.history.export(branch.record, index, monitor, only_tir=True),
        )
        problem = jobs.why_not_parsed(monitor, source, kernel, text)
        refusal = problem and f"The TIR that TVM prints for {kernel} {problem}. Edit its schedule instead."
        tir = protocol.EditableText(text, "Its parameters must stay as they are.", refusal)
    is_mine = site.own is not None and not (site.own.python or "").startswith(ABOUT)
    edited: protocol.Form | None = (
        None if not (site.own and is_mine) else "tir" if site.own.kind == "kernel" else "schedule"
    )
    built = (action.target for action in reversed(branch.actions) if action.kind == "build" and action.target)
    pinned = next(built, json.dumps(CUDA_WITHOUT_GPU) if target == "cuda" else target)
    start, code = (script(first.function).text, found.code) if found.code else (tir.text, "")
    return protocol.KernelTexts(schedule, tir, edited, export.kernel_script(start, code, pinned))


def _starter(branch: BranchAnalysis, function: FunctionId) -> str:
    """The block with the most loops around it."""
    stores = (each for each in branch.analyses.inventory(function).leaves if each.block and each.loops)
    if (leaf := max(stores, key=lambda each: len(each.loops), default=None)) is None or leaf.block is None:
        return "# It has no block inside a loop, which is what primitives work on.\n"
    # `get_loops` gives only those between the block and the block around it.
    path = _path_to(branch.analyses.prim_func(function), leaf.block.name)
    loops = list(itertools.takewhile(lambda each: not isinstance(each, tir.SBlock), reversed(path)))
    names = [each.name for each in reversed(loops) if isinstance(each, tir.Loop)]
    found = f"{', '.join(names)}{',' * (len(names) == 1)} = sch.get_loops(block)\n" * bool(names)
    return f"block = sch.get_sblock({leaf.block.name!r})\n{found}"


def _path_to(statement: tir.Stmt, block: str) -> list[tir.Stmt]:
    """Return the statements around a block, outermost first."""
    for child in tir.children(statement):
        if isinstance(child, tir.SBlock) and child.name == block:
            return [statement]
        if inner := _path_to(child, block):
            return [statement, *inner]
    return []


@handles
def edit_kernel(session: Session, request: protocol.EditKernel, monitor: Monitor) -> BranchStep:
    """It is tried in a worker first, so that a mistake leaves no branch behind."""
    branch, kernel = session.branch(request.branch), request.kernel
    site, history = _site(branch, kernel), switch_to(session, request.branch)
    action = _action(branch, site, "kernel" if request.form == "tir" else "schedule", kernel, request.text)
    source = history.export(branch.record, site.base, monitor, only_tir=bool(action.text))
    jobs.try_edit(monitor, source, action)
    rest = kernel_edits.actions_after(branch.steps, site, action.options)
    if not rest and branch.target and site.own:  # It is a schedule that was opened to be stepped.
        rest = [replace(action, kind="build", text="default", python=None)]
    requests: list[Request] = [(action, None)]
    requests += [(each, history.given(each) if each.kind == "object" else None) for each in rest]
    history.apply_as_one(requests, site.base, monitor, _branch_name("edit", kernel))
    edited = session.workspace.branch()
    first = _site(edited, kernel).first or 0
    after = (at for at in range(first + 1, len(edited.steps)) if edited.steps[at].action)
    return moved_to(session, next(after, len(edited.steps)) - 1 if request.form == "schedule" else first)
