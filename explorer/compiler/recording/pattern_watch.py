"""Sees which patterns a pass tries, and what the user's own `check` or rewriter says to each match.

Those are wrapped and never called by us, so they run exactly as often as they would have.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from explorer.compiler.compat.pass_arguments import first_arguments
from explorer.model import known_passes


@dataclass(frozen=True)
class PatternAnswer:
    """`variable` is None for a rewriter, which is given only the `value`."""

    value: Any
    variable: Any
    accepted: bool


@dataclass
class TriedPattern:
    """With no `function`, it was tried on every function of the module."""

    name: str
    pattern: Any
    function: Any = None
    answers: list[PatternAnswer] = field(default_factory=list)


def begin(info: Any) -> list[TriedPattern]:
    """Return the patterns of a pass that is starting, which collect their answers until `end`."""
    if info.name != known_passes.FUSE_BY_PATTERN:
        return []
    tried = []
    for pattern in first_arguments.get(info) or ():
        tried.append(each := TriedPattern(str(pattern.name), pattern.pattern))
        _running.replaced.append((pattern, pattern.check))
        _set_check(pattern, _noting_answers(pattern.check, each))
    return tried


def end() -> None:
    """Give the patterns their own `check` back."""
    while _running.replaced:
        _set_check(*_running.replaced.pop())


class _Running(threading.local):
    def __init__(self) -> None:
        self.replaced: list[tuple[Any, Any]] = []


_running = _Running()


def _noting_answers(plain: Any, tried: TriedPattern) -> Callable[[Any], Any]:
    def check(context: Any) -> Any:
        accepted = plain is None or plain(context)
        variable = context.value_to_bound_var.get(context.matched_expr)
        tried.answers.append(PatternAnswer(context.matched_expr, variable, bool(accepted)))
        return accepted

    return check


def _set_check(pattern: Any, check: Any) -> None:
    """The pass holds this very object, whose fields Python can set only through the ffi's reflection."""
    fields = type(pattern).__tvm_ffi_type_info__.fields
    next(each for each in fields if each.name == "check").setter(pattern, check)


def rewrite_call(
    tell: Callable[[TriedPattern], None], original: Any, pattern: Any, rewriter: Any, function: Any
) -> Any:
    tried = TriedPattern(getattr(rewriter, "__name__", "the rewriter"), pattern, function)
    tell(tried)

    def rewrite(value: Any, matches: Any) -> Any:
        result = rewriter(value, matches)
        tried.answers.append(PatternAnswer(value, None, result is not None and not value.same_as(result)))
        return result

    return original(pattern, rewrite, function)
