"""How to make an open trace again, which takes far less room than the trace itself."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from explorer.api import opening
from explorer.diagnose.stages.imports import failed_import
from explorer.frontends.files import ImportFailure
from explorer.frontends.source import Source
from explorer.model.errors import InputError
from explorer.protocol.drifting import DriftBranch
from explorer.protocol.editing import ApplyPasses, DeleteBranch, Rebuild, Redo, RenameBranch, Undo
from explorer.protocol.optimizing import OptimizeBranch
from explorer.protocol.workbench import EditKernel, OpenSchedule
from explorer.views.replies.checks import show_failed_import
from explorer.views.session import Session
from explorer.views.workspace import Workspace
from explorer.worker import Monitor

# A pass that the user cancelled may never end.
CANCELLED_SECONDS = 2
Tidying = RenameBranch | DeleteBranch
Edit = (
    ApplyPasses | Rebuild | Undo | Redo | OpenSchedule | EditKernel | OptimizeBranch | DriftBranch | Tidying
)


@dataclass
class Recipe:
    """Each of the `edits` has the name of its branch, and whether the user cancelled it part way."""

    source: Source
    passes: Any
    target: str | None
    edits: list[tuple[Edit, str, bool]] = field(default_factory=list)
    drafts: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.source.data) + sum(map(len, self.drafts.values()))

    def replay(self, monitor: Monitor) -> Session:
        try:
            session = Session(
                Workspace(opening.start(self.source, self.passes, self.target, "{}", True, monitor))
            )
        except ImportFailure as failure:
            verdict, history = failed_import(failure, self.source, monitor)
            session = Session(Workspace(history))
            show_failed_import(session, verdict)
        for request, name, was_cancelled in self.edits:
            if isinstance(request, OptimizeBranch):  # The tuning is not done again.
                request = msgspec.structs.replace(request, seconds="")
            own = replace(monitor, timeout=CANCELLED_SECONDS) if was_cancelled else monitor
            # A check is not replayed, so a branch that it made is not there to be renamed or deleted.
            with contextlib.suppress(*([InputError] if isinstance(request, Tidying) else [])):
                identity = session.workspace.branch(name).id
                session.answer(msgspec.structs.replace(request, branch=identity), own)
        session.drafts = self.drafts  # They already follow the branches' last names.
        return session
