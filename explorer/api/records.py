"""The small results that steps give: changes, findings, lineages and explanations."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.analysis.kernels.wording import KernelChange
from explorer.model.origins import ValueOrigin
from explorer.views import markup


@dataclass(frozen=True, repr=False)
class Change:
    """`binding` is None for a change to a whole function.

    `before` and `after` are values if the kind is "rewritten", and otherwise annotations.
    """

    function: str
    binding: str | None
    kind: str
    before: str | None
    after: str | None

    @property
    def details(self) -> list["Change"]:
        """For a PrimFunc, the changes inside it. They are worked out when first asked for."""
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
    """What one step did to a value."""

    step: int
    name: str
    kind: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class SourceOperator:
    """A binding of the trace's input."""

    function: str
    binding: str
    operator: str
    origin: ValueOrigin | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Lineage:
    """`fate` is kernel, view, runtime, operator, input, folded or dead.

    `origin` is that of the operator that gives the value, or the result of the kernel's first call.
    """

    subject: str
    history: tuple[Event, ...]
    sources: tuple[SourceOperator, ...]
    kernels: tuple[str, ...]
    fate: str
    origin: ValueOrigin | None = None

    @property
    def lost_at(self) -> str | None:
        """The first pass that widened the value's annotation."""
        return next((event.name for event in self.history if event.kind == "widened"), None)

    def _summary(self) -> list[str]:
        sources = ", ".join(f"{each.binding} ({each.operator})" for each in self.sources[:12])
        sources += f" and {len(self.sources) - 12} more" * (len(self.sources) > 12)
        end = f"Computed by {', '.join(self.kernels)}" if self.kernels else f"No kernel: {self.fate}"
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
