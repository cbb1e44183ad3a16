"""TVM's functions as plain data. What two versions of a function share is extracted once."""

import hashlib
from collections.abc import Callable
from typing import Any

import tvm_ffi
from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.extraction.attributes import read_attributes
from explorer.compiler.extraction.error_contexts import shortened
from explorer.compiler.extraction.extract_annotation import AnnotationExtractor
from explorer.model import ir
from explorer.model.annotation import Annotation, ScalarType, TensorType
from explorer.model.errors import InputError
from explorer.model.nesting import MOST_BRANCHES, make_room


class Extractor(AnnotationExtractor):
    def __init__(self) -> None:
        super().__init__()
        self._nested = 0
        self._exprs: dict[int, ir.Expr] = {}
        self._bindings: dict[int, ir.Binding] = {}
        self._attributes: dict[int, tuple[ir.Attribute, ...]] = {}
        self._digests: dict[int, tuple[str, str | None]] = {}
        self._readers: dict[str, Callable[[Any], ir.Expr]] = {
            "Var": self._variable,
            "DataflowVar": self._variable,
            "Call": self._call,
            "Function": self._function,
            "Op": _operator,
            "GlobalVar": lambda node: self.share(ir.Global(str(node.name_hint))),
            "ExternFunc": lambda node: self.share(ir.Extern(str(node.global_symbol))),
            "StringImm": lambda node: self.share(ir.Literal(f'"{shortened(str(node.value))}"')),
            "PrimValue": lambda node: self._scalar(node.value),
            "ShapeExpr": lambda node: self._part(ir.Shape, self.dims(node.values)),
            "Tuple": lambda node: self._tuple(tuple(map(self.expr, release.items(node.fields)))),
            "TupleGetItem": lambda node: ir.Item(self.expr(node.tuple_value), int(node.index)),
            "If": lambda node: ir.If(
                self.expr(node.cond), self._body(node.true_branch), self._body(node.false_branch)
            ),
            **dict.fromkeys(release.CONSTANT_CLASSES, self._constant),
        }

    def definition(self, function: Any) -> ir.Definition:
        if isinstance(function, relax.Function):
            return self._function(function)
        if release.is_kernel(function):
            return self._kernel(function)
        return ir.Extern(str(getattr(function, "global_symbol", type(function).__name__)))

    def inherit_identities(self, original: Any, rebuilt: Any) -> None:
        """Give the variables of a function that a pass rebuilt, unchanged, those of the original."""
        sides = (release.items(relax.analysis.all_vars(each)) for each in (original, rebuilt))
        for old, new in zip(*sides, strict=False):
            if old.__chandle__() != new.__chandle__():
                self.ids.setdefault(new.__chandle__(), self.identity(old))

    def expr(self, node: Any) -> ir.Expr:
        handle = node.__chandle__()
        found = self._exprs.get(handle)
        if found is None:
            found = self._exprs[handle] = self._readers.get(type(node).__name__, self._other)(node)
        return found

    def _part(self, cls: Callable[[Any], ir.Expr], shared: object) -> ir.Expr:
        key = (cls, id(shared))
        if key not in self._shared:
            self._shared[key] = cls(shared)
        return self._shared[key]

    def _scalar(self, node: Any) -> ir.Expr:
        return self._part(ir.Scalar, self.dim(node))

    def _tuple(self, fields: tuple[ir.Expr, ...]) -> ir.Expr:
        return self._shared.setdefault(("tuple", *map(id, fields)), ir.Tuple(fields))

    def _other(self, node: Any) -> ir.Expr:
        if release.is_scalar_expression(node):
            return self._scalar(node)
        return ir.Literal(f"<{type(node).__name__}>")

    def _variable(self, node: Any) -> ir.Variable:
        annotation = self.annotation(release.annotation_of(node))
        return ir.Variable(self.identity(node), str(release.variable_name(node)), annotation)

    def _bound(self, node: Any) -> ir.Variable:
        variable = self.expr(node)
        assert isinstance(variable, ir.Variable)
        return variable

    def _call(self, node: Any) -> ir.Expr:
        callee = self.expr(node.op)
        args = list(map(self.expr, release.items(node.args)))
        attrs = node.attrs
        attributes: tuple[ir.Attribute, ...] = ()
        if attrs is not None:
            handle = attrs.__chandle__()
            if handle not in self._attributes:
                self._attributes[handle] = self.share(read_attributes(attrs))
            attributes = self._attributes[handle]
        annotations = list(map(self.annotation, release.items(release.call_annotations(node))))
        # Passes rebuild calls that they do not change. Sharing lets a diff skip those by identity.
        key = (id(callee), id(attributes), len(args), *map(id, args), *map(id, annotations))
        found = self._shared.get(key)
        if found is None:
            found = self._shared[key] = ir.Call(callee, tuple(args), attributes, tuple(annotations))
        return found

    def _constant(self, node: Any) -> ir.Expr:
        value = release.constant_value(node)
        if not isinstance(value, tvm_ffi.Tensor):
            return self.share(
                ir.Literal(shortened(value) if isinstance(value, str) else f"<{type(value).__name__}>")
            )
        handle = value.__chandle__()
        if handle not in self._digests:
            array = value.numpy()
            digest = hashlib.sha1(array.tobytes(), usedforsecurity=False).hexdigest()[:16]
            self._digests[handle] = digest, str(array.reshape(())[()]) if array.size == 1 else None
        return self.share(ir.Constant(self.annotation(release.annotation_of(node)), *self._digests[handle]))

    def _binding(self, node: Any) -> ir.Binding:
        handle = node.__chandle__()
        found = self._bindings.get(handle)
        if found is None:
            value = self.expr(node.value)
            if type(node) is relax.MatchCast:
                value = ir.MatchCast(value, self.annotation(release.cast_annotation(node)))
            variable = self._bound(node.var)
            key = ("binding", id(variable), id(value))
            found = self._shared.get(key)
            if found is None:
                found = self._shared[key] = ir.Binding(variable, value)
            self._bindings[handle] = found
        return found

    def _body(self, node: Any) -> ir.Body:
        if not isinstance(node, relax.SeqExpr):
            return ir.Body((), self.expr(node))
        if self._nested > MOST_BRANCHES:
            raise InputError(
                f"Branches and local functions are nested more than {MOST_BRANCHES} deep here, which is past "
                "the limit. Move the inner ones into a function of their own."
            )
        self._nested += 1
        make_room(4 * self._nested)
        try:
            blocks = [
                ir.Block(
                    isinstance(block, relax.DataflowBlock),
                    tuple(map(self._binding, release.items(block.bindings))),
                )
                for block in node.blocks
            ]
        finally:
            self._nested -= 1
        inner = self._body(node.body)
        return ir.Body((*blocks, *inner.blocks), inner.result)

    def _function(self, node: Any) -> ir.Function:
        return ir.Function(
            tuple(map(self._bound, node.params)),
            self._body(node.body),
            self.annotation(release.result_annotation(node)),
            bool(node.is_pure),
            self.share(read_attributes(node.attrs)),
        )

    def _kernel(self, node: Any) -> ir.Kernel:
        params = []
        for param, name, dtype, shape in release.kernel_params(node):
            annotation: Annotation = (
                ScalarType(dtype or "void")
                if shape is None
                else TensorType(dtype, len(shape), self.dims(shape))
            )
            params.append(self.share(ir.Variable(self.identity(param), name, self.share(annotation))))
        annotation = self.annotation(release.annotation_of(node))
        return ir.Kernel(tuple(params), annotation, self.share(read_attributes(node.attrs)))


def _operator(node: Any) -> ir.Operator:
    name = str(node.name).removeprefix("relax.")
    builtin = any(node.get_attr(key) is not None for key in ("FCallPacked", "FLowerBuiltin"))
    return ir.Operator(name, bool(node.get_attr("FPurity")), node.get_attr("FLegalize") is not None, builtin)
