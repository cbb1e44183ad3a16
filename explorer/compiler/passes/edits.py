"""Small passes that let a user try what a lens suggests.

Their source is copied into exported scripts, so each uses nothing but TVM.
"""

from typing import Any

import tvm


def SetFunctionAttribute(function: str, name: str, value: Any) -> Any:
    """Set one attribute of a function, such as num_input or tir_var_upper_bound."""
    if name == "tir_var_upper_bound" and not all(
        isinstance(each, int) and each > 0 for each in dict(value).values()
    ):
        raise ValueError(f"An upper bound is a whole number above zero, and {value} has another.")

    def edit(mod: Any, _: Any) -> Any:
        mod = mod.clone()
        mod[function] = mod[function].with_attr(name, value)
        return mod

    return tvm.transform.module_pass(edit, opt_level=0, name="SetFunctionAttribute")


def SpecializePrimFunc(function: str, shapes: dict[str, list[int]]) -> Any:
    """Fix the shapes of a PrimFunc's buffers, given by name, as `PrimFunc.specialize` does.

    Like `mod[name] = func.specialize(...)`, it leaves the GlobalVar and the call sites as they were.
    """

    def edit(mod: Any, _: Any) -> Any:
        kernel = mod[function]
        held = getattr(kernel, "buffer_map", None)
        buffers = {param: param if held is None else held.get(param) for param in kernel.params}
        by_name = {str(each.name): (param, each) for param, each in buffers.items() if each is not None}
        replacements = {}
        for name, shape in shapes.items():
            if name not in by_name:
                raise ValueError(f"{function} has no buffer named {name}. It has {', '.join(by_name)}.")
            param, buffer = by_name[name]
            old = buffer.ty if held is None else buffer
            dims = [tvm.tirx.IntImm("int64", size) for size in shape]
            dtype = str(getattr(old.dtype, "dtype", old.dtype))
            replacements[param] = tvm.tirx.decl_buffer(dims, dtype, name, elem_offset=old.elem_offset)
        mod = mod.clone()
        mod[function] = kernel.specialize(replacements)
        return mod

    return tvm.transform.module_pass(edit, opt_level=0, name="SpecializePrimFunc")


def PowerAsProducts(most: int = 16) -> Any:
    """Write each power with a constant whole exponent, of up to `most`, as multiplications.

    On CUDA and WebGPU, a power of a negative number is NaN. It rewrites Relax operators and kernels alike.
    """
    relax, tirx = tvm.relax, tvm.tirx

    def product(base: Any, count: int, multiply: Any) -> Any:
        if count == 1:
            return base
        half = product(base, count // 2, multiply)
        return multiply(multiply(half, half), base) if count % 2 else multiply(half, half)

    def is_whole(exponent: float) -> bool:
        return float(exponent).is_integer() and 1 <= abs(exponent) <= most

    @relax.expr_functor.mutator
    class Operators(tvm.relax.PyExprMutator):
        def visit_call_(self, call: Any) -> Any:
            call = self.visit_expr_post_order(call)
            if getattr(call.op, "name", "") != "relax.power":
                return call
            base, given = call.args
            given = self.lookup_binding(given) if isinstance(given, relax.Var) else given
            held = getattr(given, "data", getattr(given, "value", None))
            if not isinstance(held, tvm.runtime.Tensor) or (exponent := held.numpy()).size != 1:
                return call
            rank = (base.ty if hasattr(base, "ty") else base.struct_info).ndim
            if exponent.dtype.kind in "iub" or exponent.ndim > rank or not is_whole(exponent.item()):
                return call
            count = int(exponent.item())
            result = product(base, abs(count), lambda a, b: self.builder_.emit(relax.op.multiply(a, b)))
            return result if count > 0 else relax.op.divide(relax.const(1, str(exponent.dtype)), result)

    def in_kernel(node: Any) -> Any:
        is_power = getattr(getattr(node, "op", None), "name", "") == "tirx.pow"
        if not is_power or not isinstance(node.args[1], tirx.FloatImm) or not is_whole(node.args[1].value):
            return node
        count = int(node.args[1].value)
        result = product(node.args[0], abs(count), lambda a, b: a * b)
        return result if count > 0 else 1 / result

    def rewritten(body: Any) -> Any:
        if hasattr(tirx, "stmt_functor"):
            return tirx.stmt_functor.ir_transform(body, None, in_kernel)
        import tvm_ffi

        return tvm_ffi.structural_map(body, (tvm.ir.Call, in_kernel))

    def edit(mod: Any, _: Any) -> Any:
        mod, operators = mod.clone(), Operators(mod)
        for name, function in list(mod.functions.items()):
            if isinstance(function, relax.Function):
                mod[name] = operators.visit_expr(function)
            elif isinstance(function, tirx.PrimFunc):
                body = rewritten(function.body)
                mod[name] = function if body.same_as(function.body) else function.with_body(body)
        return mod

    return tvm.transform.module_pass(edit, opt_level=0, name="PowerAsProducts")


def KeepInFloat32(bindings: list[str], lowering: Any = "ToMixedPrecision", *args: Any, **named: Any) -> Any:
    """Run a pass that lowers the precision, and have it leave the named bindings as they are.

    `lowering` is that pass, or its name followed by its arguments.
    """
    relax = tvm.relax
    lower = getattr(relax.transform, lowering)(*args, **named) if isinstance(lowering, str) else lowering
    hidden: dict[str, Any] = {}

    # While the pass runs, each of those operators is a call of a packed function, which it does not touch.
    @relax.expr_functor.mutator
    class Hide(tvm.relax.PyExprMutator):
        def visit_var_binding_(self, binding: Any) -> None:
            variable, call = binding.var, binding.value
            name = getattr(variable, "name_hint", None) or variable.name
            if name in bindings and isinstance(call, relax.Call) and isinstance(call.op, tvm.ir.Op):
                hidden[key := f"kept {len(hidden)}"] = call
                result = call.ty if hasattr(call, "ty") else call.struct_info
                stand_in = relax.Call(relax.ExternFunc(key), call.args, None, [result])
                binding = relax.VarBinding(variable, self.builder_.normalize(stand_in))
            self.builder_.emit_normalized(binding)

    @relax.expr_functor.mutator
    class Reveal(tvm.relax.PyExprMutator):
        def visit_call_(self, call: Any) -> Any:
            call = self.visit_expr_post_order(call)
            kept = hidden.get(str(getattr(call.op, "global_symbol", "")))
            if kept is None:
                return call
            types = kept.ty_args if hasattr(kept, "ty_args") else kept.sinfo_args
            return relax.Call(kept.op, call.args, kept.attrs, types)

    def rewritten(mod: Any, mutator: Any) -> Any:
        mod = mod.clone()
        for name, function in list(mod.functions.items()):
            if isinstance(function, relax.Function):
                mod[name] = mutator(mod).visit_expr(function)
        return mod

    return tvm.transform.module_pass(
        lambda mod, _: rewritten(lower(rewritten(mod, Hide)), Reveal), opt_level=0, name="KeepInFloat32"
    )


EDITS = (SetFunctionAttribute, SpecializePrimFunc, PowerAsProducts, KeepInFloat32)
