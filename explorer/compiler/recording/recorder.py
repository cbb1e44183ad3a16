"""Collects the tree of passes as they run. It keeps shallow clones and nothing more."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from explorer.model import known_passes
from explorer.model.errors import describe
from explorer.model.known_passes import Trait
from explorer.model.observations import DeviceSource

CANCELLED = "Cancelled."


@dataclass(eq=False)
class PassEvent:
    name: str
    before: Any
    parent: "PassEvent | None" = None
    after: Any = None
    seconds: float = 0.0
    error: str | None = None
    folded: int = 0
    facts: dict[str, Any] = field(default_factory=dict)
    children: list["PassEvent"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return len(self.path) - 1

    @property
    def path(self) -> tuple[str, ...]:
        return (self.name,) if self.parent is None else (*self.parent.path, self.name)


class _Thread(threading.local):
    def __init__(self) -> None:
        # Each open pass's name, its event unless it is folded away, and when it started.
        self.stack: list[tuple[str, PassEvent | None, float]] = []
        self.overhead = 0.0
        self.last: PassEvent | None = None


class Recorder:
    """`observe` sees each event as it starts and again as it ends, and may raise to stop the run.

    `amend` sees one that had ended, when code is generated after it.
    """

    def __init__(
        self,
        observe: Callable[[PassEvent], None] | None = None,
        all_threads: bool = False,
        amend: Callable[[PassEvent], None] | None = None,
    ) -> None:
        self.roots: list[PassEvent] = []
        self.last_error: BaseException | None = None
        self._observe, self._amend = observe, amend
        self._owner = None if all_threads else threading.get_ident()
        self._thread = _Thread()

    def depth(self) -> int:
        return len(self._thread.stack)

    def before(self, mod: Any, name: str) -> None:
        if self._owner not in (None, threading.get_ident()):
            return
        stack = self._thread.stack
        parent = stack[-1][1] if stack else None
        if stack and (parent is None or known_passes.has(parent.name, Trait.OPAQUE)):
            for _, owner, _ in stack:
                if owner is not None and known_passes.has(owner.name, Trait.OPAQUE):
                    owner.folded += 1
            stack.append((name, None, 0.0))
        elif name == known_passes.NORMALIZE_GLOBALS and not len(mod.functions):
            stack.append((name, None, 0.0))  # A BlockBuilder tidying up an empty module of its own.
        else:
            # Both hooks clone, because some passes mutate the module that they are given.
            event = PassEvent(name, mod.clone(), parent)
            (parent.children if parent else self.roots).append(event)
            stack.append((name, event, self._now()))
            self._notify(event)

    def after(self, mod: Any, name: str) -> None:
        stack = self._thread.stack
        if all(open_name != name for open_name, _, _ in stack):
            return
        while stack[-1][0] != name:
            self._close(None, "It raised an error, which the pass around it caught.")
        self._close(mod, None)

    def attach(self, facts: dict[str, Any]) -> None:
        if self._thread.stack and (event := self._thread.stack[-1][1]):
            event.facts |= facts

    def generated(self, seconds: float, source: DeviceSource | None) -> None:
        if not self._thread.stack and (event := self._thread.last):
            event.facts["codegen_seconds"] = event.facts.get("codegen_seconds", 0.0) + seconds
            if source:
                event.facts["sources"] = (*event.facts.get("sources", ()), source)
            if self._amend:
                self._amend(event)

    def failed(self, depth: int, error: BaseException) -> None:
        while self.depth() > depth:
            self.last_error = error
            self._close(None, CANCELLED if isinstance(error, KeyboardInterrupt) else describe(error))

    def _close(self, mod: Any, error: str | None) -> None:
        _, event, started = self._thread.stack.pop()
        if event is not None:
            self._thread.last = event
            event.seconds = event.facts.get("seconds") or self._now() - started
            event.after = None if mod is None else mod.clone()
            rule = error != CANCELLED and event.facts.get("rule")
            event.error = f"DLight's {rule} rule raised. {error}" if error and rule else error
            self._notify(event)

    def _now(self) -> float:
        """A clock that stands still while the observer works."""
        return time.perf_counter() - self._thread.overhead

    def _notify(self, event: PassEvent) -> None:
        if self._observe is not None:
            started = time.perf_counter()
            self._observe(event)
            self._thread.overhead += time.perf_counter() - started
