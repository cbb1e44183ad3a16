"""The grid, the block and the shared memory that a kernel is launched with."""

import math
import re

from explorer.analysis.kernels.expressions import expression_text
from explorer.model import tir

ELEMENT = re.compile(r"[a-z]+(\d*).*?(?:x(\d+))?")


def launch_extents(*functions: tir.PrimFunc) -> dict[str, str]:
    """By the threads' tags. Names that CommonSubexprElim gave are spelled out, since they mean nothing."""
    terms: dict[str, tir.PrimExpr] = {}
    found: dict[str, str] = {}
    for statement in (each for function in functions for each in tir.statements_in(function)):
        if isinstance(statement, tir.Let) and statement.value and statement.name.startswith("cse_"):
            terms[statement.name] = tir.substitute(statement.value, terms)
        elif isinstance(statement, tir.Loop) and statement.is_thread:
            found.setdefault(statement.kind, expression_text(tir.substitute(statement.stop, terms)))
    return found


def shared_bytes(function: tir.PrimFunc, scope: str) -> int | None:
    """Return what a lowered device function allocates in `shared` or `shared.dyn`, if that is a constant."""
    total = 0
    for each in tir.statements_in(function):
        if isinstance(each, tir.Allocate) and each.buffer.scope == scope:
            sizes = [getattr(size, "value", None) for size in each.buffer.shape]
            known = [size for size in sizes if isinstance(size, int)]
            element = ELEMENT.fullmatch(each.buffer.dtype)
            if len(known) < len(sizes) or element is None:
                return None
            total += -(-math.prod(known) * int(element[1] or 8) * int(element[2] or 1) // 8)
    return total
