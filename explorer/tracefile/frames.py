"""A trace as a stream of JSON lines. A file holds it, and a worker sends it as its passes run."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from explorer.model.ir import Definition, Function, bindings_of
from explorer.model.origins import ValueOrigin
from explorer.model.trace import (
    Action,
    Archive,
    Branch,
    FunctionId,
    Module,
    ModuleId,
    Origin,
    Problem,
    Script,
    StepRecord,
)
from explorer.tracefile import limits
from explorer.tracefile.redaction import redact_action, redact_json, redact_origin, redact_text
from explorer.tracefile.rows import Conversions, Malformed, RowReader, RowWriter

ROWS_PER_FRAME = 5_000
CHARACTERS_PER_FRAME = 2**20


class Writer:
    """Writes each function once, ahead of the first step that holds it.

    With `redact`, absolute paths and source comments are left out.
    """

    def __init__(self, archive: Archive, write: Callable[[bytes], object], redact: bool) -> None:
        self._archive = archive
        self._write = write
        self._redact = redact
        self._rows = RowWriter({Action: redact_action, ValueOrigin: redact_origin} if redact else {})
        self._functions: set[FunctionId] = set()
        self._modules: set[ModuleId] = set()

    def origin(self, origin: Origin) -> None:
        self._frame("origin", self._rows.add(origin))

    def step(self, key: int, parent: int | None, step: StepRecord) -> None:
        """A later step with the same key replaces this one: that is how a running pass ends."""
        self._module(step.before)
        self._module(step.result)
        self._frame("step", key, parent, self._rows.add(step))

    def branch(self, name: str) -> None:
        """The steps that follow are added to it."""
        self._frame("branch", name)

    def branches(self, branches: Iterable[Branch]) -> None:
        keys: dict[int, int] = {}
        for branch in branches:
            self.branch(branch.name)
            for step in branch.steps:
                if id(step) not in keys:
                    keys[id(step)] = len(keys)
                    self.step(keys[id(step)], None, step)
                else:
                    self._frame("again", keys[id(step)])

    def end(self, current: str | None = None) -> None:
        self._frame("end", current)

    def _module(self, module: Module) -> None:
        if module.id in self._modules:
            return
        self._modules.add(module.id)
        for entry in module.entries:
            if entry.function in self._functions:
                continue
            self._functions.add(entry.function)
            script = self._archive.script(entry.function)
            # A path must not be cut in two by a frame's end before it is redacted.
            is_split = self._redact and len(script.text) > CHARACTERS_PER_FRAME
            text = redact_text(script.text) if is_split else script.text
            for start in range(0, len(text), CHARACTERS_PER_FRAME):
                self._frame("text", text[start : start + CHARACTERS_PER_FRAME])
            row = self._rows.add(self._archive.definition(entry.function))
            gaps = [line - last for last, line in zip((0, *script.lines), script.lines, strict=False)]
            self._frame("function", entry.function, row, gaps)
        if problem := self._archive.problem(module.id):
            self._frame("ill-formed", module.id, self._rows.add(problem))

    def _frame(self, *frame: object) -> None:
        rows = self._rows.take()
        for start in range(0, len(rows), ROWS_PER_FRAME):
            self._line(["rows", rows[start : start + ROWS_PER_FRAME]])
        self._line(frame)

    def _line(self, frame: object) -> None:
        line = json.dumps(frame, separators=(",", ":"), check_circular=False).encode()
        self._write((redact_json(line) if self._redact else line) + b"\n")


class StoredArchive:
    def __init__(self) -> None:
        self.functions: dict[FunctionId, tuple[Definition, Script]] = {}
        self.problems: dict[ModuleId, Problem] = {}

    @classmethod
    def copied(cls, archive: Archive, modules: Sequence[Module]) -> StoredArchive:
        copy = cls()
        with archive.printing(modules):
            definitions = {e.function: archive.definition(e.function) for m in modules for e in m.entries}
            copy.problems = {each.id: found for each in modules if (found := archive.problem(each.id))}
            copy.functions = {
                key: (definition, archive.script(key)) for key, definition in definitions.items()
            }
        return copy

    def printing(self, modules: Sequence[Module]) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def definition(self, function: FunctionId) -> Definition:
        return self.functions[function][0]

    def script(self, function: FunctionId) -> Script:
        return self.functions[function][1]

    def problem(self, module: ModuleId) -> Problem | None:
        return self.problems.get(module)


class Reader:
    def __init__(self, archive: StoredArchive) -> None:
        self.archive = archive
        self.origin: Origin | None = None
        self.ended = False
        self.current: str | None = None
        self._rows = RowReader({})
        self._text: list[str] = []
        self._steps: dict[int, StepRecord] = {}
        self._children: dict[int, list[int]] = {}
        self._roots: dict[str, list[int]] = {"main": []}
        self._branch = "main"
        self._count = 0

    def migrate(self, conversions: Conversions) -> None:
        """Read the rows of an earlier format. Call it before the first frame."""
        self._rows = RowReader(conversions)

    def feed(self, line: bytes) -> StepRecord | None:
        """Take one frame, and return the step if it is one."""
        try:
            return self._frame(json.loads(line))
        except (
            LookupError,
            TypeError,
            RecursionError,
            json.JSONDecodeError,
            UnicodeDecodeError,
        ) as error:
            raise Malformed("a line is not a valid frame") from error

    def branches(self, unfinished: str) -> list[Branch]:
        """The steps so far. A pass that never ended is given the error `unfinished`."""
        for key, step in self._steps.items():
            if step.after is None and step.error is None:
                self._steps[key] = replace(step, error=unfinished)
        return [Branch(name, self._flatten(roots)) for name, roots in self._roots.items() if roots]

    def as_written(self, identity: int) -> int | None:
        """The writer's own number for an identity, if it came from this stream."""
        return next((theirs for theirs, ours in self._rows.identities.items() if ours == identity), None)

    def forget_steps(self) -> None:
        self._steps, self._children, self._roots = {}, {}, {}

    def _flatten(self, roots: list[int]) -> tuple[StepRecord, ...]:
        steps, pending = [], roots[::-1]
        while pending:
            key = pending.pop()
            steps.append(self._steps[key])
            pending += self._children.pop(key, [])[::-1]
        return tuple(steps)

    def _frame(self, frame: Any) -> StepRecord | None:
        match frame:
            case ["rows", list(rows)]:
                self._rows.extend(rows)
            case ["text", str(text)]:
                self._text.append(text)
            case ["function", int(function), row, list(gaps)]:
                identity = FunctionId(self._rows.identities[function])
                self._function(identity, self._rows.get(row, Definition), gaps)
            case ["step", int(key), int() | None as parent, row]:
                return self._step(key, parent, self._rows.get(row, StepRecord))
            case ["ill-formed", int(module), row]:
                self.archive.problems[ModuleId(self._rows.identities[module])] = self._rows.get(row, Problem)
            case ["again", int(key)] if key in self._steps:
                self._place(key, None)
            case ["branch", str(name)]:
                self._branch = name
            case ["origin", row]:
                self.origin = self._rows.get(row, Origin)
            case ["end", str() | None as current]:
                self.ended, self.current = True, current
            case _:
                raise Malformed("a line is not a valid frame")
        return None

    def _function(self, function: FunctionId, definition: Definition, gaps: list[int]) -> None:
        count = sum(1 for _ in bindings_of(definition.body)) if isinstance(definition, Function) else 0
        limits.BINDINGS.check(count)
        text, self._text = "".join(self._text), []
        lines, line, last = [], 0, text.count("\n")
        for gap in gaps:
            line += gap
            if type(line) is not int or not -1 <= line <= last:
                raise Malformed("a binding lies outside its function's text")
            lines.append(line)
        if len(lines) != count:
            raise Malformed("a function's text does not match its bindings")
        self.archive.functions[function] = (definition, Script(text, tuple(lines)))

    def _step(self, key: int, parent: int | None, step: StepRecord) -> StepRecord:
        limits.NESTING.check(step.depth)
        for entry in (*step.before.entries, *step.result.entries):
            if entry.function not in self.archive.functions:
                raise Malformed(f"the function {entry.name} is missing")
        if key not in self._steps:
            self._place(key, parent)
        self._steps[key] = step
        return step

    def _place(self, key: int, parent: int | None) -> None:
        self._count += 1
        limits.STEPS.check(self._count)
        if parent is None:
            self._roots.setdefault(self._branch, []).append(key)
        else:
            self._children.setdefault(parent, []).append(key)
