"""Follows values through a pass that wraps operators in casts or in changes of layout.

Such a pass replaces nearly every variable and many attributes, but it keeps the operators in their order.
"""

from collections import Counter
from dataclasses import dataclass, field

from explorer.analysis.relax.notation import callee_name
from explorer.analysis.relax.table import RETURN, BindingTable, leaves
from explorer.model import ir
from explorer.model.annotation import Id

CASTS = ("astype", "wrap_param", "quantize", "dequantize")
LAYOUTS = ("permute_dims", "layout_transform")


@dataclass
class Alignment:
    """`converted` maps each inserted conversion to the old binding whose value it hands on."""

    pairs: dict[Id, Id] = field(default_factory=dict)
    converted: dict[Id, Id] = field(default_factory=dict)


def operator_of(value: ir.Expr | None) -> str:
    is_operator = isinstance(value, ir.Call) and isinstance(value.callee, ir.Operator)
    return (callee_name(value) or "").removeprefix("relax.") if value and is_operator else ""


def align(before: BindingTable, after: BindingTable, params: dict[Id, Id]) -> Alignment | None:
    """Pair the bindings in order. Return None unless all else that differs is conversions."""
    counts = [Counter(map(operator_of, each.values.values())) for each in (before, after)]
    if not any(counts[1][name] > counts[0][name] for name in (*CASTS, *LAYOUTS)):
        return None
    found, old = Alignment(), [key for key in before.values if key != RETURN][::-1]
    # What each variable stands for among the old ones. A converted constant stands for none.
    roots: tuple[dict[Id, Id | None], dict[Id, Id | None]] = {}, {new: key for key, new in params.items()}

    def sources(side: int, value: ir.Expr) -> list[Id]:
        read = (each.id for each in leaves(value) if isinstance(each, ir.Variable))
        return [root for key in read if (root := roots[side].get(key, key)) is not None]

    def is_same(first: ir.Expr, second: ir.Expr, following: ir.Expr | None) -> bool:
        if _kind(first) != _kind(second) or sources(0, first) != sources(1, second):
            return False
        if operator_of(first) in CASTS:
            return _attributes(first) == _attributes(second)
        # A transpose may have new axes, unless the one that is still as it was comes next.
        is_next = following and (_kind(following), _attributes(following)) == (
            _kind(first),
            _attributes(first),
        )
        return operator_of(first) not in LAYOUTS or _attributes(first) == _attributes(second) or not is_next

    new = [(key, value) for key, value in after.values.items() if key != RETURN]
    for (key, value), (_, following) in zip(new, [*new[1:], (RETURN, None)], strict=False):
        while old and not is_same(before.values[old[-1]], value, following) and not _hands_on(value):
            if not _hands_on(gone := before.values[old[-1]]):
                return None
            roots[0][old.pop()] = next(iter(sources(0, gone)), None)
        if old and is_same(before.values[old[-1]], value, following):
            roots[1][key], found.pairs[old[-1]] = old[-1], key
            old.pop()
        elif _hands_on(value):
            roots[1][key] = root = next(iter(sources(1, value)), None)
            found.converted |= {key: root} if root is not None and root in before.values else {}
        else:
            return None
    return found if all(_hands_on(before.values[key]) for key in old) else None


def _hands_on(value: ir.Expr) -> bool:
    return isinstance(value, ir.Variable | ir.Item | ir.Tuple) or operator_of(value) in (*CASTS, *LAYOUTS)


def _kind(value: ir.Expr) -> tuple[object, ...]:
    return type(value), callee_name(value), getattr(value, "index", None)


def _attributes(value: ir.Expr) -> object:
    return getattr(value, "attributes", None)
