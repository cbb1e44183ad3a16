"""Replaces calls into the C library, which work on one number at a time, with polynomials."""

from typing import Any

import tvm
import tvm_ffi
from tvm import te, tirx, topi


def _mapped(root: Any, change: Any) -> Any:
    """Return a statement with `change` applied to each expression in it, from the inside out."""
    if hasattr(tirx, "stmt_functor"):
        return tirx.stmt_functor.ir_transform(root, None, change)
    return tvm_ffi.structural_map(root, (tvm.ir.Expr, change))


def _polynomial(approximation: Any, x: Any) -> Any:
    """TOPI has its approximations only for whole tensors, so the formula is taken out of such a tensor."""

    def formula(tensor: Any) -> Any:
        if not tensor.op.input_tensors:
            return x
        (inner,), stored = tensor.op.input_tensors, tirx.Evaluate(tensor.op.body[0])
        return _mapped(stored, lambda node: formula(inner) if _is_load(node) else node).value

    return formula(approximation(te.placeholder((1,), "float32")))


def _is_load(node: Any) -> bool:
    return type(node).__name__ == "ProducerLoad" or _called(node) == "te.tensor_load"


def _called(node: Any) -> str:
    return str(getattr(getattr(node, "op", None), "name", ""))


def _approximated(node: Any) -> Any:
    name = _called(node).removeprefix("tirx.")
    if name not in ("exp", "sigmoid", "tanh", "erf"):
        return node
    (x,) = node.args
    if str(x.dtype if hasattr(x, "dtype") else x.ty.dtype) != "float32":
        return node
    if name == "sigmoid":
        return 1 / (1 + _polynomial(topi.fast_exp, -x))
    result = _polynomial(getattr(topi, f"fast_{name}"), x)
    # Those of tanh and erf clamp their argument, which would turn a NaN into 1. Only a NaN fails this test,
    # which unlike `isnan` works on vectors.
    return result if name == "exp" else tirx.Select(tirx.abs(x) > -1, result, x)


def FastMath() -> Any:
    """Compute float32 exp, sigmoid, tanh and erf with TOPI's polynomials, which work on whole vectors.

    Unlike TVM's FastMathTransform it works on kernels, so it also reaches GELU, SiLU and attention.
    """

    def edit(mod: Any, _: Any) -> Any:
        mod = mod.clone()
        for name, function in list(mod.functions.items()):
            if isinstance(function, tirx.PrimFunc):
                body = _mapped(function.body, _approximated)
                mod[name] = function if body.same_as(function.body) else function.with_body(body)
        return mod

    return tvm.transform.module_pass(edit, opt_level=0, name="FastMath")
