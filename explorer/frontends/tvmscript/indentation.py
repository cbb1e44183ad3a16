"""Notices a line of a pasted module that has lost its indentation, or one that interrupts it."""

import ast
import builtins
from collections.abc import Collection

from explorer.frontends.tvmscript.margins import HEADER, indent_of, is_decorator
from explorer.frontends.tvmscript.paste import (
    FENCE,
    Paste,
    PastedDefinition,
    extent,
    opens_block,
    parse_lines,
)
from explorer.frontends.tvmscript.python_names import bound_by, root_of
from explorer.model.errors import InputError

MOST_STRAY_LINES = 20


def require_whole(paste: Paste, definition: PastedDefinition, dialects: Collection[str]) -> None:
    """Python would end the module at such a line, and what follows would be dropped or taken for a driver."""
    at = paste.next_code(definition.end)
    if at == len(paste.lines):
        return
    is_fence = FENCE.match(paste.lines[at])
    is_header = is_decorator(paste.lines[definition.end - 1])
    if not is_fence and (
        is_header
        or _goes_on_inside(paste, definition, at)
        or _reads_its_names(paste, definition, at, dialects)
    ):
        raise InputError(
            f"line {at + 1}: this line seems to have lost its indentation. It ends {definition.name}, though "
            "it or the lines after it belong there. Indent it again.",
            at + 1,
        )
    if (resumed := _where_it_resumes(paste, definition, at, dialects)) is not None:
        raise InputError(
            f"line {at + 1}: this line ends {definition.name}, which seems to go on at line {resumed + 1}. "
            "Take out what lies between.",
            at + 1,
        )


def _where_it_resumes(
    paste: Paste, definition: PastedDefinition, at: int, dialects: Collection[str]
) -> int | None:
    """After a few lines of a log or of prose, more of the module follows. A traceback only quotes it."""
    lines, start = paste.lines, definition.line - 1
    own = lines[start : definition.end]
    for _ in range(MOST_STRAY_LINES):
        if at == len(lines) or indent_of(lines[at]) > indent_of(lines[start]):
            break
        if is_decorator(lines[at]) or opens_block(lines[at]):
            return None
        at = paste.next_code(at + 1)
    if at == len(lines) or indent_of(lines[at]) <= indent_of(lines[start]):
        return None
    more = lines[at : extent(lines, at)]
    mended = parse_lines([*own, *more], 0, len(own) + len(more))
    if not isinstance(mended, list) or len(mended) > 1:
        return None
    if is_decorator(more[0]):
        names = [[found[1] for line in part if (found := HEADER.match(line))] for part in (more, own)]
        return None if "ir_module" in more[0] or names[0][0] in names[1] else at
    is_quoted = all(line.strip() in map(str.strip, own) for line in more)
    return at if not is_quoted and _reads_its_names(paste, definition, at, dialects) else None


def _goes_on_inside(paste: Paste, definition: PastedDefinition, at: int) -> bool:
    """It cannot be read where it stands, and would be a part of the module at some depth."""
    lines, start = paste.lines, definition.line - 1
    end, code = extent(lines, at), lines[at].lstrip()
    alone = parse_lines([f"{code} pass" if opens_block(code) else code], 0, 1)
    if isinstance(parse_lines(lines, at, end), list) or (isinstance(alone, list) and _is_prose(alone[0])):
        return False
    around = (line for line in lines[start:end] if line.strip())
    margins = {line[: indent_of(line)] for line in around if indent_of(line) > indent_of(lines[start])}
    for margin in {*margins, *(each + "    " for each in margins)}:
        mended = parse_lines([*lines[start:at], margin + code, *lines[at + 1 : end]], 0, end - start)
        if isinstance(mended, list) and len(mended) == 1:
            return True
    return False


def _is_prose(node: ast.stmt) -> bool:
    """A word, or a heading and a word, is Python too."""
    is_word = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Call)
    return is_word or (isinstance(node, ast.AnnAssign) and node.value is None)


def _reads_its_names(paste: Paste, definition: PastedDefinition, at: int, dialects: Collection[str]) -> bool:
    """It is Python where it stands, but means something only inside the module."""
    lines = paste.lines
    parsed = parse_lines([f"{lines[at]} pass"], 0, 1) if opens_block(lines[at]) else None
    whole = parse_lines(lines, at, extent(lines, at))
    parsed = whole if isinstance(whole, list) else parsed
    if not isinstance(parsed, list) or _is_prose(node := parsed[0]):
        return False
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return False
    heads = [node.iter] if isinstance(node, ast.For) else [node.value] if isinstance(node, ast.Expr) else []
    heads += [each.context_expr for each in getattr(node, "items", ())]
    is_in_function = any(
        isinstance(each.body[each.index], ast.FunctionDef) for each in definition.scopes[:-1]
    )
    if (isinstance(node, ast.Return) and not is_in_function) or any(
        root_of(each) in dialects for each in heads
    ):
        return True
    inside = parse_lines(lines, definition.line - 1, definition.end)
    if not isinstance(inside, list):
        return False
    own = {each.arg for each in ast.walk(inside[0]) if isinstance(each, ast.arg)} | _names(
        inside[0], ast.Store
    )
    earlier = (each for scope in definition.scopes for each in scope.body[: scope.index + 1])
    outer = {*vars(builtins), *dialects, *(name for each in earlier for name in bound_by(each))}
    functions = (scope.body[scope.index] for scope in definition.scopes[:-1])
    outer |= {each.arg for node in functions if isinstance(node, ast.FunctionDef) for each in node.args.args}
    unknown = _names(node, ast.Load) - outer - (_names(node, ast.Store) - own)
    return bool(unknown) and unknown <= own


def _names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {
        each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    }
