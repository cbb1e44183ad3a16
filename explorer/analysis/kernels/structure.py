"""A PrimFunc's loops, blocks and branches, with the buffers that each reads and writes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from explorer.analysis.kernels.effects import uses
from explorer.analysis.kernels.expressions import expression_text
from explorer.model import tir


@dataclass(slots=True)
class Part:
    """`kind` is function, loop, thread, block, init, branch or buffer. `buffers` go by what `uses` says."""

    kind: str
    label: str
    line: int
    depth: int
    buffers: dict[str, dict[str, None]] = field(default_factory=dict)


def parts_of(function: tir.PrimFunc) -> list[Part]:
    """In the order of the text."""
    parts = [Part("function", function.name, function.line, 0)]

    def visit(body: Iterable[tir.Stmt], around: list[Part]) -> None:
        for statement in body:
            for verb, buffer in uses(statement):
                for part in around:
                    part.buffers.setdefault(verb, {})[buffer] = None
            for kind, label, line, inner in _sections(statement):
                parts.append(part := Part(kind, label, line, len(around)))
                visit(inner, [*around, part])
            if isinstance(statement, tir.Attr | tir.OpaqueStmt):
                visit(statement.body, around)

    visit(function.body, parts[:])
    return parts


def _sections(statement: tir.Stmt) -> list[tuple[str, str, int, tuple[tir.Stmt, ...]]]:
    line = statement.line
    match statement:
        case tir.Loop() if statement.is_thread:
            return [("thread", f"{statement.kind} × {_range(statement)}", line, statement.body)]
        case tir.Loop():
            nest = [statement]
            while (body := nest[-1].body) and isinstance(body[0], tir.Loop) and body[0].line == line:
                nest.append(body[0])
            kind = "grid" if nest[1:] else "range" if statement.kind == "serial" else statement.kind
            names, ranges = ", ".join(each.name for each in nest), ", ".join(map(_range, nest))
            return [("loop", f"{names} in {kind}({ranges})", line, body)]
        case tir.SBlock(name):
            return [("block", name, line, statement.body)]
        case tir.Init():
            return [("init", "first iteration", line, statement.body)]
        case tir.While(condition):
            return [("branch", f"while {expression_text(condition)}", line, statement.body)]
        case tir.IfElse(condition, otherwise):
            other = [("branch", "else", each.line - 1, otherwise) for each in otherwise[:1]]
            return [("branch", f"if {expression_text(condition)}", line, statement.body), *other]
        case tir.Allocate(buffer):
            shape = ", ".join(map(expression_text, buffer.shape))
            return [("buffer", f"{buffer.name}: {buffer.dtype}[{shape}] in {buffer.scope}", line, ())]
    return []


def _range(loop: tir.Loop) -> str:
    start, stop = map(expression_text, (loop.start, loop.stop))
    return stop if start == "0" else f"{start}, {stop}"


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
