"""The grid and the block that a kernel is launched with."""

from explorer.analysis.kernels.expressions import expression_text
from explorer.model import tir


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
