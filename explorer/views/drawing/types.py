"""An annotation as a graph of its own, down to the symbols that its parts share."""

from collections.abc import Iterator

from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.dims import same_dim, substitute, symbols_in_dim
from explorer.analysis.relax.notation import dim_text
from explorer.model.annotation import (
    Annotation,
    Dim,
    FunctionType,
    OtherType,
    ScalarType,
    ShapeType,
    Symbol,
    TensorType,
    TopType,
    TupleType,
)
from explorer.views.drawing.vocabulary import Drawing, Node, Region, Wire

MOST_NODES = 150
UNKNOWN = "?"

Part = Annotation | Dim | str


def draw_types(before: Annotation | None, after: Annotation, diff: FunctionDiff, term: str) -> Drawing:
    painter = _TypePainter(diff, term)
    if before is None:
        painter.side(after, after, ())
    else:
        before = substitute(before, diff.renamed)
        painter.side(before, after, (Region(1, "side", "before"),))
        painter.side(after, before, (Region(2, "side", "after"),))
    return Drawing(painter.nodes)


def _children(part: Part) -> Iterator[tuple[str, Part]]:
    match part:
        case TensorType() | ShapeType():
            if isinstance(part, TensorType):
                yield "dtype", part.dtype or UNKNOWN
                yield from [("vdevice", part.vdevice)] if part.vdevice else ()
                yield from [("shape", part.shape_variable)] if part.shape_variable else ()
            if part.ndim is None:
                yield "rank", UNKNOWN
            dims: tuple[Part, ...] = (UNKNOWN,) * (part.ndim or 0) if part.dims is None else part.dims
            yield from ((f"axis {axis}", dim) for axis, dim in enumerate(dims))
        case ScalarType(dtype, value):
            yield "dtype", dtype
            yield from [("value", value)] if value is not None else ()
        case TupleType(fields):
            yield from ((f"field {index}", field) for index, field in enumerate(fields))
        case FunctionType(params, result, pure):
            yield "purity", "pure" if pure else "impure"
            yield from [("params", UNKNOWN)] if params is None else ()
            yield from ((f"param {index}", param) for index, param in enumerate(params or ()))
            yield "result", result


class _TypePainter:
    def __init__(self, diff: FunctionDiff, term: str) -> None:
        self.nodes: list[Node] = []
        self._names, self._term = diff.names, term

    def side(self, own: Annotation, other: Annotation, regions: tuple[Region, ...]) -> None:
        symbols: dict[Symbol, list[int]] = {}
        pending: list[tuple[str, Part, Part | None, int | None]] = [("", own, other, None)]
        limit = len(self.nodes) + MOST_NODES
        for label, part, facing, parent in pending:
            node = self._add("part", self._title(part), regions, [Wire(parent)] if parent else [])
            node.name = label
            node.kind = (
                "unknown" if part == UNKNOWN or isinstance(part, TopType) else "part" if label else "operator"
            )
            node.change = None if self._same(part, facing) else "changed"
            for symbol in symbols_in_dim(part) if isinstance(part, Dim) else ():
                symbols.setdefault(symbol, []).append(node.id)
            others = dict(_children(facing)) if facing is not None else {}
            pending += [(name, child, others.get(name), node.id) for name, child in _children(part)]
            if len(self.nodes) >= limit:
                self._add("unknown", "… and more", regions, [])
                break
        for symbol, users in symbols.items():
            self._add(
                "symbol",
                self._names.get(symbol.id, symbol.name),
                regions,
                [Wire(user) for user in dict.fromkeys(users)],
            )

    def _add(self, kind: str, title: str, regions: tuple[Region, ...], wires: list[Wire]) -> Node:
        self.nodes.append(Node(-1 - len(self.nodes), kind, title, wires=wires, regions=regions))
        return self.nodes[-1]

    def _title(self, part: Part) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, Dim):
            return dim_text(part, self._names)
        if isinstance(part, OtherType):
            return part.text
        names = {
            TensorType: "Tensor",
            ShapeType: "Shape",
            ScalarType: "Prim",
            TupleType: "Tuple",
            FunctionType: "Func",
        }
        return (part.name if isinstance(part, TopType) else names[type(part)]) + self._term

    def _same(self, part: Part, facing: Part | None) -> bool:
        if isinstance(part, Dim) and isinstance(facing, Dim):
            return same_dim(part, facing)
        return facing is not None and self._title(part) == self._title(facing)
