"""A trace, and the comparison of two."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from explorer import tracefile
from explorer.analysis.cache import ModuleDiff
from explorer.api.progress import monitoring, say_written
from explorer.api.records import Changes, Text
from explorer.api.step import Step
from explorer.compiler import export
from explorer.compiler.history import History, requests_for
from explorer.compiler.invocations import invocations_to
from explorer.compiler.options import options_text
from explorer.model.errors import InputError
from explorer.tracefile.file_kinds import REPORT, TRACE
from explorer.tracefile.outputs import replacing
from explorer.views import markup, terminal
from explorer.views.disclosure import trace_holds
from explorer.views.workspace import BranchAnalysis, Workspace, same_release

NOTHING_RECORDED = "No pass ran while recording."


class Trace:
    """The record of a compile: the input, and then a `Step` for each pass that ran.

    Index it by position or by the name of a pass, or loop over it. Print it for a table of the passes that
    changed something, or give it to `explore` to open the viewer.

    Examples:
        >>> trace = explorer.trace("example:mlp", "LegalizeOps")
        >>> trace.apply("AnnotateTIROpPattern")
        <Step 2 AnnotateTIROpPattern: 5 functions rewritten>
        >>> trace.undo()
        >>> [step.name for step in trace]
        ['input', 'LegalizeOps']
    """

    def __init__(self, history: History | Callable[[], History]) -> None:
        """Given a function, the trace is still being recorded, or has not been looked at since."""
        self._pending = None if isinstance(history, History) else history
        self._settled = Workspace(history) if isinstance(history, History) else None
        self._recording = False

    @property
    def _workspace(self) -> Workspace:
        if self._pending is not None:
            self._settled = Workspace(self._pending())
            self._pending = self._pending if self._recording else None
        assert self._settled is not None
        return self._settled

    @property
    def _branch(self) -> BranchAnalysis:
        branch = self._workspace.branch()
        if not branch.steps:
            raise InputError(NOTHING_RECORDED)
        return branch

    @property
    def steps(self) -> list[Step]:
        """The current branch: the input, and then every pass in the order in which it started."""
        workspace = self._workspace
        branch = workspace.branch()
        return [Step(workspace, branch, index, Trace) for index in range(len(branch.steps))]

    @property
    def branches(self) -> list[str]:
        """The names of the branches, each of which is one sequence of passes that was tried."""
        return [branch.name for branch in self._workspace.history.contents.branches]

    @property
    def branch(self) -> str:
        """The current branch's name. Set it to go to another."""
        return self._workspace.history.contents.current

    @branch.setter
    def branch(self, name: str) -> None:
        self._workspace.history.switch(name)
        self._workspace.announce(follow=True)

    @property
    def notices(self) -> list[str]:
        """Sentences on what was adapted while loading, or is missing from a truncated file."""
        return list(self._workspace.history.contents.notices)

    def __getitem__(self, key: int | str) -> Step:
        workspace = self._workspace
        return Step(workspace, workspace.branch(), workspace.branch().index_of(key), Trace)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self._workspace.branch().steps)

    def __contains__(self, item: object) -> bool:
        return any(item in (step, step.name, step.name.rpartition(".")[2]) for step in self.steps)

    def apply(
        self, passes: Any, at: Step | int | str | None = None, *, options: Mapping[str, Any] | None = None
    ) -> Step:
        """Run more passes, and return the step of the last one.

        Args:
            passes: One pass or a list of them, as for `explorer.trace`.
            at: The step to start from, or its index or name. Starting anywhere but at the end makes a new
                branch, and keeps the old one.
            options: Arguments and configuration keys for the `PassContext`.
        """
        history = self._branch.history
        if isinstance(at, Step):
            homes = (
                branch
                for branch in (history.branch, *history.contents.branches)
                if at._record in branch.steps[at.index : at.index + 1]
            )
            home = next(homes, None)
            if home is None:
                raise InputError(f"The step {at.name} is not in this trace, or has been undone.")
            history.switch(home.name)
        index = at.index if isinstance(at, Step) else None if at is None else self._branch.index_of(at)
        requests = requests_for(passes, history.contents.origin.target, options_text(options))
        with monitoring() as monitor:
            last = history.apply(requests, index, monitor)
        self._workspace.announce(follow=True)
        if monitor.interrupted:
            raise KeyboardInterrupt
        return self[last]

    def undo(self) -> None:
        """Undo the last `apply` on the current branch."""
        self._workspace.history.undo()
        self._workspace.announce(follow=True)

    def compare(self, other: Trace | str) -> Comparison:
        """Find the first step at which this trace differs from `other`, a trace or the name of a branch."""
        if isinstance(other, str):
            return Comparison(self._workspace, self._branch, self._workspace.branch(other))
        return Comparison(
            self._workspace, self._branch, self._workspace.adopt(other._branch.history, other._branch.record)
        )

    def to_python(self, at: int | str | None = None) -> str:
        """Return Python code that runs this branch's passes on a variable `mod`, with TVM alone.

        Args:
            at: The index or the name of the step to stop at, instead of the end.
        """
        branch = self._branch
        index = len(branch.steps) - 1 if at is None else branch.index_of(at)
        return Text(export.to_python(invocations_to(branch.steps, index, whole=at is None)))

    def table(self, name: str) -> list[dict[str, Any]]:
        """Return a table about the current branch, with a dictionary for each row.

        Args:
            name: `"passes"`, `"changes"`, `"findings"`, `"kernels"` or `"memory"`.
        """
        from explorer.views.tables import table_of

        with monitoring() as monitor:
            return table_of(self._branch, name, monitor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trace to `path` for `open_trace`. An existing file is replaced only if it is a trace."""
        contents = self._branch.history.contents
        with replacing(path, TRACE, self._inputs) as stream:
            tracefile.write(contents, stream)
        say_written(path, trace_holds(contents.branches))

    @property
    def _inputs(self) -> list[str | None]:
        return [getattr(self._workspace.history.source, "path", None)]

    def to_html(
        self, path: str | os.PathLike[str], *, plan: bool | Mapping[str, int] = False, complete: bool = False
    ) -> None:
        """Write a report: one HTML file that holds the viewer and this whole trace, and works offline.

        Args:
            path: Where to write it. An existing file is replaced only if it is a report.
            plan: Let the reader run the model on their own GPU. The file then holds the weights. Give
                True, or the sizes of the symbolic dimensions.
            complete: Include what is costly and rarely read: PTX, SASS, each kernel's threads, and the
                allocations of very large graphs.
        """
        from explorer.hosts.report import report_holds, write_report
        from explorer.views.replies.browser import plan_for_readers

        if not len(self):
            raise InputError(NOTHING_RECORDED)
        with replacing(path, REPORT, self._inputs) as stream, monitoring() as monitor:
            dims = plan if isinstance(plan, Mapping) else {}
            planned = plan_for_readers(self._branch, dims, monitor) if plan or plan is dims else None
            write_report(self._workspace, stream, None, planned, complete, monitor)
        say_written(path, report_holds(self._workspace, with_weights=planned is not None))

    def __repr__(self) -> str:
        return terminal.trace_summary(self._branch) if len(self) else f"<Trace: {NOTHING_RECORDED}>"

    def _repr_html_(self) -> str:
        return markup.trace_display(self._branch) if len(self) else NOTHING_RECORDED


class Comparison:
    """Where two traces first differ, as `Trace.compare` returns it. `explore` shows both sides.

    Attributes:
        same: Whether the two do the same at every step.
        first: The `Step` of the first trace at which they differ. It is None if they never do, or if that
            trace had ended by then.
        second: The step of the second trace, likewise.
        changes: A `Change` for each difference between those two steps.
    """

    # The one step that shows it all, where two modules are compared.
    _shown: Step | None = None

    def __init__(self, workspace: Workspace, first: BranchAnalysis, second: BranchAnalysis) -> None:
        from explorer.analysis.compare import find_parting

        self._workspace, self._branches = workspace, (first, second)
        parting = find_parting(first.timeline, second.timeline, same_release(first, second))
        self._diff = parting.diff if parting else ModuleDiff((), ())
        self.same = parting is None
        self.first = (
            Step(workspace, first, parting.first, Trace) if parting and parting.first is not None else None
        )
        self.second = (
            Step(workspace, second, parting.second, Trace) if parting and parting.second is not None else None
        )
        self.changes = Changes(self._diff)

    def _heading(self) -> list[str]:
        if self.same:
            return ["The two do the same at every step."]
        where = [
            f"step {step.index} ({step.name})" if step else "the end" for step in (self.first, self.second)
        ]
        failures = [
            f"{step.name} failed: {step.error}" for step in (self.first, self.second) if step and step.error
        ]
        return [f"They first differ at {where[0]} of the first and {where[1]} of the second.", *failures]

    def __repr__(self) -> str:
        return "\n".join([*self._heading(), *(terminal.diff_summary(self._diff) if self.changes else ())])

    def _repr_html_(self) -> str:
        return markup.diff_display(self._heading(), self._diff)
