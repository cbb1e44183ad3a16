"""Dimensions as polynomials, so that `n * 2` and `n + n` compare equal."""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping

from explorer.model.annotation import (
    Annotation,
    Dim,
    Formula,
    FunctionType,
    Id,
    Number,
    ScalarType,
    ShapeType,
    Symbol,
    TensorType,
    TupleType,
)

# A product of atoms, each named by a string, mapped to its coefficient.
Polynomial = dict[tuple[str, ...], int]
Naming = Callable[[Symbol], str]

MOST_TERMS = 256
FOLDS: dict[str, Callable[[int, int], int]] = {
    "min": min, "max": max, "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge, "and": operator.and_, "or": operator.or_,
}  # fmt: skip


def by_identity(symbol: Symbol) -> str:
    return f"#{symbol.id}"


def by_name(symbol: Symbol) -> str:
    return f"${symbol.name}"


def canonical(dim: Dim, naming: Naming = by_identity) -> Hashable:
    """Equal results mean equal dimensions. The converse holds for sums, products and exact division."""
    if type(dim) is Number:
        return dim.value
    polynomial = _polynomial(dim, naming)
    value = _constant(polynomial)
    return _key(polynomial) if value is None else value


def same_dim(first: Dim, second: Dim) -> bool:
    return first is second or canonical(first) == canonical(second)


def evaluate(dim: Dim, values: Mapping[Id, int]) -> int | None:
    result = canonical(substitute_dim(dim, {key: Number(value) for key, value in values.items()}))
    return result if isinstance(result, int) else None


def substitute_dim(dim: Dim, replacements: Mapping[Id, Dim]) -> Dim:
    match dim:
        case Symbol(id):
            return replacements.get(id, dim)
        case Formula(op, args):
            return Formula(op, tuple(substitute_dim(arg, replacements) for arg in args))
    return dim


def substitute(annotation: Annotation, replacements: Mapping[Id, Dim]) -> Annotation:
    def each(dims: tuple[Dim, ...] | None) -> tuple[Dim, ...] | None:
        return None if dims is None else tuple(substitute_dim(dim, replacements) for dim in dims)

    if not replacements:
        return annotation
    match annotation:
        case TensorType(dtype, ndim, dims, vdevice, held):
            moved = replacements.get(held.id) if held else None
            return TensorType(dtype, ndim, each(dims), vdevice, moved if isinstance(moved, Symbol) else held)
        case ShapeType(ndim, dims):
            return ShapeType(ndim, each(dims))
        case ScalarType(dtype, value) if value is not None:
            return ScalarType(dtype, substitute_dim(value, replacements))
        case TupleType(fields):
            return TupleType(tuple(substitute(field, replacements) for field in fields))
        case FunctionType(params, result, pure, derive):
            inner = None if params is None else tuple(substitute(param, replacements) for param in params)
            return FunctionType(inner, substitute(result, replacements), pure, derive)
    return annotation


def symbols_in_dim(dim: Dim) -> Iterator[Symbol]:
    if isinstance(dim, Symbol):
        yield dim
    elif isinstance(dim, Formula):
        for arg in dim.args:
            yield from symbols_in_dim(arg)


def dims_by_path(annotation: Annotation, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Dim]]:
    """Every dimension, with a path that is equal for the same place in a like annotation."""
    match annotation:
        case TensorType(dims=None, shape_variable=Symbol() as held):
            yield (*path, -2), held
        case TensorType(dims=tuple(dims)) | ShapeType(dims=tuple(dims)):
            yield from (((*path, len(dims), axis), dim) for axis, dim in enumerate(dims))
        case ScalarType(value=value) if value is not None:
            yield path, value
        case TupleType(fields):
            for index, field in enumerate(fields):
                yield from dims_by_path(field, (*path, index))
        case FunctionType(params, result):
            for index, param in enumerate(params or ()):
                yield from dims_by_path(param, (*path, index))
            yield from dims_by_path(result, (*path, -1))


def symbols_in(annotation: Annotation) -> list[Symbol]:
    found = (symbol for _, dim in dims_by_path(annotation) for symbol in symbols_in_dim(dim))
    return list(dict.fromkeys(found))


def _key(polynomial: Polynomial) -> str:
    return "+".join(f"{factor}*{'*'.join(atoms)}" for atoms, factor in sorted(polynomial.items()))


def _constant(polynomial: Polynomial) -> int | None:
    return polynomial.get((), 0) if polynomial.keys() <= {()} else None


def _number(value: int) -> Polynomial:
    return {(): int(value)} if value else {}


def _atom(op: str, args: list[Polynomial]) -> Polynomial:
    keys = [_key(arg) for arg in args]
    return {(f"{op}({','.join(sorted(keys) if op in ('min', 'max', '*') else keys)})",): 1}


def _add(left: Polynomial, right: Polynomial, sign: int = 1) -> Polynomial:
    total = dict(left)
    for atoms, factor in right.items():
        total[atoms] = total.get(atoms, 0) + sign * factor
    return {atoms: factor for atoms, factor in total.items() if factor}


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > MOST_TERMS:
        return _atom("*", [left, right])
    product: Polynomial = {}
    for atoms, factor in left.items():
        product = _add(product, {tuple(sorted(atoms + more)): factor * k for more, k in right.items()})
    return product


def _divide(op: str, left: Polynomial, right: Polynomial) -> Polynomial:
    """Takes out the terms that a single-term divisor goes into exactly."""
    if len(right) != 1:
        return _number(op == "//") if right and left == right else _atom(op, [left, right])
    ((divisor, size),) = right.items()
    quotient: Polynomial = {}
    rest: Polynomial = {}
    for atoms, factor in left.items():
        if factor % size == 0 and all(atoms.count(atom) >= divisor.count(atom) for atom in divisor):
            remaining = list(atoms)
            for atom in divisor:
                remaining.remove(atom)
            quotient[tuple(remaining)] = factor // size
        else:
            rest[atoms] = factor
    left_over = _constant(rest)
    if left_over is not None and (not divisor or not left_over):
        part = _number(left_over // size if op == "//" else left_over % size)
    else:
        part = _atom(op, [rest, right])
    return _add(quotient, part) if op == "//" else part


def _polynomial(dim: Dim, naming: Naming) -> Polynomial:
    if isinstance(dim, Number):
        return _number(dim.value)
    if isinstance(dim, Symbol):
        return {(naming(dim),): 1}
    args = [_polynomial(arg, naming) for arg in dim.args]
    match dim.op, args:
        case "+" | "-", [left, right]:
            return _add(left, right, 1 if dim.op == "+" else -1)
        case "*", [left, right]:
            return _multiply(left, right)
        case "//" | "%", [left, right]:
            return _divide(dim.op, left, right)
        case "min" | "max", [left, right] if (gap := _constant(_add(left, right, -1))) is not None:
            return left if (gap <= 0) == (dim.op == "min") else right
        case "select" | "if_then_else", [condition, then, otherwise] if _constant(condition) is not None:
            return then if condition else otherwise
        case op, [left, right] if op in FOLDS:
            first, second = _constant(left), _constant(right)
            if first is not None and second is not None:
                return _number(FOLDS[op](first, second))
    return _atom(dim.op, args)
