"""How near a dataflow pattern comes to matching, and where it first differs.

Whether a part matches is always TVM's own answer. This only chooses which parts to ask about.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tvm
from tvm import relax

from explorer.compiler.compat import release
from explorer.model.observations import SketchRow

EITHER_ORDER = ("add", "multiply")
LEAVES = {
    "WildcardPattern": "anything",
    "ConstantPattern": "a constant",
    "VarPattern": "a variable",
    "DataflowVarPattern": "a dataflow variable",
    "GlobalVarPattern": "a function",
}
LONGEST_TEXT = 200


@dataclass(frozen=True, eq=False)
class PatternNode:
    """`kind` is call, tuple, item, either, both, condition or leaf."""

    pattern: Any
    kind: str
    label: str
    parts: tuple["PatternNode", ...] = ()

    @functools.cached_property
    def operators(self) -> int:
        counts = [part.operators for part in self.parts]
        return max(counts) if self.kind in ("either", "both") else sum(counts) + (self.kind == "call")

    @functools.cached_property
    def text(self) -> str:
        parts = [part.text for part in self.parts]
        match self.kind:
            case "call" | "tuple":
                text = f"{self.label * (self.kind == 'call')}({', '.join(parts)})"
            case "either" | "both":
                text = f" {self.label} ".join(parts)
            case "condition" | "item":
                text = (
                    f"{parts[0]} with {self.label}"
                    if self.kind == "condition"
                    else f"{self.label} of {parts[0]}"
                )
            case _:
                text = "_" if self.label == LEAVES["WildcardPattern"] else self.label
        return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"


def read_pattern(pattern: Any, known: dict[int, PatternNode] | None = None) -> PatternNode:
    known = {} if known is None else known

    def node(kind: str, label: str, parts: Sequence[Any] = ()) -> PatternNode:
        made = PatternNode(pattern, kind, label, tuple(read_pattern(each, known) for each in parts))
        return known.setdefault(pattern.__chandle__(), made)

    if found := known.get(pattern.__chandle__()):
        return found
    match name := type(pattern).__name__:
        case "CallPattern":
            return node("call", read_pattern(pattern.op, known).text, pattern.args or ())
        case "TuplePattern":
            return node("tuple", "a tuple", pattern.fields)
        case "TupleGetItemPattern":
            return node("item", "an item" if pattern.index < 0 else f"item {pattern.index}", [pattern.tuple])
        case "OrPattern":
            return node("either", "or", [pattern.left, pattern.right])
        case "AndPattern":
            return node("both", "and", [pattern.left, pattern.right])
        case "NotPattern":
            return node("leaf", f"anything but {read_pattern(pattern.reject, known).text}")
        case "ExprPattern":
            return node("leaf", _name_of(pattern.expr))
        case "DataTypePattern":
            return node("condition", f"dtype {pattern.dtype}", [pattern.pattern])
        case "ShapePattern":
            return node("condition", _shape_text(pattern.shape), [pattern.pattern])
        case "AttrPattern":
            listed = ", ".join(f"{key}={value}" for key, value in pattern.attrs.items())
            return node("condition", listed, [pattern.pattern])
        case "TypePattern" | "StructInfoPattern":
            annotation = getattr(pattern, "ty" if name == "TypePattern" else "struct_info")
            return node("condition", str(annotation), [pattern.pattern])
    own = getattr(pattern, "name", "") or getattr(pattern, "global_symbol", "")
    return node("leaf", str(own) or LEAVES.get(name, name))


def _shape_text(dims: Sequence[Any]) -> str:
    return f"shape [{', '.join(str(getattr(each, 'value', each)) for each in dims)}]"


def _name_of(expr: Any) -> str:
    if isinstance(expr, tvm.ir.Op):
        return str(expr.name).removeprefix("relax.")
    if isinstance(expr, relax.Call):
        return _name_of(expr.op)
    if isinstance(expr, relax.TupleGetItem):
        return f"item {expr.index}"
    if isinstance(expr, relax.Var):
        return "a parameter"
    named = getattr(expr, "name_hint", None) or getattr(expr, "global_symbol", None)
    kind = type(expr).__name__
    return str(named or ("a constant" if "Const" in kind else f"a {kind.lower()}"))


@dataclass(frozen=True)
class Miss:
    reason: str
    sketch: tuple[SketchRow, ...]


class Subjects:
    """A function's values, as patterns see them."""

    def __init__(self, function: Any) -> None:
        self._values = relax.analysis.get_var2val(function)
        self._plain = {variable.__chandle__(): value for variable, value in self._values.items()}
        self._scores: dict[tuple[PatternNode, int], int] = {}

    def matches(self, node: PatternNode, expr: Any) -> bool:
        return bool(node.pattern.match(expr, self._values))

    def covered(self, node: PatternNode, variable: Any) -> list[Any]:
        """The variables whose operators a match consists of."""
        value = self._value(variable)
        own = [variable] * (node.kind in ("call", "item") and isinstance(variable, relax.Var))
        facing = self._facing(node, variable, value)
        return own + [each for part, expr in facing for each in self.covered(part, expr)]

    def score(self, node: PatternNode, expr: Any) -> int:
        """How many of the pattern's operators stand in their places."""
        if not node.operators or not hasattr(expr, "__chandle__"):
            return 0
        key = node, expr.__chandle__()
        if key not in self._scores:
            value = self._value(expr)
            below = [self.score(*each) for each in self._facing(node, expr, value)]
            own = node.kind == "call" and self._is_callee(node, value)
            self._scores[key] = max(below) if node.kind == "both" else sum(below) + own
        return self._scores[key]

    def miss(self, node: PatternNode, variable: Any) -> Miss:
        rows: list[SketchRow] = []
        reasons: list[str] = []
        self._draw(node, variable, "", 0, rows, reasons)
        repeated = "every part matches, but one that the pattern uses twice stands for two different values"
        return Miss(next(iter(reasons), repeated), tuple(rows))

    def _draw(
        self, node: PatternNode, expr: Any, user: str, depth: int, rows: list[SketchRow], reasons: list[str]
    ) -> None:
        value = self._value(expr)
        name = release.variable_name(expr) if isinstance(expr, relax.Var) else None
        facing, where = self._facing(node, expr, value), f"at `{name}`" if name else f"in `{user}`"
        if node.kind in ("either", "both"):
            for part, _ in facing:
                self._draw(part, expr, user, depth, rows, reasons)
            return
        wanted, found = node.label, _name_of(value)
        if node.kind == "condition":
            self._draw(node.parts[0], expr, user, depth, rows, reasons)
            differs = self.matches(node.parts[0], expr) and not self.matches(node, expr)
            found, facing, depth = _property(node, expr, value), [], depth + 1
        elif node.kind == "leaf":
            differs = not self.matches(node, expr)
        elif node.kind == "call" and not self._is_callee(node, value):
            differs = True
        elif (count := len(_operands(node, value))) != len(node.parts) and not self.matches(node, expr):
            differs = True
            if node.kind == "call":
                wanted, found = (f"{wanted} of {each} operands" for each in (len(node.parts), count))
        else:
            differs = node.kind == "item" and node.label not in ("an item", found)
        is_bare = value is expr or node.label == LEAVES["WildcardPattern"]
        shown = found if node.kind == "condition" or not name else name if is_bare else f"{name} = {found}"
        rows.append(SketchRow(depth, wanted, shown, differs))
        if differs:
            reasons.append(f"wanted `{wanted}`, found `{found}` {where}")
        for part, operand in facing:
            self._draw(part, operand, name or user, depth + 1, rows, reasons)

    def _value(self, expr: Any) -> Any:
        while isinstance(expr, relax.Var) and expr.__chandle__() in self._plain:
            expr = self._plain[expr.__chandle__()]
        return expr

    def _is_callee(self, node: PatternNode, value: Any) -> bool:
        if not isinstance(value, relax.Call):
            return False
        if type(node.pattern.op).__name__ == "ExprPattern":
            return node.label == _name_of(value.op)
        return bool(node.pattern.op.match(value.op, self._values))

    def _facing(self, node: PatternNode, expr: Any, value: Any) -> list[tuple[PatternNode, Any]]:
        """Each part with what it has to match. Of alternatives and of orders, the nearest is taken."""

        def nearness(pairs: list[tuple[PatternNode, Any]]) -> tuple[int, ...]:
            return sum(self.score(*each) for each in pairs), sum(self.matches(*each) for each in pairs)

        if node.kind == "either":
            options = [[(part, expr)] for part in node.parts]
            return next((each for each in options if self.matches(*each[0])), None) or max(
                options, key=nearness
            )
        if node.kind in ("both", "condition"):
            return list(zip(node.parts, itertools.repeat(expr)))
        operands = _operands(node, value)
        pairs = list(zip(node.parts, operands, strict=False))
        if node.kind == "call" and node.label in EITHER_ORDER and len(operands) == 2:
            swapped = list(zip(node.parts, operands[::-1], strict=False))
            whole = (each for each in (pairs, swapped) if all(self.matches(*pair) for pair in each))
            return next(whole, None) or max(pairs, swapped, key=nearness)
        return pairs


def _operands(node: PatternNode, value: Any) -> list[Any]:
    if node.kind == "call" and isinstance(value, relax.Call):
        return list(value.args)
    if node.kind == "tuple" and isinstance(value, relax.Tuple):
        return list(value.fields)
    return [value.tuple_value] if node.kind == "item" and isinstance(value, relax.TupleGetItem) else []


def _property(node: PatternNode, expr: Any, value: Any) -> str:
    """What the value has in the place of a condition."""
    kind, annotation = type(node.pattern).__name__, release.annotation_of(expr)
    if kind == "AttrPattern":
        attributes = getattr(value, "attrs", None)
        return ", ".join(
            f"{key}={getattr(attributes, str(key), None)}" for key, _ in node.pattern.attrs.items()
        )
    if kind == "DataTypePattern" and (dtype := getattr(annotation, "dtype", None)):
        return f"dtype {dtype}"
    if kind == "ShapePattern" and (dims := getattr(getattr(annotation, "shape", None), "values", None)):
        return _shape_text(dims)
    return str(annotation)
