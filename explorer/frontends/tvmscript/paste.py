"""Finds the TVMScript in a file or an issue body, and the Python around it, on the syntax tree."""

import ast
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from explorer.frontends.tvmscript.margins import DECORATOR, HEADER, clean_lines, indent_of, is_decorator
from explorer.frontends.tvmscript.prerequisites import Enclosure, drives
from explorer.frontends.tvmscript.python_names import Unknown, is_definition
from explorer.model.errors import InputError

DIALECT_IMPORT = re.compile(r"\s*#?\s*from\s+tvm\.script(?:\.parser)?\s+import\s+([\w\s,()]+)")
ASSIGNED = re.compile(r"(?:[-+]|\s*%\w+ )?\s*(\w+(?:\s*[,=]\s*\w+)*)\s*(?::[^=]+|[-+*/%&|^<>]*)=(?!=)")
FENCE = re.compile(r"\s*(?:`{3,}|~{3,})\s*(\w*)[^`]*$")
PYTHON = re.compile(r"(?:i?py\w*)?")
CONTINUES = re.compile(r"[)\]}]|(?:else|elif|except|finally)\b.*:")
# How many times a statement whose bracket is open may go on at its own margin.
MOST_CONTINUATIONS = 40


@dataclass(frozen=True, slots=True)
class PastedDefinition:
    """A module or lone function, from `line` to `end`. `text` is dedented and padded to keep those numbers.

    `scopes` leads to it through the statements around it, outermost first.
    """

    name: str
    text: str
    line: int
    end: int
    is_module: bool
    scopes: tuple[Enclosure, ...]


class Paste:
    """Text that is Python is read whole. Any other is read a statement at a time, and the rest is prose."""

    def __init__(self, text: str) -> None:
        self.lines = clean_lines(text)
        self._broken: list[PastedDefinition] = []
        whole = parse_lines(self.lines, 0, len(self.lines))
        self.statements = whole if isinstance(whole, list) else self._piecemeal()
        found = [*self._definitions(self.statements, ()), *self._broken] or list(self._in_strings())
        self._all = sorted(found, key=lambda each: each.line)

    @property
    def definitions(self) -> list[PastedDefinition]:
        """The modules or, if there are none, the functions."""
        seen: Counter[str] = Counter()
        named = []
        for each in [each for each in self._all if each.is_module] or self._all:
            seen[each.name] += 1
            named.append(replace(each, name=each.name + f".{seen[each.name]}" * (seen[each.name] > 1)))
        return named

    def function_after(self, module: PastedDefinition) -> PastedDefinition | None:
        """One that follows with nothing between, as it would if it had lost its indentation."""
        following = (each for each in self._all if each.line == self.next_code(module.end) + 1)
        return next((each for each in following if module.is_module and not each.is_module), None)

    def next_code(self, start: int) -> int:
        rest = range(start, len(self.lines))
        return next((at for at in rest if self.lines[at].strip()[:1] not in ("", "#")), len(self.lines))

    def has_driver_code(self) -> bool:
        """Whether anything outside the modules schedules, transforms or builds."""
        return bool(self._all) and any(map(drives, self.statements))

    def _definitions(self, body: list[ast.stmt], outer: tuple[Enclosure, ...]) -> Iterator[PastedDefinition]:
        for index, node in enumerate(body):
            if is_definition(node):
                assert isinstance(node, ast.ClassDef | ast.FunctionDef) and node.end_lineno
                start = node.decorator_list[0].lineno - 1
                yield self._definition(node.name, start, node.end_lineno, (*outer, Enclosure(body, index)))
            else:
                parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
                for inner in (
                    getattr(each, f, []) for each in parts for f in ("body", "orelse", "finalbody")
                ):
                    yield from self._definitions(inner, (*outer, Enclosure(body, index))) if inner else ()

    def _definition(self, name: str, start: int, end: int, scopes: tuple[Enclosure, ...]) -> PastedDefinition:
        margin = self.lines[start][: indent_of(self.lines[start])]
        text = textwrap.dedent("\n".join(line.removeprefix(margin) for line in self.lines[start:end]))
        is_module = "ir_module" in re.split(r"^(?:class|def)\b", text, maxsplit=1, flags=re.MULTILINE)[0]
        return PastedDefinition(name, "\n" * start + text + "\n", start + 1, end, is_module, scopes)

    def _in_strings(self) -> Iterator[PastedDefinition]:
        """As a script gives them to `from_source`. Such a text sees nothing of the script's."""
        for node in (node for statement in self.statements for node in ast.walk(statement)):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and re.search(DECORATOR, text := str(vars(node)["value"])):
                yield from Paste("\n" * (vars(node)["lineno"] - 1) + text)._all

    def _piecemeal(self) -> list[ast.stmt]:
        lines, statements = _code_lines(self.lines), list[ast.stmt]()
        start = doubtful = 0
        while start < len(lines):
            line = lines[start]
            if line.strip()[:1] in ("", "#") or FENCE.match(line):
                start += 1
                continue
            end = whole_end = extent(lines, start)
            parsed = parse_lines(lines, start, end)
            for _ in range(MOST_CONTINUATIONS):
                if not (isinstance(parsed, SyntaxError) and "never closed" in parsed.msg and _is_code(line)):
                    break
                end = extent(lines, min(self.next_code(end), len(lines) - 1))
                parsed = parse_lines(lines, start, end)
            if isinstance(parsed, SyntaxError) and is_decorator(line):
                name = next(
                    (found[1] for each in lines[start:whole_end] if (found := HEADER.match(each))), "Module"
                )
                self._broken.append(self._definition(name, start, whole_end, ()))
                start = whole_end
                continue
            is_doubtful = start < doubtful
            if isinstance(parsed, SyntaxError):
                if opens_block(line):  # What it holds must not be read as if it stood alone.
                    doubtful = max(doubtful, whole_end)
                    if whole_end == start + 1:  # Its body has lost its indentation, and could end anywhere.
                        rest = range(start, len(lines))
                        doubtful = next((at for at in rest if is_decorator(lines[at])), len(lines))
                end, parsed = _readable_start(lines, start, parsed)
            if is_doubtful or not parsed:
                assigned = ((at, found) for at in range(start, end) if (found := ASSIGNED.match(lines[at])))
                why = "is set on a line that cannot be read as Python, or in a block that cannot"
                parsed = [
                    *(parsed or ()),
                    *(Unknown.of(re.findall(r"\w+", m[1]), at + 1, why) for at, m in assigned),
                ]
            statements += parsed
            start = end
        return statements


