"""The inside of a PrimFunc, at any stage from blocks to lowered host and device code.

Variables and buffers go by their printed names, which are unique within a scope.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

# The name of a float dtype, up to the lanes of a vector such as `float16x4`.
FLOAT = re.compile(r"^(?:b?float(?:16|32|64)|float[468]_[a-z0-9_]+?)(?=(?:x\d+)?$)")


@dataclass(frozen=True, slots=True)
class Var:
    name: str


@dataclass(frozen=True, slots=True)
class Imm:
    """A number of some dtype, or a string or None, which have none."""

    value: int | float | str | None
    dtype: str | None = None


@dataclass(frozen=True, slots=True)
class Load:
    buffer: str
    indices: tuple[PrimExpr, ...]


@dataclass(frozen=True, slots=True)
class Op:
    """An operator by its sign, an intrinsic by its name after `T.`, or a buffer's field such as `.data`.

    `list`, `slice` and `lambda` are Python's. `call` calls the function that its first argument names.
    """

    name: str
    args: tuple[PrimExpr, ...] = ()


@dataclass(frozen=True, slots=True)
class OpaqueExpr:
    text: str


PrimExpr = Var | Imm | Load | Op | OpaqueExpr


@dataclass(frozen=True, slots=True)
class Buffer:
    name: str
    shape: tuple[PrimExpr, ...]
    dtype: str = "float32"
    scope: str = "global"
    strides: tuple[PrimExpr, ...] = ()
    elem_offset: PrimExpr | None = None
    data: PrimExpr | None = None


@dataclass(frozen=True, slots=True)
class Stmt:
    """`line` counts from zero in the function's text. Moving a statement does not change it."""

    line: int = field(default=0, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Store(Stmt):
    buffer: str
    indices: tuple[PrimExpr, ...]
    value: PrimExpr


@dataclass(frozen=True, slots=True)
class Let(Stmt):
    """With no value it declares a variable. If the name is a scalar buffer's, it stores to that."""

    name: str
    dtype: str | None
    value: PrimExpr | None


@dataclass(frozen=True, slots=True)
class Allocate(Stmt):
    buffer: Buffer


@dataclass(frozen=True, slots=True)
class Declare(Stmt):
    """A view of the memory that `buffer.data` points to."""

    buffer: Buffer


@dataclass(frozen=True, slots=True)
class Reshape(Stmt):
    """The buffer `source` under another shape or dtype."""

    name: str
    source: str
    shape: tuple[PrimExpr, ...]
    dtype: str | None


@dataclass(frozen=True, slots=True)
class MatchBuffer(Stmt):
    """`source` is a region of another buffer, or a parameter. A slice has no dtype of its own."""

    buffer: Buffer
    source: PrimExpr


@dataclass(frozen=True, slots=True)
class Axis(Stmt):
    """A block's variable. `start` is where its domain begins, or None if that is its loop's start."""

    name: str
    reduces: bool
    value: PrimExpr
    start: PrimExpr | None = None


@dataclass(frozen=True, slots=True)
class Evaluate(Stmt):
    value: PrimExpr


@dataclass(frozen=True, slots=True)
class Assert(Stmt):
    condition: PrimExpr


@dataclass(frozen=True, slots=True)
class Return(Stmt):
    value: PrimExpr


@dataclass(frozen=True, slots=True)
class Compound(Stmt):
    body: tuple[Stmt, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True, slots=True)
class Loop(Compound):
    """`kind` is serial, parallel, vectorized, unroll, or a thread's tag such as `threadIdx.x`."""

    name: str
    start: PrimExpr
    stop: PrimExpr
    kind: str = "serial"
    step: PrimExpr | None = None

    @property
    def is_thread(self) -> bool:
        return self.kind not in ("serial", "parallel", "vectorized", "unroll")


@dataclass(frozen=True, slots=True)
class While(Compound):
    condition: PrimExpr


@dataclass(frozen=True, slots=True)
class IfElse(Compound):
    condition: PrimExpr
    otherwise: tuple[Stmt, ...] = ()


@dataclass(frozen=True, slots=True)
class Init(Compound):
    """What a block does first, when all its reduction axes are at their start."""


@dataclass(frozen=True, slots=True)
class SBlock(Compound):
    """Its body starts with its axes and buffers. It runs only where `predicate` holds."""

    name: str
    predicate: PrimExpr | None = None


@dataclass(frozen=True, slots=True)
class Attr(Compound):
    node: PrimExpr
    key: str


@dataclass(frozen=True, slots=True)
class OpaqueStmt(Compound):
    text: str


@dataclass(frozen=True, slots=True)
class PrimFunc(Compound):
    """A parameter that is no buffer is a `Let` with no value. `attributes` has those that are literals."""

    name: str
    params: tuple[Buffer | Let, ...] = ()
    attributes: dict[str, object] = field(default_factory=dict, compare=False)
    lines: tuple[str, ...] = field(default=(), compare=False)


def children(statement: Stmt) -> tuple[Stmt, ...]:
    if isinstance(statement, IfElse):
        return statement.body + statement.otherwise
    return statement.body if isinstance(statement, Compound) else ()


def statements_in(statement: Stmt) -> Iterator[Stmt]:
    """Itself first, then in the order of the text."""
    pending = [statement]
    while pending:
        yield (current := pending.pop())
        pending += reversed(children(current))


def operands(statement: Stmt) -> tuple[PrimExpr, ...]:
    """What the statement itself evaluates."""
    match statement:
        case Store():
            return (*statement.indices, statement.value)
        case Let() | Axis() | Evaluate() | Return():
            return () if statement.value is None else (statement.value,)
        case Loop():
            return statement.start, statement.stop
        case IfElse() | While() | Assert():
            return (statement.condition,)
        case SBlock() if statement.predicate:
            return (statement.predicate,)
        case MatchBuffer(source=Load(indices=indices)):
            return indices
    return ()


def expressions_in(*expressions: PrimExpr) -> Iterator[PrimExpr]:
    pending = list(reversed(expressions))
    while pending:
        yield (current := pending.pop())
        if isinstance(current, Op):
            pending += reversed(current.args)
        elif isinstance(current, Load):
            pending += reversed(current.indices)


def substitute(expression: PrimExpr, values: dict[str, PrimExpr]) -> PrimExpr:
    match expression:
        case Var(name):
            return values.get(name, expression)
        case Op(name, args) if values:
            return Op(name, tuple(substitute(each, values) for each in args))
        case Load(buffer, indices) if values:
            return Load(buffer, tuple(substitute(each, values) for each in indices))
    return expression


def with_floats_as(node: Any, dtype: str) -> Any:
    """Return a kernel, or a part of one, in which every float has this dtype."""
    if isinstance(node, str):
        return FLOAT.sub(dtype, node)
    if isinstance(node, tuple):
        return tuple(with_floats_as(each, dtype) for each in node)
    if not is_dataclass(node) or isinstance(node, type):
        return node
    names = (each.name for each in fields(node) if each.compare)
    return replace(node, **{name: with_floats_as(getattr(node, name), dtype) for name in names})
