"""A PrimFunc's loops and blocks, with the buffers that each reads and writes.

It is read from the printed TVMScript, which has one statement a line. That is an order of magnitude
faster than visiting every expression through TVM's FFI, and its names are the ones in the text.
"""

import re
from dataclasses import dataclass, field

STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
PARAMETER = re.compile(r"(?:\(|, )(\w+): ")
MATCH = re.compile(r"(\w+) = T\.match_buffer\((\w+),")
ALLOCATION = re.compile(r"(\w+)(?:: [^=]+)? = T\.(?:sblock_)?alloc_\w+\((.*)\)$")
STORE = re.compile(r"(\w+)\[.*?\] = ")
LOAD = re.compile(r"(?<![\w.])(\w+)(?:\[|\.data\b|\.access_ptr\b)")
LOOP = re.compile(r"for (.+?) in (?:T\.)?(\w+)\((.*)\):$")
THREAD = re.compile(r'(?:(\w+) = |with )T\.launch_thread\("?([\w.]+)"?, (.*)\)(?: as (\w+))?:?$')
BLOCK = re.compile(r'with T\.sblock\("((?:[^"\\]|\\.)*)"')
WRAPPED_NUMBER = re.compile(r"T\.u?int(?:32|64)\((-?\d+)\)")
LOOP_NOISE = re.compile(r", annotations=.*|thread=")


@dataclass(slots=True)
class Part:
    """`kind` is function, loop, thread, block, init, branch or buffer."""

    kind: str
    label: str
    line: int
    depth: int
    reads: dict[str, None] = field(default_factory=dict)
    writes: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Outline:
    """`written` holds the positions of the parameters that the function stores into."""

    parts: tuple[Part, ...]
    written: frozenset[int]


def outline(text: str) -> Outline:
    parts: list[Part] = []
    stack: list[tuple[int, Part]] = []
    params: list[str] = []
    aliases: dict[str, str] = {}
    for number, raw in enumerate(text.split("\n")):
        line = raw.lstrip()
        indent = len(raw) - len(line)
        if not line or line[0] in "#@" or not (stack or line.startswith("def ")):
            continue
        while len(stack) > 1 and stack[-1][0] >= indent:
            stack.pop()
        if not stack:
            params = PARAMETER.findall(STRING.sub('""', line))
            parts.append(Part("function", line[4:].partition("(")[0], number, 0))
            stack.append((indent, parts[0]))
            continue
        if found := _part(line):
            parts.append(Part(*found, number, len(stack)))
            if found[0] != "buffer":
                # A thread launched without `with` spans the rest of its scope.
                stack.append((indent if line.endswith(":") else indent - 1, parts[-1]))
        elif "[" in line or ".data" in line or "match_buffer" in line:
            _accesses(STRING.sub('""', line), [part for _, part in stack], aliases)
    stored = {aliases.get(name, name) for name in parts[0].writes} if parts else set()
    return Outline(tuple(parts), frozenset(index for index, name in enumerate(params) if name in stored))


def _tidy(text: str) -> str:
    return WRAPPED_NUMBER.sub(r"\1", text)


def _part(line: str) -> tuple[str, str] | None:
    if line.startswith("for ") and (loop := LOOP.match(line)):
        extent = _tidy(LOOP_NOISE.sub("", loop[3]))
        if bound := re.fullmatch(r'(.*), "([\w.]+)"', extent):
            return "thread", f"{bound[2]} × {bound[1]}"
        return "loop", f"{loop[1]} in {loop[2]}({extent})"
    if "T.launch_thread(" in line and (thread := THREAD.match(line)):
        return "thread", f"{thread[2]} × {_tidy(thread[3])}"
    if block := BLOCK.match(line):
        return "block", block[1]
    if line == "with T.init():":
        return "init", "first iteration"
    if line.startswith(("if ", "elif ", "else:", "while ")):
        return "branch", _tidy(line.removesuffix(":"))
    if "alloc_" in line and (allocation := ALLOCATION.match(line)):
        return "buffer", f"{allocation[1]}: {_tidy(allocation[2])}"
    return None


def _accesses(line: str, scopes: list[Part], aliases: dict[str, str]) -> None:
    if matched := MATCH.match(line):
        aliases[matched[1]] = matched[2]
    elif view := re.match(r"(\w+) = T\.(?:decl_buffer|Buffer)\(.*data=(\w+)\.data", line):
        aliases[view[1]] = aliases.get(view[2], view[2])
    elif not line.startswith(("T.reads(", "T.writes(", "T.func_attr(", "T.sblock_attr(")):
        store = STORE.match(line)
        reads = dict.fromkeys(LOAD.findall(line, len(store[1]) + 1 if store else 0))
        for scope in scopes:
            scope.reads |= reads
            if store:
                scope.writes[store[1]] = None
