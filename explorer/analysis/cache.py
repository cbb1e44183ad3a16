"""Analyses of an archive's functions, shared by every step that needs them.

Each is kept under a key that holds all that it depends on, and the least recently used are dropped.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache

from explorer.analysis.kernels.details import kernel_changes
from explorer.analysis.kernels.effects import Effects, effects_of
from explorer.analysis.kernels.inventory import Inventory
from explorer.analysis.kernels.outline import OutlineRow, outline_of
from explorer.analysis.kernels.reading import read_kernel
from explorer.analysis.kernels.wording import KernelChange
from explorer.analysis.relax.dataflow import Flow, direct_callees, trace_flow
from explorer.analysis.relax.diff import FunctionDiff, Note, attribute_notes, diff_functions, diff_kernels
from explorer.analysis.relax.inlining import Lookup
from explorer.analysis.relax.lifting import find_lifted
from explorer.analysis.relax.matching import match
from explorer.analysis.relax.table import BindingTable, Signatures, tabulate
from explorer.model import ir, tir
from explorer.model.annotation import Id
from explorer.model.collector import paused_collector
from explorer.model.trace import Archive, Entry, FunctionId, Module

T = TypeVar("T")
KIND_NAMES = {
    "relax": "Relax function",
    "tir": "PrimFunc",
    "extern": "external function",
    "text": "unparsed function",
}
# In bindings or lines. Every analysis of every step of the 120-layer decoder takes about half of this.
CAPACITY = 2_000_000
Follow = Callable[[str], Mapping[Id, Id]]


@dataclass(frozen=True)
class FunctionChange:
    """A function that was added (`before` is None), removed (`after` is None) or changed.

    `details` works out what changed inside a kernel.
    """

    name: str
    before: Entry | None
    after: Entry | None
    diff: FunctionDiff
    details: Callable[[], tuple[KernelChange, ...]] = field(default=tuple, compare=False)

    @property
    def status(self) -> str:
        return "added" if self.before is None else "removed" if self.after is None else "rewritten"


@dataclass(frozen=True)
class ModuleDiff:
    functions: tuple[FunctionChange, ...]
    notes: tuple[Note, ...]


class AnalysisCache:
    def __init__(self, archive: Archive, capacity: int = CAPACITY) -> None:
        self.archive = archive
        self.signatures = Signatures()
        self._kept: LRUCache[tuple[Any, ...], tuple[Any, int]] = LRUCache(
            capacity, lambda each: min(each[1], capacity)
        )
        self._overflow: dict[tuple[Any, ...], tuple[Any, int]] = {}
        self._holders, self._lock = 0, threading.Lock()

    @property
    def held(self) -> float:
        return self._kept.currsize

    def once(
        self, key: tuple[Any, ...], compute: Callable[[], T], size: Callable[[T], int] = lambda _: 1
    ) -> T:
        """`size` says how many bindings or lines the result holds something for."""
        if found := self._overflow.get(key):  # Reading a plain dictionary needs no lock.
            return found[0]
        with self._lock:
            if found := self._kept.get(key):
                return found[0]
        with paused_collector():
            value = compute()
        entry = value, max(size(value), 1)
        with self._lock:
            return (self._overflow if self._holders else self._kept).setdefault(key, entry)[0]

    @contextlib.contextmanager
    def unbounded(self) -> Iterator[None]:
        """Keep every result meanwhile, for work that goes over everything several times."""
        with self._lock:
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._kept.update(self._overflow)
                    self._overflow = {}

    def function(self, entry: Entry | None) -> ir.Function | None:
        definition = self.archive.definition(entry.function) if entry and entry.kind == "relax" else None
        return definition if isinstance(definition, ir.Function) else None

    def kernel(self, entry: Entry | None) -> ir.Kernel | None:
        definition = self.archive.definition(entry.function) if entry and entry.kind == "tir" else None
        return definition if isinstance(definition, ir.Kernel) else None

    def table(self, entry: Entry | None) -> BindingTable | None:
        if entry is None or entry.kind != "relax":
            return None
        return self.once(
            ("table", entry.function),
            lambda: tabulate(f) if (f := self.function(entry)) else None,
            lambda table: len(table.variables) if table else 0,
        )

    def tables(self, module: Module) -> dict[str, BindingTable]:
        tables = ((entry.name, self.table(entry)) for entry in module.entries)
        return self.once(
            ("tables", module.id),
            lambda: {name: table for name, table in tables if table},
            lambda found: sum(len(table.variables) for table in found.values()),
        )

    def entries(self, module: Module) -> dict[str, Entry]:
        return self.once(("entries", module.id), lambda: {entry.name: entry for entry in module.entries}, len)

    def lines(self, function: FunctionId) -> list[str]:
        return self.once(("lines", function), lambda: self.archive.script(function).text.split("\n"), len)

    def prim_func(self, function: FunctionId) -> tir.PrimFunc:
        return self.once(
            ("kernel", function),
            lambda: read_kernel(self.archive.script(function).text),
            lambda found: len(found.lines),
        )

    def inventory(self, function: FunctionId) -> Inventory:
        return self.once(
            ("inventory", function),
            lambda: Inventory(self.prim_func(function)),
            lambda found: len(found.leaves),
        )

    def outline(self, function: FunctionId) -> list[OutlineRow]:
        return self.once(("outline", function), lambda: outline_of(self.inventory(function)), len)

    def details(self, old: FunctionId, new: FunctionId) -> tuple[KernelChange, ...]:
        return self.once(
            ("details", old, new), lambda: kernel_changes(self.inventory(old), self.inventory(new)), len
        )

    def effects(self, function: FunctionId) -> Effects:
        return self.once(("effects", function), lambda: effects_of(self.prim_func(function)))

    def flow_key(self, module: Module, name: str) -> tuple[Any, ...]:
        """A function's dataflow depends on what the kernels that it calls directly write."""

        def compute() -> tuple[Any, ...]:
            entries = self.entries(module)
            called = (entries.get(callee) for callee in direct_callees(self.tables(module)[name]))
            kernels = (entry for entry in called if entry and entry.kind == "tir")
            return entries[name].function, frozenset(
                (e.name, self.effects(e.function).written) for e in kernels
            )

        return self.once(("flow key", module.id, name), compute)

    def flow(self, module: Module, name: str) -> Flow:
        key = self.flow_key(module, name)
        return self.once(
            ("flow", *key),
            lambda: trace_flow(self.tables(module)[name], dict(key[1]).get),
            lambda flow: len(flow.table.variables),
        )

    def diff(self, before: Module, after: Module, follow: Follow | None = None) -> ModuleDiff:
        """`follow` gives, for a function's name, pairs that were followed through the steps in between."""

        def compute() -> ModuleDiff:
            old, new = self.entries(before), self.entries(after)
            names = sorted(old | new, key=lambda name: ((new.get(name) or old[name]).kind != "relax", name))
            changes = (self.change(before, after, name, follow) for name in names)
            notes = tuple(attribute_notes(before.attributes, after.attributes))
            return ModuleDiff(tuple(change for change in changes if change), notes)

        return self.once(
            ("diff", before.id, after.id, follow is None),
            compute,
            lambda diff: sum(len(each.diff.changes) + 1 for each in diff.functions),
        )

    def change(
        self, before: Module, after: Module, name: str, follow: Follow | None = None
    ) -> FunctionChange | None:
        old, new = self.entries(before).get(name), self.entries(after).get(name)
        if old is None or new is None:
            return FunctionChange(name, old, new, FunctionDiff()) if old or new else None
        if old.function == new.function:
            return None
        # Pairing Relax bindings looks into other functions, and at the steps between the two modules.
        around = (before.id, after.id, follow is None) if old.kind == "relax" else ()
        diff = self.once(
            ("function diff", old.function, new.function, *around),
            lambda: self._diff_entries(before, old, after, new, follow),
            lambda found: len(found.matching.pairs) + len(found.changes),
        )
        if old.kind == new.kind == "tir":
            return FunctionChange(
                name, old, new, diff, partial(self._inside, old.function, new.function, diff)
            )
        return FunctionChange(name, old, new, diff)

    def _inside(self, old: FunctionId, new: FunctionId, diff: FunctionDiff) -> tuple[KernelChange, ...]:
        blocks = ([each.name for each in self.inventory(side).blocks] for side in (old, new))
        if (found := self.details(old, new)) or diff.notes or diff.changes or next(blocks) != next(blocks):
            return found
        return (
            KernelChange(
                "rewritten", None, "TVM finds it different, but that does not show in its TVMScript"
            ),
        )

    def _diff_entries(
        self, before: Module, old: Entry, after: Module, new: Entry, follow: Follow | None
    ) -> FunctionDiff:
        first, second = self.table(old), self.table(new)
        if first and second:
            anchors = {key: key for key in first.variables if key in second.variables}
            known = follow(old.name) if follow else {}
            anchors |= {b: a for b, a in known.items() if b not in anchors and a not in anchors}
            vanished, appeared = self.only_in(before, after), self.only_in(after, before)
            functions = ((name, found) for name, e in appeared.items() if (found := self.function(e)))
            lifted = find_lifted(first, second, functions) if appeared else {}
            lookups = self._lookup(vanished), self._lookup(appeared)
            matching = match(first, second, self.signatures, anchors, *lookups, lifted)
            return diff_functions(first, second, matching, self.signatures)
        old_kernel, new_kernel = self.kernel(old), self.kernel(new)
        if old_kernel and new_kernel:
            return diff_kernels(old_kernel, new_kernel)
        changed_kind = old.kind != new.kind
        return FunctionDiff(
            notes=(Note("rewritten", KIND_NAMES[old.kind], KIND_NAMES[new.kind]),) * changed_kind
        )

    def only_in(self, module: Module, other: Module) -> dict[str, Entry]:
        """The Relax functions of `module` whose names `other` does not have."""
        others = self.entries(other)
        return {e.name: e for e in module.entries if e.kind == "relax" and e.name not in others}

    def _lookup(self, entries: dict[str, Entry]) -> Lookup | None:
        return (lambda name: self.function(entries.get(name))) if entries else None
