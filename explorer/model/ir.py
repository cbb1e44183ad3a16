"""Functions, bindings and expressions, as plain data."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from explorer.model.annotation import Annotation, Dim, Id


@dataclass(frozen=True, slots=True)
class Attribute:
    """`text` is a Python literal wherever the value has one."""

    name: str
    text: str


@dataclass(frozen=True, slots=True)
class Variable:
    id: Id
    name: str
    annotation: Annotation


@dataclass(frozen=True, slots=True)
class Operator:
    """Named without the `relax.` prefix. LegalizeOps has a rule for it, or the VM runs it, or neither."""

    name: str
    pure: bool = True
    legalizable: bool = False
    builtin: bool = False


@dataclass(frozen=True, slots=True)
class Global:
    name: str


@dataclass(frozen=True, slots=True)
class Extern:
    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    """A tensor known by a digest of its contents; only a single number is kept, as `text`."""

    annotation: Annotation
    digest: str
    text: str | None


@dataclass(frozen=True, slots=True)
class Literal:
    """A string, a dtype, a float, or a kind of expression that this package does not know."""

    text: str


@dataclass(frozen=True, slots=True)
class Scalar:
    value: Dim


@dataclass(frozen=True, slots=True)
class Shape:
    dims: tuple[Dim, ...]


@dataclass(frozen=True, slots=True)
class Tuple:
    fields: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Item:
    source: Expr
    index: int


@dataclass(frozen=True, slots=True)
class Call:
    callee: Expr
    args: tuple[Expr, ...]
    attributes: tuple[Attribute, ...]
    annotations: tuple[Annotation, ...]


@dataclass(frozen=True, slots=True)
class MatchCast:
    source: Expr
    annotation: Annotation


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: Body
    otherwise: Body


@dataclass(frozen=True, slots=True)
class Binding:
    variable: Variable
    value: Expr


@dataclass(frozen=True, slots=True)
class Block:
    dataflow: bool
    bindings: tuple[Binding, ...]


@dataclass(frozen=True, slots=True)
class Body:
    blocks: tuple[Block, ...]
    result: Expr


@dataclass(frozen=True, slots=True)
class Function:
    params: tuple[Variable, ...]
    body: Body
    result: Annotation
    pure: bool
    attributes: tuple[Attribute, ...]


@dataclass(frozen=True, slots=True)
class Kernel:
    """A PrimFunc. `params` carry what its buffers imply; `annotation` is what it says of itself."""

    params: tuple[Variable, ...]
    annotation: Annotation
    attributes: tuple[Attribute, ...]


Expr = (
    Variable | Operator | Global | Extern | Constant | Literal | Scalar | Shape
    | Tuple | Item | Call | MatchCast | If | Function
)  # fmt: skip
Definition = Function | Kernel | Extern


def bindings_of(body: Body) -> Iterator[Binding]:
    """Every binding in execution order, those inside a branch or local function before its own."""
    for block in body.blocks:
        for binding in block.bindings:
            value = binding.value
            if isinstance(value, If):
                yield from bindings_of(value.then)
                yield from bindings_of(value.otherwise)
            elif isinstance(value, Function):
                yield from bindings_of(value.body)
            yield binding


def attribute(owner: Function | Kernel | Call, name: str) -> str | None:
    return next((item.text for item in owner.attributes if item.name == name), None)


def literal_attribute(owner: Function | Kernel | Call, name: str) -> Any:
    """An attribute's value, or None if it is absent or not plain data."""
    try:
        return ast.literal_eval(text) if (text := attribute(owner, name)) else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