def dialect_aliases(lines: list[str]) -> dict[str, str]:
    """The names under which live or commented imports bring in TVMScript's dialects."""
    imports = (found[1] for line in lines if (found := DIALECT_IMPORT.match(line)))
    pairs = (pair for names in imports for pair in re.findall(r"(\w+)(?:\s+as\s+(\w+))?", names))
    return {alias or dialect: dialect for dialect, alias in pairs}


def _readable_start(lines: list[str], start: int, error: SyntaxError) -> tuple[int, list[ast.stmt]]:
    """A block up to its error, as when a function is cut short. An error in a module is not passed over."""
    stop = min(max((error.lineno or 0) - 1, start + 1), len(lines))
    last = next((at for at in range(stop - 1, start, -1) if re.search(r"@.*ir_module", lines[at])), None)
    first = next((at for at in range(start, stop) if is_decorator(lines[at])), None)
    is_inside = any(at is not None and extent(lines, at) > stop for at in (first, last))
    parsed = None if is_inside or stop == start + 1 else parse_lines(lines, start, stop)
    return (stop, parsed) if isinstance(parsed, list) else (start + 1, [])


def _is_code(line: str) -> bool:
    return bool(ASSIGNED.match(line) or re.match(r"\s*(?:@|(?:def|class|from|if|for|with)\s)", line))


def opens_block(line: str) -> bool:
    return line.rstrip().endswith(":") and isinstance(parse_lines([f"{line} pass"], 0, 1), list)


def parse_lines(lines: list[str], start: int, end: int) -> list[ast.stmt] | SyntaxError:
    """At any margin, and with the lines' own numbers."""
    first = next((line for line in lines[start:end] if line.strip()[:1] not in ("", "#")), "")
    is_indented = indent_of(first) > 0
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("if 1:\n" * is_indented + "\n".join(lines[start:end]))
    except SyntaxError as error:
        error.lineno = (error.lineno or 1) + start - is_indented
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("it cannot be parsed")
    if start != is_indented:
        ast.increment_lineno(tree, start - is_indented)
    return [*vars(tree.body[0])["body"], *tree.body[1:]] if is_indented else tree.body


def parse(definition: PastedDefinition) -> ast.Module:
    try:
        return ast.parse(definition.text)
    except SyntaxError as error:
        raise InputError(f"line {error.lineno}: {error.msg}", error.lineno) from None
    except (RecursionError, MemoryError):
        raise InputError(f"line {definition.line}: the code is nested too deeply", definition.line) from None


def extent(lines: list[str], start: int) -> int:
    """Where a statement ends, by indentation alone, so that one with a syntax error is still found whole."""
    margin, end, quote = indent_of(lines[start]), start + 1, _open_quote(lines[start], "")
    awaits_header = lines[start].lstrip().startswith("@")
    for index in range(start + 1, len(lines)):
        line, code = lines[index], lines[index].strip()
        if not quote and code[:1] in ("", "#"):
            continue
        is_outside = not quote and indent_of(line) <= margin and not CONTINUES.match(code)
        is_header = awaits_header and bool(HEADER.match(line) or code[:1] == "@")
        if FENCE.match(line) or (is_outside and not is_header):
            break
        awaits_header = awaits_header and not HEADER.match(line)
        quote, end = _open_quote(line, quote), index + 1
    return end


def _open_quote(line: str, quote: str) -> str:
    for found in re.findall(r"\"{3}|'{3}", line):
        quote = "" if found == quote else quote or found
    return quote


def _code_lines(lines: list[str]) -> list[str]:
    """Where all the TVMScript is in fences, what is outside them is prose, as is a log's block."""
    kept = [""] * len(lines)
    fences = [at for at, line in enumerate(lines) if FENCE.match(line)]
    for start, end in zip(fences[::2], [*fences[1::2], len(lines)], strict=False):
        block = lines[start : end + 1]
        if PYTHON.fullmatch(FENCE.sub(r"\1", block[0]).lower()) or any(map(is_decorator, block)):
            kept[start : end + 1] = block
    return kept if sum(map(is_decorator, kept)) == sum(map(is_decorator, lines)) else lines
