"""The passes and drivers that the user has defined in a notebook, as they stand now."""

import ast
import contextlib
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from IPython import get_ipython

from explorer.views.session import OwnPass

MODULE_NAME = re.compile(r"(\w+_)?(mod|module|irmod)|m")


def in_notebook() -> dict[str, OwnPass]:
    shell = get_ipython()
    variables = list(shell.user_ns.items()) if shell else []
    found = {name: make for name, each in variables if name[0] != "_" and (make := _maker(each))}
    definitions = _definitions(shell.history_manager.input_hist_parsed) if found else {}
    return {
        name: OwnPass(make, definitions.get(name, f"The notebook's variable {name}."))
        for name, make in found.items()
    }


def drivers_in_notebook() -> dict[str, Any]:
    """Functions that can be called with just two arguments, of which the first is named `vm`."""
    shell = get_ipython()
    return {
        name: each
        for name, each in (list(shell.user_ns.items()) if shell else [])
        if name[0] != "_" and (inspect.isfunction(each) or isinstance(each, functools.partial))
        if _accepts(each, None, None) and next(iter(inspect.signature(each).parameters)) == "vm"
    }


def ready_made(value: Any) -> Callable[[], Any]:
    return lambda: value


def _maker(value: Any) -> Callable[[], Any] | None:
    """For a pass object, a class that makes one from no arguments, or a function of one module."""
    if _is_pass_class(type(value)):
        return ready_made(value)
    if not (inspect.isfunction(value) or inspect.isclass(value)) or value.__module__ != "__main__":
        return None
    if inspect.isclass(value):
        return value if _is_pass_class(value) and _accepts(value) else None
    return (
        ready_made(value)
        if _accepts(value, None) and not _accepts(value) and _takes_a_module(value)
        else None
    )


def _takes_a_module(function: Any) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()))
    return "IRModule" in str(first.annotation) or bool(MODULE_NAME.fullmatch(first.name))


def _is_pass_class(cls: type) -> bool:
    return any(each.__name__ == "Pass" and each.__module__.startswith("tvm.") for each in cls.__mro__)


def _accepts(function: Any, *args: object) -> bool:
    try:
        inspect.signature(function).bind(*args)
    except (TypeError, ValueError):
        return False
    return True


def _definitions(cells: list[str]) -> dict[str, str]:
    """The text that last defined each name. TVM's decorators keep no trace of it."""
    found = {}
    for cell in cells:
        with contextlib.suppress(SyntaxError):  # That cell defined nothing.
            for node in ast.parse(cell).body:
                targets = node.targets if isinstance(node, ast.Assign) else [node]
                for name in filter(
                    None, (getattr(each, "name", getattr(each, "id", None)) for each in targets)
                ):
                    found[name] = ast.get_source_segment(cell, node) or ""
    return found
