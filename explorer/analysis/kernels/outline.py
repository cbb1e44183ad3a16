"""A PrimFunc's loops and blocks, with the buffers that each reads and writes.

It is read from the printed TVMScript, which has one statement a line. That is an order of magnitude
faster than visiting every expression through TVM's FFI, and its names are the ones in the text.
"""

import re
from dataclasses import dataclass, field

STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
PARAMETER = re.compile(r"(?:\(|, )(\w+): ")
VIEW = re.compile(
    r"(?:with )?(?:(\w+)(?:: [^=]+)? = )?T\.(?:match_buffer\(|(?:decl_buffer|Buffer)\(.*?data=)(\w+)"
)
POINTER = re.compile(r"(\w+): [^=]*T\.handle[^=]* = (?:T\.address_of\((\w+)\[|(\w+)\.data$)")
ALLOCATION = re.compile(r"(\w+)(?:: [^=]+)? = T\.(?:sblock_)?alloc_\w+\((.*)\)$")
STORE = re.compile(r"(\w+)\[.*?\] = ")
# The third group is an access_ptr's buffer, and the fourth the rest of the line, which has its mask.
ACCESS = re.compile(
    r"T\.address_of\((\w+)|(?<![\w.])(\w+)\[|T\.tvm_access_ptr\(T\.type_annotation\([^()]*\), (\w+)(?=(.*))"
    r"|(?<![\w.])(\w+)\.data\b"
)
READ_MASK, WRITE_MASK = 1, 2
LOOP = re.compile(r"for (.+?) in (?:T\.)?(\w+)\((.*)\):$")
THREAD = re.compile(r'(?:(\w+) = |with )T\.launch_thread\("?([\w.]+)"?, (.*)\)(?: as (\w+))?:?$')
BLOCK = re.compile(r'with T\.sblock\("((?:[^"\\]|\\.)*)"')
WRAPPED_NUMBER = re.compile(r"T\.u?int(?:32|64)\((-?\d+)\)")
LOOP_NOISE = re.compile(r", annotations=.*|thread=")


@dataclass(slots=True)
class Part:
    """`kind` is function, loop, thread, block, init, branch or buffer.

    `passes` has the buffers whose address goes to other code, which may read or write them.
    """

    kind: str
    label: str
    line: int
    depth: int
    reads: dict[str, None] = field(default_factory=dict)
    writes: dict[str, None] = field(default_factory=dict)
    passes: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Outline:
    """The sets hold the positions of parameters, with accesses through any view of one counted."""

    parts: tuple[Part, ...]
    read: frozenset[int]
    written: frozenset[int]
    passed: frozenset[int]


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
        elif "[" in line or "data" in line or "match_buffer" in line or "T.tvm_access_ptr" in line:
            _accesses(STRING.sub('""', line), [part for _, part in stack], aliases)
    whole = parts[0] if parts else Part("function", "", 0, 0)

    def positions(names: dict[str, None]) -> frozenset[int]:
        owners = {aliases.get(name, name) for name in names}
        return frozenset(index for index, name in enumerate(params) if name in owners)

    return Outline(tuple(parts), positions(whole.reads), positions(whole.writes), positions(whole.passes))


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
    if view := VIEW.match(line) or POINTER.match(line):
        name, owner = view[1] or line.rstrip(":").rpartition(" ")[2], view[view.lastindex or 0]
        aliases[name] = aliases.get(owner, owner)
        return
    if line.startswith(("T.reads(", "T.writes(", "T.func_attr(", "T.sblock_attr(")):
        return
    store = STORE.match(line)
    reads, writes, passes = dict[str, None](), dict.fromkeys([store[1]] if store else []), dict[str, None]()
    for address, load, pointer, rest, data in ACCESS.findall(line, len(store[1]) + 1 if store else 0):
        mask = _mask(rest) if pointer else READ_MASK if load else 0
        for names, applies in ((reads, mask & READ_MASK), (writes, mask & WRITE_MASK), (passes, not mask)):
            if applies:
                names[address or load or pointer or data] = None
    for scope in scopes:
        scope.reads |= reads
        scope.writes |= writes
        scope.passes |= passes


def _mask(arguments: str) -> int:
    """The last argument of a call, given the text from inside its brackets on."""
    depth = 0
    for at, character in enumerate(arguments):
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            last = _tidy(arguments[:at].rpartition(", ")[2])
            return int(last) if last.isdigit() else 0
    return 0
