"""Applying passes, and taking them back."""

import json

from explorer.compiler.history import History, last_outer, plan, requests_for
from explorer.compiler.options import options_text
from explorer.compiler.passlist import PassInfo
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.protocol.editing import ApplyPasses, ListPasses, PassList, Rebuild, Redo, Undo
from explorer.protocol.location import BranchStep
from explorer.views.session import Session, handles
from explorer.worker import Monitor


@handles
def list_passes(session: Session, request: ListPasses, _: Monitor) -> PassList:
    infos, options = session.workspace.history.live("run passes").passes()
    own = [PassInfo(name, "Yours", each.doc, ()) for name, each in session.own_passes().items()]
    return PassList([*own, *infos], options)


@handles
def apply_passes(session: Session, request: ApplyPasses, monitor: Monitor) -> BranchStep:
    history, own = switch_to(session, request.branch), session.own_passes().get(request.passes)
    passes = own.make() if own else request.passes
    requests = requests_for(passes, session.branch(request.branch).target, _options(request.options))
    return moved_to(session, history.apply(requests, request.step, monitor))


@handles
def rebuild(session: Session, request: Rebuild, monitor: Monitor) -> BranchStep:
    history, branch = switch_to(session, request.branch), session.branch(request.branch)
    earlier = branch.chosen_passes()
    edits = [each for each in earlier if str(each).startswith(known_passes.SET_ATTRIBUTE)]
    chosen = [*edits, request.passes, *(each for each in earlier if each not in edits)]
    options = options_text(json.loads(branch.options) | json.loads(_options(request.options)))
    if request.target:
        history.apply_as_one(plan(None, earlier, request.target, options), 0, monitor, request.target)
        return moved_to(session, 0)
    history.apply(plan(None, chosen, branch.target or "cuda", options), 0, monitor)
    return moved_to(session, min(len(edits) + bool(request.passes), len(history.branch.steps) - 1))


@handles
def undo(session: Session, request: Undo, _: Monitor) -> BranchStep:
    history = switch_to(session, request.branch)
    return moved_to(session, history.undo(history.contents.current))


@handles
def redo(session: Session, request: Redo, _: Monitor) -> BranchStep:
    history = switch_to(session, request.branch)
    history.redo(history.contents.current)
    return moved_to(session, last_outer(history.branch.steps))


def switch_to(session: Session, identity: int) -> History:
    history, branch = session.workspace.history, session.branch(identity)
    if branch.history is not history:
        raise InputError(
            "This branch is from another trace, and is here only to be compared. Go to one of your own."
        )
    if all(each.id != identity for each in history.contents.branches):
        raise InputError("This branch has changed since it was shown here. Look again, and then retry.")
    history.switch(branch.name)
    return history


def moved_to(session: Session, index: int) -> BranchStep:
    session.workspace.announce(follow=False)
    return BranchStep(session.workspace.history.contents.current, index)


def _options(text: str) -> str:
    try:
        return options_text(json.loads(text or "{}"))
    except json.JSONDecodeError as error:
        raise InputError(
            f'The options are not JSON ({error.msg}). Write them as {{"opt_level": 3}}.'
        ) from None
