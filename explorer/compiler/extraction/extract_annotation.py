"""TVM's annotations and dimensions as plain data, with equal ones shared."""

from typing import Any, TypeVar

from explorer.compiler.compat import release
from explorer.compiler.extraction.attributes import vdevice_name
from explorer.model.annotation import (
    Annotation,
    Dim,
    Formula,
    FunctionType,
    Id,
    Number,
    OtherType,
    ScalarType,
    ShapeType,
    Symbol,
    TensorType,
    TopType,
    TupleType,
)
from explorer.model.identity import fresh_id

T = TypeVar("T")

DEEPEST_FORMULA = 60
BINARY = {
    "Add": "+", "Sub": "-", "Mul": "*", "FloorDiv": "//", "FloorMod": "%", "Div": "truncdiv",
    "Mod": "truncmod", "Min": "min", "Max": "max", "EQ": "==", "NE": "!=", "LT": "<", "LE": "<=",
    "GT": ">", "GE": ">=", "And": "and", "Or": "or",
}  # fmt: skip


class AnnotationExtractor:
    """Its caches go by C++ address, so the caller keeps every extracted function alive."""

    def __init__(self) -> None:
        self.ids: dict[int, Id] = {}
        self._annotations: dict[int, Annotation] = {}
        self._shapes: dict[int, tuple[Dim, ...]] = {}
        self._dims: dict[int, Dim] = {}
        self._shared: dict[object, Any] = {}

    def identity(self, variable: Any) -> Id:
        handle = variable.__chandle__()
        if handle not in self.ids:
            self.ids[handle] = Id(fresh_id())
        return self.ids[handle]

    def share(self, item: T) -> T:
        return self._shared.setdefault(item, item)

    def annotation(self, node: Any) -> Annotation:
        if node is None:
            return self.share(OtherType("missing"))
        handle = node.__chandle__()
        found = self._annotations.get(handle)
        if found is None:
            found = self._annotations[handle] = self._annotation(node)
        return found

    def dims(self, values: Any) -> tuple[Dim, ...]:
        handle = values.__chandle__()
        found = self._shapes.get(handle)
        if found is None:
            dims = tuple([self.dim(value) for value in values])
            found = self._shapes[handle] = self._shared.setdefault(("dims", *map(id, dims)), dims)
        return found

    def dim(self, node: Any, depth: int = 0) -> Dim:
        handle = node.__chandle__()
        found = self._dims.get(handle)
        if found is None:
            found = self._dims[handle] = self.share(self._dim(node, depth))
        return found

    def _dim(self, node: Any, depth: int) -> Dim:
        kind = type(node).__name__
        if kind == "IntImm":
            return Number(int(node.value))
        if kind in ("Var", "SizeVar", "DataflowVar"):
            return Symbol(self.identity(node), str(node.name))
        if kind == "Cast":
            return self.dim(node.value, depth + 1)
        if depth > DEEPEST_FORMULA:
            return Formula(str(node), ())
        if kind in BINARY:
            op, args = BINARY[kind], [node.a, node.b]
        elif kind == "Select":
            op, args = "select", [node.condition, node.true_value, node.false_value]
        elif kind == "Call" and len(node.args) and hasattr(node.op, "name"):
            op, args = node.op.name.rpartition(".")[2], list(node.args)
        else:
            return Formula(repr(node.value) if kind == "FloatImm" else str(node), ())
        return Formula(op, tuple(self.dim(arg, depth + 1) for arg in args))

    def _annotation(self, node: Any) -> Annotation:
        found: Annotation
        match release.annotation_kind(node):
            case "tensor":
                return self._tensor(node)
            case "shape":
                found = ShapeType(_rank(node), None if node.values is None else self.dims(node.values))
            case "prim":
                value = release.scalar_value(node)
                dtype = release.dtype_name(node.dtype) or "void"
                found = ScalarType(dtype, None if value is None else self.dim(value))
            case "tuple":
                found = TupleType(tuple(map(self.annotation, node.fields)))
            case "func":
                params = None if node.params is None else tuple(map(self.annotation, node.params))
                derive = None if node.derive_func is None else str(node.derive_func.name)
                found = FunctionType(params, self.annotation(node.ret), bool(node.purity), derive)
            case "top":
                found = TopType(release.TOP_NAME)
            case _:
                name = type(node).__name__.removesuffix("Type")
                found = OtherType(name or "missing")
        return self.share(found)

    def _tensor(self, node: Any) -> Annotation:
        shape, dims, variable = node.shape, None, None
        if type(shape).__name__ == "ShapeExpr":
            dims = self.dims(shape.values)
        elif shape is not None:
            variable = Symbol(self.identity(shape), str(release.variable_name(shape)))
        vdevice = None if node.vdevice is None else vdevice_name(node.vdevice)
        dtype, ndim = release.dtype_name(node.dtype), _rank(node)
        key = (dtype, ndim, id(dims), vdevice, variable)
        if key not in self._shared:
            self._shared[key] = TensorType(dtype, ndim, dims, vdevice, variable)
        return self._shared[key]


def _rank(node: Any) -> int | None:
    ndim = node.ndim
    return None if ndim < 0 else ndim
