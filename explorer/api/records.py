"""The small results that steps give: changes, findings, lineages and explanations."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.analysis.kernels.wording import KernelChange
from explorer.model.origins import ValueOrigin
from explorer.views import markup

FATES = {
    "view": "it is a view of another value",
    "runtime": "the VM's runtime does",
    "operator": "it is still an operator",
    "input": "it is an input",
    "folded": "it was folded into a constant",
    "dead": "it was removed as dead code",
}


@dataclass(frozen=True, repr=False)
class Change:
    """One thing that a pass did to a binding or to a whole function.

    Attributes:
        function: The function that changed.
        binding: The name of the value, or None for a change to the whole function.
        kind: `"refined"`, `"widened"`, `"specialized"`, `"changed"`, `"rewritten"`, `"added"` or
            `"removed"`.
        before: The old expression if the kind is `"rewritten"`, and otherwise the old annotation, or None.
        after: The new one, likewise.
    """

    function: str
    binding: str | None
    kind: str
    before: str | None
    after: str | None

    @property
    def details(self) -> list["Change"]:
        """For a kernel, the changes inside it. Each is a `Change` that also has a `message`."""
        return [ChangeInside(self.function, each) for each in vars(self).get("_inside", tuple)()]

    def __getstate__(self) -> dict[str, Any]:
        inside = vars(self).get("_inside", tuple)
        return vars(self) | {"_inside": partial(tuple, inside())}

    def __repr__(self) -> str:
        where = self.function if self.binding is None else f"{self.function}.{self.binding}"
        inside = grouping.gist(vars(self).get("_inside", tuple)())
        if inside and self.after == grouping.NEW_BODY:
            return f"<{self.kind} {where}: {inside}>"
        label = "" if self.binding else grouping.attribute_label(self.kind, self.before, self.after)
        sides = " → ".join(filter(None, (self.before, self.after)))
        return (
            f"<{self.kind} {where}: {': '.join(filter(None, (label, sides)))}{f'; {inside}' * bool(inside)}>"
        )

    def _repr_html_(self) -> str:
        return markup.display([repr(self)[1:-1]])


class ChangeInside(Change):
    """`binding` is the loop, block or buffer that `message` is about, if there is one."""

    message: str

    def __init__(self, function: str, inside: KernelChange) -> None:
        super().__init__(function, inside.subject, inside.kind, inside.before, inside.after)
        vars(self)["message"] = inside.message

    def __repr__(self) -> str:
        return f"<{self.kind} in {self.function}: {self.message}>"


def _change(record: grouping.ChangeRecord) -> Change:
    binding = (record.binding.variable.name or "_") if record.binding else None
    change = Change(record.function, binding, record.kind, record.before, record.after)
    vars(change)["_inside"] = record.details  # It is no field, so it takes no part in equality or `asdict`.
    return change


class Changes(list[Change]):
    """A list that displays itself grouped by kind."""

    def __init__(self, diff: ModuleDiff) -> None:
        super().__init__(map(_change, grouping.records(diff)))
        self._diff = diff

    def _repr_html_(self) -> str:
        return markup.diff_display([], self._diff)


@dataclass(frozen=True, slots=True, repr=False)
class Finding:
    """Something that a lens considers wrong or suspicious.

    Attributes:
        lens: The lens that found it, such as `"symbols"`.
        function: The function that it is in.
        binding: The value that it is about, or None.
        message: What was found.
        origin: Where that value came from in an imported model, or None.
    """

    lens: str
    function: str
    binding: str | None
    message: str
    origin: ValueOrigin | None = None

    def __repr__(self) -> str:
        return f"<{self.lens} in {self.function}: {self.message}>"

    def _repr_html_(self) -> str:
        return markup.display([f"{self.lens} in {self.function}", self.message])


@dataclass(frozen=True, slots=True)
class Event:
    """What one step did to a value.

    Attributes:
        step: The step's index in the trace.
        name: The name of its pass.
        kind: A kind of `Change`, or another event such as `"fused"` or `"moved"`.
        before: The value's operator or annotation before the step, or None.
        after: The same after it.
    """

    step: int
    name: str
    kind: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class SourceOperator:
    """An operator of the trace's input that a later value or kernel computes.

    Attributes:
        function: The function that it is in.
        binding: The name of its result.
        operator: Its name, such as `"matmul"`.
        origin: Where it came from in an imported model, or None.
    """

    function: str
    binding: str
    operator: str
    origin: ValueOrigin | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Lineage:
    """The story of one value or kernel through all the passes. Print it to read that story.

    Attributes:
        history: An `Event` for each pass that touched the value.
        sources: A `SourceOperator` for each operator of the input that it computes.
        kernels: The names of the kernels that compute it in the end.
        fate: How it ends: `"kernel"`, `"view"`, `"runtime"`, `"operator"`, `"input"`, `"folded"` or
            `"dead"`.
        origin: Where the value, or the result of the kernel's first call, came from in an imported model.
    """

    subject: str
    history: tuple[Event, ...]
    sources: tuple[SourceOperator, ...]
    kernels: tuple[str, ...]
    fate: str
    origin: ValueOrigin | None = None

    @property
    def lost_at(self) -> str | None:
        """The first pass after which TVM knew less about the value's shape or type, or None."""
        return next((event.name for event in self.history if event.kind == "widened"), None)

    def _summary(self) -> list[str]:
        sources = ", ".join(f"{each.binding} ({each.operator})" for each in self.sources[:12])
        sources += f" and {len(self.sources) - 12} more" * (len(self.sources) > 12)
        end = (
            f"Computed by {', '.join(self.kernels)}"
            if self.kernels
            else f"No kernel computes it: {FATES.get(self.fate, self.fate)}"
        )
        origins = {each.origin: None for each in self.sources if each.origin}
        lines = [f"In {each}{f': {each.code}' * bool(each.code)}" for each in origins]
        lines[12:] = [f"and in {len(lines) - 12} more places"] * (len(lines) > 12)
        return [self.subject, *[f"From {sources}"] * bool(sources), *lines, end]

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (each.name, each.kind, " → ".join(filter(None, (each.before, each.after))))
            for each in self.history
        ]

    def __repr__(self) -> str:
        return "\n".join(
            [*self._summary(), *(f"  {name}: {kind} {text}" for name, kind, text in self._rows())]
        )

    def _repr_html_(self) -> str:
        return markup.display(self._summary(), [("pass", "kind", ""), *self._rows()])


class Text(str):
    """A string that a notebook shows as it is, and not as a quoted literal."""

    def __repr__(self) -> str:
        return str(self)
