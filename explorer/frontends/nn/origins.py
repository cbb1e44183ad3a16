"""The origins of what a `relax.frontend.nn` model exports."""

import linecache
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import tvm
from tvm.relax.frontend import nn

from explorer.frontends.attribution import Claim, attribute_as_built, file_label
from explorer.model.origins import ValueOrigin
from explorer.model.text import printable

TVM_FOLDER = f"{Path(tvm.__file__).parent}{os.sep}"


def watch(builder: Any, model: Any) -> None:
    """Only this builder is touched, and its exporter drops it after one export."""
    paths: dict[int, str] = {}
    _name_modules(model, "", paths)
    claims: list[Claim] = []
    plain = builder.emit

    def emit(*args: Any, **keywords: Any) -> Any:
        variable = plain(*args, **keywords)
        if origin := _origin(sys._getframe(1), paths, type(model).__name__):
            claims.append((origin, variable))
        return variable

    builder.emit = emit
    attribute_as_built(builder, claims)


def _name_modules(module: Any, path: str, paths: dict[int, str]) -> None:
    if id(module) in paths:
        return
    paths[id(module)] = path
    for name, child in _children(module):
        if isinstance(child, nn.Module):
            _name_modules(child, f"{path}.{name}" if path else str(name), paths)


def _children(module: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(module, nn.ModuleList):
        yield from enumerate(module)
    elif type(module).__name__ == "ModuleDict":
        yield from module.items()
    else:
        yield from vars(module).items()


def _origin(frame: FrameType | None, paths: dict[int, str], root: str) -> ValueOrigin | None:
    """None outside the model's own methods."""
    modules: dict[str, None] = {}
    operator, line = "", None
    while frame and (code := frame.f_code).co_name != "_emit_method":
        if code.co_varnames[:1] == ("self",) and id(owner := frame.f_locals.get("self")) in paths:
            modules[paths[id(owner)]] = None
        if not code.co_filename.startswith(TVM_FOLDER):
            line = line or (code.co_filename, frame.f_lineno)
        elif not modules and not line:
            operator = code.co_name.strip("_")
        frame = frame.f_back
    if not modules:
        return None
    around = tuple(printable(each) for each in reversed(modules) if each)
    name = around[-1] if around else root
    if line is None:
        return ValueOrigin(name, operator, modules=around)
    text = printable(linecache.getline(*line).strip())
    return ValueOrigin(name, operator, file_label(line[0]), line[1], text or None, around)
