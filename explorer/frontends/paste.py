"""Finds the TVMScript in a file or an issue body, leaving prose and driver code alone."""

import ast
import re
import textwrap
import tokenize
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.model.errors import InputError

DECORATOR = re.compile(r"\s*@(?:[\w.]*\bir_module|[\w.]+\.(?:function|prim_func))\b")
HEADER = re.compile(r"\s*(?:class|def)\s+(\w+)")
DIALECT_IMPORT = re.compile(r"\s*#?\s*from\s+tvm\.script(?:\.parser)?\s+import\s+([\w\s,()]+)")
ASSIGNMENT = re.compile(r"\s*(\w+(?:\s*,\s*\w+)*)\s*(?::[^=]+)?=[^=]")
IMPORT = re.compile(r"\s*(?:import\s+[\w.]+|from\s+[\w.]+\s+import\s)")
DRIVING = re.compile(r"^[^#]*(?:\bSchedule|transform\.\w+|get_pipeline|tvm\.compile|\.build)\(")
QUOTED = re.compile(r"^> ?", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class PastedDefinition:
    """A module or lone function. `text` is dedented and padded, so its lines keep their numbers."""

    name: str
    text: str
    line: int
    is_module: bool


def clean_lines(text: str) -> list[str]:
    """Undo what browsers and mail do to pasted code."""
    text = text.replace("\u00a0", " ").replace("\u200b", "")
    if re.search(r"^>\s*@", text, re.MULTILINE):
        text = QUOTED.sub("", text)
    return re.split(r"\r\n|\r|\n", text)


def find_definitions(lines: list[str]) -> list[PastedDefinition]:
    found = list(_definitions(lines))
    found = [each for each in found if each.is_module] or found
    seen: Counter[str] = Counter()
    named = []
    for each in found:
        seen[each.name] += 1
        name = each.name if seen[each.name] == 1 else f"{each.name}.{seen[each.name]}"
        named.append(PastedDefinition(name, each.text, each.line, each.is_module))
    return named


def has_driver_code(lines: list[str]) -> bool:
    """Whether anything outside the modules schedules, transforms or builds."""
    inside = {at for each in _definitions(lines) for at in range(each.line - 1, each.text.count("\n"))}
    return any(DRIVING.search(line) for at, line in enumerate(lines) if at not in inside)


def dialect_aliases(lines: list[str]) -> dict[str, str]:
    """The names under which live or commented imports bring in TVMScript's dialects."""
    aliases = {}
    for line in lines:
        if match := DIALECT_IMPORT.match(line):
            for dialect, alias in re.findall(r"(\w+)(?:\s+as\s+(\w+))?", match[1]):
                aliases[alias or dialect] = dialect
    return aliases


def parse(definition: PastedDefinition) -> ast.Module:
    try:
        return ast.parse(definition.text)
    except SyntaxError as error:
        raise InputError(f"line {error.lineno}: {error.msg}", error.lineno) from None
    except (RecursionError, MemoryError):
        raise InputError(f"line {definition.line}: the code is nested too deeply", definition.line) from None


def prerequisites(lines: list[str], tree: ast.Module, above: int, known: set[str]) -> list[ast.stmt]:
    """The assignments and imports above line `above` that define names which `tree` uses."""
    wanted = free_names(tree) - known
    needed: list[ast.stmt] = []
    for index in range(above - 2, -1, -1):
        line = lines[index]
        assigned = ASSIGNMENT.match(line)
        names = set(re.findall(r"\w+", assigned[1] if assigned else line if IMPORT.match(line) else ""))
        # What is indented further belongs to some other function.
        if not names & wanted or _indent(line) > _indent(lines[above - 1]):
            continue
        statement = _statement(lines, index)
        if statement is not None and _defines(statement) & wanted:
            wanted = (wanted - _defines(statement)) | (free_names(statement) - known)
            needed.append(statement)
    return needed[::-1]


def free_names(tree: ast.AST) -> set[str]:
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    local |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    local |= {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    # A signature is evaluated outside its function, so the body's names do not hide those in it.
    signatures = (node.args for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    outer = {node.id for each in signatures for node in ast.walk(each) if isinstance(node, ast.Name)}
    used = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    return used if isinstance(tree, ast.stmt) else (used - local) | outer


def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}


def _statement(lines: list[str], start: int) -> ast.stmt | None:
    rest = iter([lines[start].lstrip(), *lines[start + 1 :]])
    try:
        tokens = tokenize.generate_tokens(lambda: next(rest) + "\n")
        count = next(token.end[0] for token in tokens if token.type == tokenize.NEWLINE)
        return ast.parse("\n" * start + "\n".join(lines[start : start + count]).lstrip()).body[0]
    except (SyntaxError, tokenize.TokenError, StopIteration):
        return None  # Prose that happens to look like code.


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _definitions(lines: list[str]) -> Iterator[PastedDefinition]:
    start = 0
    while start < len(lines):
        if not DECORATOR.match(lines[start]):
            start += 1
            continue
        end, header = _extent(lines, start)
        margin = lines[start][: _indent(lines[start])]
        text = "\n".join(line.removeprefix(margin) for line in lines[start:end])
        name = header[1] if header else "Module"
        is_module = "ir_module" in lines[start]
        yield PastedDefinition(name, "\n" * start + textwrap.dedent(text) + "\n", start + 1, is_module)
        start = end


def _extent(lines: list[str], start: int) -> tuple[int, re.Match[str] | None]:
    """Goes by indentation alone, so that a definition with a syntax error is still found whole."""
    margin, header, in_string, end = _indent(lines[start]), None, False, start + 1
    for index in range(start + 1, len(lines)):
        line, code = lines[index], lines[index].strip()
        if not in_string and (not code or code.startswith("#")):
            continue
        outside = not in_string and _indent(line) <= margin and code[0] not in ")]}"
        if code.startswith(("```", "~~~")) or (header and outside):
            break
        header = header or HEADER.match(line)
        in_string ^= line.count('"""') % 2 == 1
        end = index + 1
    return end, header
