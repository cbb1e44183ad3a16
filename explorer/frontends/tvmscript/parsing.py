"""TVMScript, as people have it, into an IRModule."""

import ast
import builtins
import linecache
import re
from typing import Any

import tvm
from tvm import relax

from explorer.compiler.compat import release
from explorer.frontends.files import SeveralModules, SourceFile
from explorer.frontends.tvmscript import paste
from explorer.frontends.tvmscript.indentation import require_whole
from explorer.frontends.tvmscript.prerequisites import prerequisites
from explorer.frontends.tvmscript.python_names import free_names
from explorer.frontends.tvmscript.respell import respell
from explorer.model.errors import InputError, describe, message_of

DIALECTS = {"ir": "I", "tir": "T", "tirx": "T", "relax": "R"}
PASTED = "<pasted text>"
TVM_LOCATION = re.compile(r"\s*--> \S+:(\d+):\d+.*", re.DOTALL)
LACKING = re.compile(r"module '[\w.]+' has no attribute '(\w+)'")


def parse_script(text: str, source: SourceFile) -> tuple[Any, tuple[str, ...]]:
    pasted = paste.Paste(text)
    definition, lines = _choose(pasted.definitions, source, text), pasted.lines
    try:
        mod, notices = _parse(definition, pasted)
    except InputError as error:
        quoted = lines[error.line - 1].strip()[:200] if error.line and error.line <= len(lines) else ""
        raise InputError(f"{source.name}, {error}\n    {quoted}".rstrip(), error.line) from None
    if stray := pasted.function_after(definition):
        notices += (f"`{stray.name}`, at line {stray.line}, is outside {definition.name} and was left out.",)
    return mod, notices


def _choose(found: list[paste.PastedDefinition], source: SourceFile, text: str) -> paste.PastedDefinition:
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


def dialect_names(lines: list[str]) -> dict[str, Any]:
    """What TVMScript may use without defining it, with the aliases that the text imports."""
    names = release.script_globals()
    aliases = paste.dialect_aliases(lines).items()
    return names | {alias: names[DIALECTS[each]] for alias, each in aliases if each in DIALECTS}


def names_for(dialect: str, names: dict[str, Any]) -> set[str]:
    return {name for name, value in names.items() if value is names[dialect]}


def _parse(definition: paste.PastedDefinition, pasted: paste.Paste) -> tuple[Any, tuple[str, ...]]:
    names = dialect_names(pasted.lines)
    tir = names_for("T", names)
    require_whole(pasted, definition, (tir | names_for("R", names)) - {"relax", "tir"})
    tree = paste.parse(definition)
    wanted = free_names(tree) - {definition.name.partition(".")[0]}
    type_vars = _run(prerequisites(definition.scopes, wanted, {*names, "TypeVar"}), names, pasted.lines)
    _require_constants(tree, names)
    respelled = respell(definition.text, tree, release.SPELLING, tir, type_vars, {*names, *vars(builtins)})
    names |= {own: tvm.tirx.Var(name, "int64") for own, name in respelled.symbols.items()}
    try:
        parsed = tvm.script.from_source(respelled.text, names, check_well_formed=False)
    except Exception as error:
        raise _explain(error, definition.line) from None
    if not definition.is_module:
        parsed = tvm.IRModule({definition.name.partition(".")[0]: parsed})
    note = f"Respelled for TVM {release.VERSION}: {'; '.join(respelled.changes)}."
    return parsed, (note,) if respelled.changes else ()


def _run(statements: list[ast.stmt], names: dict[str, Any], lines: list[str]) -> dict[str, str]:
    """Define what the module uses. Returns the symbols that were declared with TypeVar."""
    from typing import TypeVar

    scope = names | {"TypeVar": TypeVar, "relax": relax, "__name__": "__main__"}
    # A macro's parser reads its source.
    linecache.cache[PASTED] = 0, None, [f"{line}\n" for line in lines] if statements else [], PASTED
    before = dict(scope)
    for statement in statements:
        try:
            exec(compile(ast.Module([statement], []), PASTED, "exec"), scope)
        except (Exception, SystemExit) as error:
            reason = describe(error)
            if "load_json" in ast.unparse(statement):
                reason = (
                    f"TVM {release.VERSION} cannot read these constants, which load only in the release "
                    f"that printed them ({reason.splitlines()[0]})"
                )
            raise InputError(f"line {statement.lineno}: {reason}", statement.lineno) from None
    names |= {
        name: value for name, value in scope.items() if before.get(name) is not value and name[:2] != "__"
    }
    return {name: value.__name__ for name, value in names.items() if isinstance(value, TypeVar)}


def _require_constants(tree: ast.Module, names: dict[str, Any]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) in {"metadata", "meta"} - names.keys():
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
