"""One step of a trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from explorer.analysis.lineage import BindingRef, Lineages
from explorer.analysis.origins import own_origin
from explorer.analysis.relax.notation import title
from explorer.api.progress import monitoring
from explorer.api.records import Changes, Event, Finding, Lineage, SourceOperator, Text
from explorer.compiler.history import History
from explorer.compiler.invocations import invocations_to
from explorer.compiler.kernel_edits import question_at, step_before
from explorer.compiler.loadable import InMemory
from explorer.model.errors import InputError
from explorer.model.trace import Action, Archive, Module, StepRecord
from explorer.views import markup, terminal
from explorer.views.workspace import BranchAnalysis, Workspace


class SavedModule(Mapping[str, str]):
    """What a saved trace has of a module: each function's TVMScript, by name."""

    def __init__(self, module: Module, archive: Archive) -> None:
        self._functions = {entry.name: entry.function for entry in module.entries}
        self._archive = archive

    def __getitem__(self, name: str) -> str:
        return Text(self._archive.script(self._functions[name]).text)

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def script(self) -> str:
        return "\n\n".join(self.values())

    __repr__ = script


class Step:
    """One run of one pass, with the module before and after it. Index a `Trace` to get one.

    Attributes:
        index: Its position in the trace. Step 0 is the input.
        name: The name of the pass.
        depth: How many other passes it ran inside.
        seconds: How long the pass took.
        error: The message if the pass failed, and otherwise None.

    Examples:
        >>> step = explorer.trace("example:mlp", "LegalizeOps")[1]
        >>> step.changes[0]
        <rewritten main.hidden: matmul(x, w1) → call_tir(matmul, (x, w1))>
    """

    def __init__(
        self, workspace: Workspace, branch: BranchAnalysis, index: int, as_trace: Callable[[History], Any]
    ) -> None:
        self._workspace, self._branch, self._as_trace = workspace, branch, as_trace
        self._record: StepRecord = branch.steps[index]
        self.index = index
        self.name = self._record.name
        self.depth = self._record.depth
        self.seconds = self._record.seconds
        self.error = self._record.error

    @property
    def changed(self) -> bool:
        """Whether the pass changed the module."""
        return self._record.changed

    @property
    def changes(self) -> Changes:
        """A list with a `Change` for each binding or function that the pass changed."""
        return Changes(self._branch.step_diff(self.index))

    @property
    def findings(self) -> list[Finding]:
        """The problems that the lenses first see at this step."""
        found = self._branch.findings(self.index)
        return [Finding(lens, each.function, each.binding, each.message, each.origin) for lens, each in found]

    @property
    def before(self) -> Any:
        """The IRModule that the pass received. A saved trace gives its functions' text instead."""
        return self._module(self._record.before, step_before(self._branch.steps, self.index))

    @property
    def after(self) -> Any:
        """The IRModule that the pass returned, or None if it failed."""
        return self._record.after and self._module(self._record.after, self.index)

    def diff(self, other: Step) -> Changes:
        """Return the changes from this step's result to that of `other`, in this trace or another."""
        branch = self._workspace.adopt(other._branch.history, other._branch.record)
        return Changes(self._branch.diff_to(self.index, branch, other.index))

    def graph(self, function: str | None = None) -> Any:
        """Return a `graphviz.Digraph` of `function`, `main` by default, marked with this step's changes."""
        from explorer.views.dot import to_digraph
        from explorer.views.functions import FunctionViews

        name = self._branch.main_function(self.index, function)
        before, after = self._record.before, self._record.result
        change = self._branch.timeline.change(before, after, name)
        view = FunctionViews(self._branch.analyses).view(
            self._branch.timeline, before, after, name, change, ""
        )
        return to_digraph(view.drawing(raw=False), f"{name} after {self.name}")

    def explain(self, lens: str, function: str | None = None) -> str:
        """Return what a lens says about a function at this step, as text.

        Args:
            lens: `"symbols"`, `"kernel-calls"`, `"fusion"`, `"patterns"`, `"purity"`, `"cuda-graph"`,
                `"memory"` or `"soundness"`.
            function: The function to look at instead of `main`.
        """
        reading = self._branch.reading(self.index, self._branch.main_function(self.index, function), lens)
        return Text(terminal.reading_summary(reading))

    def schedule(self, kernel: str) -> Any:
        """Return a `Trace` with one step for each schedule primitive that this pass applied to a kernel.

        The trace's first notice says which rule or tuning record chose them.

        Args:
            kernel: The kernel's name. The pass is ApplyDefaultSchedule or another that schedules kernels.
        """
        from explorer.compiler.passes.engine import LocalEngine

        engine = self._branch.history.live("replay a schedule")
        question = question_at(self._branch.steps, self.index, kernel)
        with monitoring() as monitor:
            found, before = engine.schedule_of(question, monitor), self.before
            source = InMemory(type(before)({kernel: before[kernel]}), kernel)
            requests = [(Action("schedule", kernel, python=found.code), None)] * bool(found.code)
            history = History.start(LocalEngine(), source, requests, None, monitor)
        history.contents = replace(history.contents, notices=(found.about,))
        return self._as_trace(history)

    def lineage(self, name: str, function: str | None = None) -> Lineage:
        """Follow one value back to the input and forward to the kernel that computes it.

        Args:
            name: The name that a binding has at this step. A kernel's name follows every call of it.
            function: The function that holds the binding, if it is not `main`.
        """
        branch, module = self._branch, self._record.result
        tables = branch.analyses.tables(module)
        table = tables.get(branch.main_function(self.index, function))
        key = (
            next((key for key, each in table.variables.items() if each.name == name), None) if table else None
        )
        found = (
            None
            if key is None
            else branch.find_binding(module.id, branch.main_function(self.index, function), key)
        )
        if found:
            return self._lineage(name, found[0], [found[1]])
        place = branch.timeline.place(module)
        chain = place[0] if place else branch.timeline.chain_at(self.index)
        calls = Lineages.of(chain).calls(name, place and place[1]) if chain.states else []
        if not calls:
            raise InputError(
                f"There is no binding, and no kernel that is called, named {name} after {self.name}."
            )
        return self._lineage(name, Lineages.of(chain), calls)

    def _lineage(self, name: str, lineages: Lineages, refs: list[BindingRef]) -> Lineage:
        provenance = lineages.provenance(refs[0])
        at = [lineages.chain.states[event.ref.position].step for event in provenance.events]
        events = (
            Event(n, self._branch.steps[n].name, e.kind, e.before, e.after)
            for n, e in zip(at, provenance.events, strict=True)
        )
        sources = ((ref, lineages.value(ref)) for ref in lineages.sources_of(refs))
        operators = (
            SourceOperator(ref.function, lineages.name(ref), title(value), own_origin(lineages, ref))
            for ref, value in sources
            if value
        )
        return Lineage(
            name,
            tuple(events),
            tuple(operators),
            provenance.kernels,
            provenance.fate,
            own_origin(lineages, refs[0]),
        )

    def _module(self, module: Module, index: int) -> Any:
        engine = self._branch.history.engine
        if engine is None:
            return SavedModule(module, self._branch.analyses.archive)
        return engine.module(module, invocations_to(self._branch.steps, index))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and self._record is other._record

    def __hash__(self) -> int:
        return id(self._record)

    def __repr__(self) -> str:
        what = (
            f"failed: {self.error.splitlines()[0]}"
            if self.error
            else terminal.headline(self._branch.step_diff(self.index))
        )
        return f"<Step {self.index} {self.name}: {what or 'no change'}>"

    def _repr_html_(self) -> str:
        heading = [f"Step {self.index}: {self.name}", *terminal.step_notes(self._branch, self.index)]
        return markup.diff_display(heading, self._branch.step_diff(self.index))
