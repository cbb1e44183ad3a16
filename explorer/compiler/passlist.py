"""Lists of passes as users type them: `BindSymbolicVars({"n": 4}),FuseOps`."""

import ast
import re
from dataclasses import dataclass
from typing import Any

from explorer.model.errors import InputError


@dataclass(frozen=True, slots=True)
class PassCall:
    name: str
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    text: str


@dataclass(frozen=True, slots=True)
class Parameter:
    """`default` is None for a parameter that must be given."""

    name: str
    default: str | None


@dataclass(frozen=True, slots=True)
class PassInfo:
    name: str
    group: str
    doc: str
    parameters: tuple[Parameter, ...]


def parse_passes(text: str) -> list[PassCall]:
    """With commas or one to a line, and perhaps in brackets or quotes."""
    bare = re.sub(r"(?s)^(?:\w+\s*=\s*)?\[(.*)\]$", r"\1", text.replace("\u00a0", " ").strip())
    try:
        body = ast.parse("\n".join(line.strip() for line in bare.splitlines())).body
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", error)
        raise InputError(f"Cannot read the passes {text!r}: {reason}. Separate names with commas.") from None
    values = [each.value for each in body if isinstance(each, ast.Expr | ast.Assign)]
    if len(values) < len(body):
        raise InputError(f"Cannot read the passes {text!r}. Separate names with commas.")
    return [call for value in values for call in _calls(value)]


def _calls(node: ast.expr) -> list[PassCall]:
    if isinstance(node, ast.List | ast.Tuple):
        return [call for each in node.elts for call in _calls(each)]
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return parse_passes(node.value)
    return [_call(node)]


def _call(node: ast.expr) -> PassCall:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    name, text = ast.unparse(call.func), ast.unparse(node)
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{text} is not the name of a pass.")
    try:
        args = tuple(ast.literal_eval(arg) for arg in call.args)
        keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (ValueError, TypeError):
        raise InputError(
            f"The arguments of {text} must be literals: numbers, strings, lists or dictionaries. "
            "For anything else, make the pass in Python and give it to `explorer.trace`."
        ) from None
    return PassCall(name, args, keywords, text)
