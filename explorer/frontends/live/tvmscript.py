"""TVMScript, as people have it, into an IRModule."""

import ast
import re
from typing import Any

import tvm
from tvm import relax

from explorer.compiler.live import release
from explorer.frontends import paste
from explorer.frontends.live.respell import respell
from explorer.frontends.source import SeveralModules, Source
from explorer.model.errors import InputError, describe, message_of

DIALECTS = {"ir": "I", "tir": "T", "tirx": "T", "relax": "R"}
TVM_LOCATION = re.compile(r"\s*--> \S+:(\d+):\d+.*", re.DOTALL)
LACKING = re.compile(r"module '[\w.]+' has no attribute '(\w+)'")


def parse_script(text: str, source: Source) -> tuple[Any, tuple[str, ...]]:
    lines = paste.clean_lines(text)
    definition = _choose(paste.find_definitions(lines), source, text)
    try:
        return _parse(definition, lines)
    except InputError as error:
        quoted = lines[error.line - 1].strip()[:200] if error.line and error.line <= len(lines) else ""
        raise InputError(f"{source.name}, {error}\n    {quoted}".rstrip(), error.line) from None


def _choose(found: list[paste.PastedDefinition], source: Source, text: str) -> paste.PastedDefinition:
    names = tuple(each.name for each in found)
    if not found:
        if re.search(r"^\s*(import|from)\s+(tvm|torch)\b", text, re.MULTILINE):
            raise InputError(
                f"{source.name} is a program that builds its module, and holds no TVMScript. "
                f"To run it and see its passes, use `relax-explorer record {source.name}`."
            )
        raise InputError(
            f"{source.name} holds no TVMScript: there is no @I.ir_module, @R.function or @T.prim_func. "
            "Give TVMScript, TVM's JSON or an ONNX model."
        )
    if source.choice is None:
        if len(found) > 1:
            raise SeveralModules(source.name, names)
        return found[0]
    if source.choice not in names:
        raise InputError(f"{source.name} has no module named {source.choice}. It has {', '.join(names)}.")
    return found[names.index(source.choice)]


def _parse(definition: paste.PastedDefinition, lines: list[str]) -> tuple[Any, tuple[str, ...]]:
    tree = paste.parse(definition)
    names = release.script_globals()
    aliases = {
        alias: DIALECTS[each] for alias, each in paste.dialect_aliases(lines).items() if each in DIALECTS
    }
    names |= {alias: names[letter] for alias, letter in aliases.items()}
    type_vars = _run(paste.prerequisites(lines, tree, definition.line, {*names, "TypeVar"}), names)
    _require_constants(tree, names)
    tir = {name for name, value in names.items() if value is names["T"]}
    respelled = respell(definition.text, tree, release.SPELLING, tir, type_vars)
    names |= {own: tvm.tirx.Var(name, "int64") for own, name in respelled.symbols.items()}
    try:
        parsed = tvm.script.from_source(respelled.text, names, check_well_formed=False)
    except Exception as error:
        raise _explain(error, definition.line) from None
    if not definition.is_module:
        parsed = tvm.IRModule({definition.name.partition(".")[0]: parsed})
    note = f"Respelled for TVM {release.VERSION}: {'; '.join(respelled.changes)}."
    return parsed, (note,) if respelled.changes else ()


def _run(statements: list[ast.stmt], names: dict[str, Any]) -> dict[str, str]:
    """Define what the module uses. Returns the symbols that were declared with TypeVar."""
    from typing import TypeVar

    scope = names | {"TypeVar": TypeVar, "relax": relax}
    before = dict(scope)
    for statement in statements:
        try:
            exec(compile(ast.Module([statement], []), "<source>", "exec"), scope)
        except Exception as error:
            reason = describe(error)
            if "load_json" in ast.unparse(statement):
                reason = (
                    f"TVM {release.VERSION} cannot read these constants, which load only in the release "
                    f"that printed them ({reason.splitlines()[0]})"
                )
            raise InputError(f"line {statement.lineno}: {reason}", statement.lineno) from None
    names |= {name: value for name, value in scope.items() if before.get(name) is not value}
    return {name: value.__name__ for name, value in names.items() if isinstance(value, TypeVar)}


def _require_constants(tree: ast.Module, names: dict[str, Any]) -> None:
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Subscript)
            and ast.unparse(node.value) == "metadata"
            and "metadata" not in names
        ):
            raise InputError(
                f"line {node.lineno}: the module's constants were left out when it was printed. "
                "Print it with `mod.script(show_meta=True)` to include them.",
                node.lineno,
            )


def _explain(error: Exception, first_line: int) -> InputError:
    message = message_of(error).removeprefix("error: ")
    location = TVM_LOCATION.search(message)
    line = int(location[1]) if location else first_line
    message = TVM_LOCATION.sub("", message) or describe(error)
    if lacking := LACKING.search(message):
        message = (
            f"TVM {release.VERSION} has no `{lacking[1]}`. Check its spelling, or install the release "
            "that this was written for."
        )
    return InputError(f"line {line}: {message}", line)
