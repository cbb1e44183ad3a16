"""How two annotations relate. Property tests hold this against TVM's own subtype check."""

from collections.abc import Callable, Mapping

from explorer.analysis.relax.dims import dims_by_path, same_dim, substitute, symbols_in_dim
from explorer.model.annotation import (
    Annotation,
    Dim,
    FunctionType,
    Id,
    ScalarType,
    ShapeType,
    TensorType,
    TopType,
    TupleType,
)

SameDim = Callable[[Dim, Dim], bool]


def contains(base: Annotation, derived: Annotation, same: SameDim = same_dim) -> bool:
    """Whether every value that `derived` describes is one that `base` describes."""
    match base, derived:
        case TopType(), _:
            return True
        case TensorType() as wide, TensorType() as narrow:
            held = wide.shape_variable
            return (
                wide.dtype in (None, narrow.dtype)
                and wide.vdevice in (None, narrow.vdevice)
                and (
                    held is None or (narrow.shape_variable is not None and same(held, narrow.shape_variable))
                )
                and _contains_shape(wide, narrow, same)
            )
        case ShapeType() as wide_shape, ShapeType() as narrow_shape:
            return _contains_shape(wide_shape, narrow_shape, same)
        case ScalarType(dtype, value), ScalarType(other_dtype, other):
            return dtype == other_dtype and (value is None or (other is not None and same(value, other)))
        case TupleType(fields), TupleType(others):
            return _contains_each(fields, others, same)
        case FunctionType() as wide_function, FunctionType() as narrow_function:
            return _contains_function(wide_function, narrow_function, same)
    return base == derived


def equivalent(first: Annotation, second: Annotation, same: SameDim = same_dim) -> bool:
    return first is second or (
        contains(first, second, same) and contains(second, first, lambda a, b: same(b, a))
    )


def classify(before: Annotation, after: Annotation, replaced: Mapping[Id, Dim | None]) -> str | None:
    """The kind of change, or None.

    `replaced` has the symbols that the function no longer holds, with what took their place if known.
    """
    wider, narrower = contains(after, before), contains(before, after)
    if wider or narrower:
        return None if wider and narrower else "widened" if wider else "refined"
    unknown = {symbol for symbol, dim in replaced.items() if dim is None}

    def fits(old: Dim, new: Dim) -> bool:
        return same_dim(old, new) or any(symbol.id in unknown for symbol in symbols_in_dim(old))

    if any(symbol.id in replaced for _, dim in dims_by_path(before) for symbol in symbols_in_dim(dim)):
        known = {symbol: dim for symbol, dim in replaced.items() if dim is not None}
        if contains(substitute(before, known), after, fits):
            return "specialized"
    return "changed"


def _contains_shape(base: TensorType | ShapeType, derived: TensorType | ShapeType, same: SameDim) -> bool:
    if base.ndim not in (None, derived.ndim):
        return False
    if base.dims is None:
        return True
    return derived.dims is not None and all(map(same, base.dims, derived.dims))


def _contains_each(bases: tuple[Annotation, ...], derived: tuple[Annotation, ...], same: SameDim) -> bool:
    return len(bases) == len(derived) and all(
        contains(a, b, same) for a, b in zip(bases, derived, strict=True)
    )


def _contains_function(base: FunctionType, derived: FunctionType, same: SameDim) -> bool:
    if base.pure and not derived.pure:
        return False
    if base.params is None:
        return base.derive == derived.derive if base.derive else contains(base.result, derived.result, same)
    # TVM orders parameters the same way as results, and not the opposite way as most type systems do.
    return (
        derived.params is not None
        and _contains_each(base.params, derived.params, same)
        and contains(base.result, derived.result, same)
    )
