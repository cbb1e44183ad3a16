"""Where in the user's model a value came from, and a function's origins as the text that a module holds."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

# Half of what a line of a trace file may hold.
LONGEST_TEXT = 8 * 2**20


@dataclass(frozen=True, slots=True)
class ValueOrigin:
    """`name` is the ONNX node's, or the module's path; a model's outermost module goes by its class.

    `code` is the text of the line, and `modules` has the paths of the modules around it, outermost first.
    """

    name: str
    operator: str
    file: str | None = None
    line: int | None = None
    code: str | None = None
    modules: tuple[str, ...] = ()

    @property
    def position(self) -> str | None:
        """As in `net.py:15`. A Windows path takes both kinds of slash."""
        return self.file and f"{PureWindowsPath(self.file).name}:{self.line}"

    def __str__(self) -> str:
        return f"`{self.name}` ({', '.join(filter(None, (self.operator, self.position)))})"


Origins = tuple[ValueOrigin, ...]
# For each function, the origins of each binding in `bindings_of` order. A fused binding has several.
OriginTable = Mapping[str, Sequence[Origins]]


def shared_modules(origins: Iterable[ValueOrigin]) -> tuple[str, ...]:
    """The modules that hold them all."""
    levels = zip(*(each.modules for each in origins), strict=False)
    return tuple(level[0] for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))


def pack(table: OriginTable) -> str | None:
    """docs/trace-format.md describes the text. None if there are no origins, or too many."""
    strings: dict[str, int] = defaultdict(itertools.count().__next__)
    numbers: dict[ValueOrigin, int] = defaultdict(itertools.count().__next__)
    functions = {
        name: [[numbers[origin] for origin in origins] for origins in bindings]
        for name, bindings in sorted(table.items())
        if any(bindings)
    }
    rows = [
        [o.line or 0, *(strings[each or ""] for each in (o.name, o.operator, o.file, o.code, *o.modules))]
        for o in numbers
    ]
    text = json.dumps([list(strings), rows, functions], separators=(",", ":"))
    return text if functions and len(text) <= LONGEST_TEXT else None


def unpack(text: str | None) -> OriginTable:
    """Raises ValueError, TypeError or LookupError for a text that `pack` did not make."""
    if text is None:
        return {}
    strings, rows, functions = json.loads(text)
    if not isinstance(functions, dict) or {*map(type, strings)} - {str} or {type(r[0]) for r in rows} - {int}:
        raise ValueError("These are not origins.")
    origins = []
    for line, *parts in rows:
        name, operator, file, code, *modules = (strings[each] for each in parts)
        origins.append(ValueOrigin(name, operator, file or None, line or None, code or None, tuple(modules)))
    return {
        name: [tuple(origins[each] for each in numbers) for numbers in bindings]
        for name, bindings in functions.items()
    }
