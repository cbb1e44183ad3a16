"""Renaming and deleting a branch, with all that a session holds about it."""

import msgspec

from explorer.model.errors import InputError
from explorer.model.text import printable
from explorer.protocol.editing import DeleteBranch, RenameBranch
from explorer.protocol.location import BranchStep
from explorer.views.replies.editing import moved_to, switch_to
from explorer.views.session import Session, handles
from explorer.worker import Monitor

LONGEST_NAME = 40


@handles
def rename(session: Session, request: RenameBranch, _: Monitor) -> BranchStep:
    old, name = _changeable(session, request.branch), " ".join(request.name.split())
    if not 0 < len(name) <= LONGEST_NAME or printable(name) != name:
        raise InputError(f"Give the branch a name of 1 to {LONGEST_NAME} printable characters.")
    if name != old and name in session.workspace.names:
        raise InputError(f"There is already a branch named {name}. Choose another name.")
    with session.workspace.lock:
        switch_to(session, request.branch).rename(old, name)
        _carry_over(session, old, name)
    return moved_to(session, 0)


@handles
def delete(session: Session, request: DeleteBranch, _: Monitor) -> BranchStep:
    name, current = _changeable(session, request.branch), session.workspace.history.contents.current
    with session.workspace.lock:
        history = switch_to(session, request.branch)
        history.switch(current)
        step = history.delete(name)
        _carry_over(session, name, None)
        session.checks.pop(request.branch, None)
        session.trials.pop(request.branch, None)
    return moved_to(session, step)


def _changeable(session: Session, identity: int) -> str:
    if session.is_shared:
        raise InputError("Every visitor sees this trace, so its branches stay as they are.")
    if session.jobs:
        raise InputError("A job is still working on this trace. Wait for it, or cancel it.")
    return session.branch(identity).name


def _carry_over(session: Session, old: str, new: str | None) -> None:
    """Have what names the branch `old` name `new` instead. With no new name, it is dropped."""
    measured = [report for run, report in session.runs.values() if not run.data.drift]
    if not new and measured and measured[-1].branch == old:
        session.last_run = None
    for key, (_, report) in list(session.runs.items()):
        if report.branch == old:
            report.branch = new or old
            if not new:
                del session.runs[key]
    if not new and session.planned and session.planned[1].branch.name == old:
        session.planned = None
    for check in session.checks.values():
        if check.at and check.at.branch == old:
            check.at = msgspec.structs.replace(check.at, branch=new) if new else None
    for trials in session.trials.values():
        for kernel in [kernel for kernel, trial in trials.items() if trial.original == old]:
            trials[kernel].original = new or old
            if not new:
                del trials[kernel]
    for draft in list(session.drafts):  # An editor's key is its branch, its kernel and its form.
        if (parts := draft.rsplit(" ", 2))[:-2] == [old]:
            text = session.drafts.pop(draft)
            if new:
                session.drafts[" ".join([new, *parts[1:]])] = text
