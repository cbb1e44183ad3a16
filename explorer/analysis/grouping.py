"""A step's changes for reading: grouped by kind, with the same change in every layer listed once."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from explorer.analysis.cache import KIND_NAMES, FunctionChange, ModuleDiff
from explorer.analysis.kernels.wording import KernelChange
from explorer.analysis.relax.diff import ANNOTATION_KINDS, KINDS, BindingChange, FunctionDiff
from explorer.analysis.relax.dims import symbols_in
from explorer.analysis.relax.notation import full_title, title
from explorer.analysis.relax.table import RETURN
from explorer.model.annotation import Annotation

MODULE = "(module)"
NEW_BODY = "a new body"


@dataclass(frozen=True, slots=True)
class ChangeRecord:
    """One change. `binding` is None when it is to the function or the module as a whole."""

    function: str
    kind: str
    before: str | None
    after: str | None
    binding: BindingChange | None = None
    details: Callable[[], tuple[KernelChange, ...]] = tuple


@dataclass
class Row:
    function: str
    label: str
    before: str | None
    after: str | None
    targets: list[tuple[str, BindingChange | None]] = field(default_factory=list)
    details: Callable[[], tuple[KernelChange, ...]] = tuple


@dataclass
class Group:
    kind: str
    heading: str
    count: int
    rows: list[Row]


def attribute_label(kind: str, before: str | None, after: str | None) -> str:
    """For a change with no binding. A function that gains or loses an attribute is itself rewritten."""
    if kind != "rewritten" or (before is None) == (after is None):
        return ""
    return "attribute added" if before is None else "attribute removed"


def gist(details: Sequence[KernelChange], most: int = 3) -> str:
    more = len(details[most:])
    return "; ".join(each.message for each in details[:most]) + f"; and {more} more" * bool(more)


def whole_function_records(function: FunctionChange) -> Iterator[ChangeRecord]:
    name, diff = function.name, function.diff
    entry = function.after or function.before
    assert entry is not None
    what = KIND_NAMES.get(entry.kind, "function")
    if function.status == "added":
        yield ChangeRecord(name, "added", None, what)
    elif function.status == "removed":
        yield ChangeRecord(name, "removed", what, None)
    elif not diff.changes and not diff.notes:
        yield ChangeRecord(name, "rewritten", what, NEW_BODY, None, function.details)
    for note in diff.notes:
        yield ChangeRecord(name, note.kind, note.before, note.after, None, function.details)


def records(diff: ModuleDiff) -> Iterator[ChangeRecord]:
    for function in diff.functions:
        for change in function.diff.changes:
            yield ChangeRecord(
                function.name, change.kind, *function.diff.sides(change), change, function.details
            )
        yield from whole_function_records(function)
    yield from (ChangeRecord(MODULE, note.kind, note.before, note.after) for note in diff.notes)


def tally(diff: ModuleDiff) -> dict[str, int]:
    """Bindings changed, by kind, and under "functions" how many functions were touched."""
    counts = Counter(change.kind for function in diff.functions for change in function.diff.changes)
    return {kind: counts[kind] for kind in KINDS if counts[kind]} | {"functions": len(diff.functions)}


def group(diff: ModuleDiff) -> list[Group]:
    bindings: dict[str, dict[object, Row]] = {kind: {} for kind in KINDS}
    functions: dict[str, dict[object, Row]] = {kind: {} for kind in KINDS}
    symbols: dict[str, dict[str, None]] = {kind: {} for kind in KINDS}
    for function in diff.functions:
        for change in function.diff.changes:
            key = (function.name, *_likeness(change, function.diff))
            row = bindings[change.kind].get(key)
            if row is None:
                row = bindings[change.kind][key] = _row(function, change)
                symbols[change.kind] |= dict.fromkeys(_symbols_moved(change, function.diff))
            row.targets.append((function.name, change))
    whole = [record for function in diff.functions for record in whole_function_records(function)]
    for record in [
        *whole,
        *(ChangeRecord(MODULE, note.kind, note.before, note.after) for note in diff.notes),
    ]:
        label = attribute_label(record.kind, record.before, record.after)
        row = Row(
            record.function, label, record.before, record.after, [(record.function, None)], record.details
        )
        functions[record.kind][len(functions[record.kind])] = row
    groups = []
    for kind, rows in bindings.items():
        if count := sum(len(row.targets) for row in rows.values()):
            verb = {"widened": "lost", "refined": "gained", "specialized": "replaced"}.get(kind)
            reason = f": {verb} {', '.join(list(symbols[kind])[:4])}" if verb and symbols[kind] else ""
            groups.append(Group(kind, f"{count} {kind}{reason}", count, list(rows.values())))
    for kind, rows in functions.items():
        if count := len({row.function for row in rows.values()}):
            groups.append(
                Group(kind, f"{count} function{'s' * (count > 1)} {kind}", count, list(rows.values()))
            )
    return groups


def _likeness(change: BindingChange, diff: FunctionDiff) -> tuple[object, ...]:
    old, new = (value and full_title(value) for value in (change.old_value, change.new_value))
    if change.kind in ANNOTATION_KINDS and change.before and change.after:
        return id(change.before.annotation), id(change.after.annotation), new
    return old, new, change.before is not None and diff.matching.fused.get(change.before.id) is not None


def _row(function: FunctionChange, change: BindingChange) -> Row:
    value = change.new_value or change.old_value
    label = "parameter" if value is None else "return" if change.variable.id == RETURN else title(value)
    before, after = function.diff.sides(change)
    if change.kind == "rewritten" and change.old_value and change.new_value:
        old, new = full_title(change.old_value), full_title(change.new_value)
        label, before, after = ("", old, new) if old != new else (label, before, after)
    elif change.kind in ("added", "removed"):
        fused = change.variable.id in function.diff.matching.fused
        label, before, after = label + " (now inside a fused function)" * fused, None, None
    return Row(function.name, label, before, after)


def _symbols_moved(change: BindingChange, diff: FunctionDiff) -> list[str]:
    if change.before is None or change.after is None:
        return []
    sides: tuple[Annotation, Annotation] = change.before.annotation, change.after.annotation
    richer, poorer = sides[::-1] if change.kind == "refined" else sides
    had, kept = ([diff.names.get(s.id, s.name) for s in symbols_in(each)] for each in (richer, poorer))
    return [name for name in had if name not in kept]
