"""A schedule's steps in words, read from their code: `bind i_0 to blockIdx.x`, under `Mapping to threads`."""

import ast
import contextlib
from collections.abc import Iterable

from explorer.model.known_primitives import HINTS, PRIMITIVES, STAGING, TILING, VECTORS

SCOPES = {"shared": "shared memory", "shared.dyn": "shared memory", "local": "local memory"}
SCOPES |= {"global": "a buffer"}
OTHER = "Scheduling"


def describe_schedule(steps: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Give a label and a group for each primitive, from its name and its code.

    What is done to a staged block, or to its loops, belongs to that staging. A primitive whose
    code cannot be read, as in a file from elsewhere, goes by its name.
    """
    staged: dict[str, str | None] = {}
    found: list[tuple[str, str]] = []
    made: list[str] = []
    for name, code in steps:
        label, group = name, OTHER
        with contextlib.suppress(SyntaxError, ValueError, LookupError, RecursionError):
            *lookups, (outputs, _, arguments) = _calls(code)
            for names, lookup, operands in lookups:
                staged |= dict.fromkeys(
                    names, staged.get(_text(operands[0])) if lookup == "get_loops" else None
                )
            subject, texts = _text(arguments[0]), [_text(each) for each in arguments]
            label, group = _label(name, arguments, outputs), PRIMITIVES[name].group
            if group == STAGING and (scope := _scope(texts)):
                group = f"Staging in {scope}"
                staged |= dict.fromkeys(outputs or [subject], group)
            else:
                staged |= dict.fromkeys(outputs, staging := staged.get(subject))
                group = staging or (VECTORS if group == HINTS and "unroll" in texts[1] else group)
            if group == VECTORS and subject in made and found[-1][1] == TILING:
                found[-1] = found[-1][0], group  # The loop was split in order to be vectorized or unrolled.
            made = outputs
        found.append((label, group))
    return found


def _calls(code: str) -> list[tuple[list[str], str, list[ast.expr]]]:
    """Each call's results, its method and its arguments."""
    return [
        (
            [n.id for n in ast.walk(each) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)],
            call.func.attr,
            [*call.args, *(keyword.value for keyword in call.keywords)],
        )
        for each in ast.parse(code).body
        if isinstance(call := getattr(each, "value", None), ast.Call) and isinstance(call.func, ast.Attribute)
    ]


def _text(node: ast.expr) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Tuple([ast.Constant("read" | "write" as side), ast.Constant(int(index))]):
            return f"{'input' if side == 'read' else 'output'} {index + 1}"
    return ast.unparse(node)


def _scope(texts: list[str]) -> str | None:
    """A staging's memory is its first argument after a buffer's index."""
    at = next((at for at, text in enumerate(texts[:-1]) if text.isdigit() and not texts[at + 1].isdigit()), 0)
    return SCOPES.get(texts[at + 1], texts[at + 1]) if at else None


def _label(name: str, arguments: list[ast.expr], outputs: list[str]) -> str:
    # A variable has its loop's or block's name, with underscores added if another has that name too.
    texts = [each.id.rstrip("_") if isinstance(each, ast.Name) else _text(each) for each in arguments]
    names = [text for text, each in zip(texts, arguments, strict=True) if isinstance(each, ast.Name)]
    buffer = f"{'an input' if name.endswith('read') else 'the result'} of {texts[0]}"
    if name in ("cache_read", "cache_write"):  # TVM names the copy after its buffer and its memory.
        copied, found, rest = outputs[0].rstrip("_").rpartition(f"_{texts[2].replace('.', '_')}")
        buffer = copied if found and not rest else buffer
    if name == "split" and isinstance(arguments[1], ast.List):
        factors = [_text(each) for each in arguments[1].elts]
        sizes = " × ".join("the rest" if each == "None" else each for each in factors)
        texts[1] = f"by {sizes.removeprefix('the rest × ')}" if factors[0] == "None" else f"into {sizes}"
    if PRIMITIVES[name].group == STAGING:
        texts[2:] = [SCOPES.get(each, each) for each in texts[2:]]
    return PRIMITIVES[name].label.format(*texts, all=", ".join(names), buffer=buffer)
