import pytest

from explorer.frontends.source import name_source
from explorer.hosts.server.recipes import Recipe
from explorer.model.errors import InputError
from explorer.protocol.editing import ApplyPasses, DeleteBranch, Redo, RenameBranch, Undo
from explorer.protocol.location import Location
from explorer.protocol.runs import CheckReport
from explorer.protocol.steps import GetOverview
from explorer.worker import Monitor


def test_branches_are_renamed_and_deleted_with_all_that_names_them():
    recipe = Recipe(name_source("example:mlp"), "LegalizeOps", None)
    session = recipe.replay(Monitor())

    def do(kind, name, *args):
        reply = session.answer(request := kind(session.workspace.branch(name).id, *args))
        recipe.edits.append((request, name, False))
        return reply

    def state(of):
        return [(b.name, b.can_undo, b.can_delete) for b in of.answer(GetOverview()).branches]

    do(ApplyPasses, "main", 0, "DeadCodeElimination", "")
    identity = session.workspace.branch().id
    check = session.checks[identity] = CheckReport("ok", "", Location("branch 2"), {}, None, None)
    session.drafts |= {"branch 2 matmul tir": "mine", "main matmul tir": "old", "run form": "{}"}
    for name, reason in ((" ", "1 to 40"), ("a\x1b", "printable"), ("main", "already")):
        with pytest.raises(InputError, match=reason):
            do(RenameBranch, "branch 2", name)
    assert do(RenameBranch, "branch 2", " lean ").branch == check.at.branch == "lean"
    assert session.workspace.branch().id == identity
    do(Undo, "lean")
    assert do(Redo, "main").branch == do(DeleteBranch, "main").branch == "lean"
    assert session.drafts == {"lean matmul tir": "mine", "run form": "{}"}
    with pytest.raises(InputError, match="only branch"):
        do(DeleteBranch, "lean")
    assert state(session) == state(recipe.replay(Monitor())) == [("lean", False, False)]
