"""What several subcommands read from their arguments, and how they print."""

import ast
import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from explorer.compiler.options import options_text
from explorer.frontends.source import Source, name_source
from explorer.model.errors import InputError
from explorer.model.text import printable
from explorer.tracefile.file_kinds import FileKind
from explorer.tracefile.outputs import require_writable


def source(args: Namespace, name: str | None = None) -> Source:
    name = args.source if name is None else name
    if name == "-":
        return Source("standard input", sys.stdin.buffer.read(), choice=args.module)
    return name_source(name if name.startswith("example:") else Path(name), args.module)


def options(args: Namespace) -> str:
    return options_text({key: _literal(text) for key, text in _pairs(args.option, "--option opt_level=3")})


def dims(args: Namespace) -> dict[str, int]:
    pairs = _pairs(args.dim, "--dim seq=16")
    for name, text in pairs:
        if not text.isdecimal():
            raise InputError(f"The size of {name} must be a whole number, and {text!r} is not.")
    return {name: int(text) for name, text in pairs}


def check_outputs(inputs: Iterable[str | None], *outputs: tuple[str | None, FileKind]) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy another file."""
    taken = list(inputs)
    for path, kind in outputs:
        if path:
            require_writable(path, kind, taken)
            taken.append(path)


def show(args: Namespace, data: Any, text: Any) -> None:
    """`data` and `text` are functions, since only one of them is needed."""
    print(json.dumps(data(), default=asdict) if args.json else printable(text()))


def tell(notices: Iterable[str]) -> None:
    for notice in notices:
        print(printable(notice), file=sys.stderr)


def _pairs(items: list[str], example: str) -> list[tuple[str, str]]:
    for item in items:
        if "=" not in item:
            raise InputError(f"{item!r} has no value. Write it as in {example}.")
    return [(key.strip(), text.strip()) for key, _, text in (item.partition("=") for item in items)]


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
