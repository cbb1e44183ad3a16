"""Small passes that let a user try what a lens suggests.

Their source is copied into exported scripts, so each uses nothing but `tvm`.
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


EDITS = (SetFunctionAttribute, SpecializePrimFunc)
